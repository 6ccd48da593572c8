//! Run by `ci/test --all` only.

mod auditor;
mod kills;
