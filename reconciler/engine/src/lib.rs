//! The host config, and one cycle: gather inputs, plan, apply, read back, journal.

mod accounting;
pub mod adopt;
pub mod backtest;
pub mod backup;
mod clusters;
pub mod config;
pub mod convert;
mod cycle;
pub mod doctor;
mod execute;
mod intake;
mod largest;
mod objects;
mod observe;
pub mod openstack;
pub mod operate;
mod published;
mod reconciler;
mod retries;
pub mod review;
mod rollback;
mod saved;
pub mod simulation;
mod standings;
mod survey;
mod suspension;

pub use clusters::Clusters;
pub use cycle::Cycle;
pub use fairsync_base::{Backoff, Halt, process, state_file, web};
pub use fairsync_ledger as ledger;
pub use fairsync_policy::Policy;
pub use fairsync_remote::{self as remote, spool};
pub use fairsync_sources::{self as source, Error, Result, forge};
pub use intake::Intake;
pub use largest::largest_records;
pub use reconciler::{Reconciled, Reconciler};
pub use saved::{SavedSnapshot, without_names};
pub use standings::Standings;

use fairsync_base::small_file;
use retries::Retries;
