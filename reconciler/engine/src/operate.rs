//! An operator's orders. They need the ledger, and neither git nor the daemon.

pub use crate::rollback::Rollback;
pub use crate::suspension::{resume, suspend};
