//! Host config, policy sources, and one cycle: gather inputs, plan, apply, read back, journal.

mod accounting;
pub mod adopt;
mod backoff;
pub mod backtest;
pub mod backup;
mod clusters;
pub mod config;
pub mod convert;
mod csv2;
mod cycle;
pub mod doctor;
mod error;
mod execute;
pub mod forge;
mod intake;
mod largest;
pub mod openstack;
pub mod operate;
mod published;
mod reconciler;
pub mod remote;
mod retries;
pub mod review;
mod rollback;
mod saved;
mod small_file;
pub mod source;
pub mod spool;
mod standings;
pub mod state_file;
mod survey;
pub mod web;

pub use backoff::Backoff;
pub use clusters::Clusters;
pub use cycle::Cycle;
pub use error::{Error, Result};
pub use fairsync_ledger as ledger;
pub use fairsync_policy::Policy;
pub use fairsync_targets::process;
pub use intake::Intake;
pub use largest::largest_records;
pub use reconciler::{Reconciled, Reconciler};
pub use saved::{SavedSnapshot, without_names};
pub use standings::Standings;

use retries::Retries;
