//! A Slurm cluster's accounts and their members, as objects with fields.

mod change;
mod claim;
pub mod field;
mod inventory;
mod key;

pub use change::{FieldChange, ObjectAction, PlannedObject, Stranger};
pub use claim::{Claim, Claims};
pub use inventory::{AccountPermit, Inventory};
pub use key::{ACCOUNTS, ObjectKey, ObjectKind, ROOT};
