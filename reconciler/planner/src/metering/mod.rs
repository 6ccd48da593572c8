//! From a ledger's sums by class to each group's usage.

mod amounts;
mod attribution;
mod prices;
mod reading;
mod slips;
mod sums;
mod totals;
mod warnings;

pub use amounts::{SCALE, mean_rate};
pub use attribution::{Attribution, group_and_cluster};
pub use prices::Prices;
pub use sums::{Metered, meter, unit};
pub use totals::{ClusterUsage, by_cluster, to_limits};
