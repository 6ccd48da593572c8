//! From a ledger's sums by class to each group's usage.

mod amounts;
mod attribution;
mod reading;
mod slips;
mod sums;
mod warnings;

pub use amounts::SCALE;
pub use attribution::{Attribution, group_and_cluster};
pub use sums::{Metered, meter};
