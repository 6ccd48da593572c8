//! The planner: a pure function of policy, usage, snapshot, state and time.
//!
//! It has no clock and does no I/O. A preview, a manual apply and the daemon all call [`plan`],
//! so they cannot differ.

mod advance;
mod apportion;
mod case;
mod decide;
mod division;
mod due;
mod entitlement;
mod exact;
mod forecast;
mod goal;
mod guards;
mod history;
mod inputs;
mod kinds;
mod metering;
mod queries;
mod quotas;
mod release;
mod rule;
mod site;
mod standings;
mod terms;
mod tree_warnings;
mod values;
mod warnings;
mod weights;

pub use advance::advance;
pub use due::tree_dues;
pub use entitlement::shifts;
pub use forecast::forecast;
pub use inputs::Inputs;
pub use kinds::accounts::objects_of_change;
pub use metering::{Attribution, ClusterUsage, Prices, by_cluster, group_and_cluster, unit};
pub use queries::{queries, queries_of, queries_of_rule, query};
pub use site::plan;
pub use standings::{standing_queries, standings};
