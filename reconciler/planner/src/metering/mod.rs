//! From a ledger's sums by class to each group's usage.

mod amounts;
mod attribution;
mod reading;
mod sums;
mod warnings;

pub use amounts::SCALE;
pub use attribution::Attribution;
pub use sums::{Metered, meter};
