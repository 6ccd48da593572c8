//! Run by `ci/test --all` only.

mod auditor;
mod charge;
mod kills;
mod nova;
mod slurm_accounts;
