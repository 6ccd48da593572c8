//! Run by `ci/test --all` only.

mod auditor;
mod charge;
mod kills;
mod slurm_accounts;
