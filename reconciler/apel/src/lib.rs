//! Monthly accounting for APEL.
//!
//! APEL keeps the last record for each key, and deletes nothing. So every message holds totals of
//! a whole month, sending one twice is harmless, and a key that is no longer right is sent as 0.

mod job;
mod mapper;
pub mod message;
mod month;
mod outlet;
mod pick;
mod publish;
mod queue;
mod sent;
mod tally;
mod totals;

pub use job::{Job, Key};
pub use mapper::{Common, Mapper};
pub use month::Month;
pub use outlet::Outlet;
pub use publish::{Months, Outcome, Publisher, Report};
pub use queue::{Layout, Queue};
pub use sent::{Sent, SentSite};
pub use tally::{SiteTally, Tally, Unreported};
pub use totals::Totals;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Ledger(#[from] fairsync_ledger::Error),
    #[error("cannot write to the APEL queue {}: {cause}", .path.display())]
    Queue { path: std::path::PathBuf, cause: std::io::Error },
    #[error("{0}")]
    Other(String),
}
