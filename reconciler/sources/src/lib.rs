//! Where a policy comes from: a directory, git, and the forges that review it.

pub mod config;
pub mod directory;
mod error;
pub mod forge;
pub mod git;
mod last_good;
mod loaded;
mod source;

pub use error::{Error, Result};
pub use fairsync_policy::is_policy_file;
pub use last_good::{last_good, last_good_unless, remember_good};
pub use loaded::{Accepted, Fetched, Loaded};
pub use source::{Source, Watch};
