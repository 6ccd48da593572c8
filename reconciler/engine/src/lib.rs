//! One cycle of reconciling: gather inputs, plan, apply, read back, journal.

mod clusters;
mod cycle;
mod error;
mod execute;
mod intake;
mod saved;
pub mod source;

pub use clusters::Clusters;
pub use cycle::Cycle;
pub use error::{Error, Result};
pub use intake::{Intake, largest_records};
pub use saved::SavedSnapshot;
