//! What a schema cannot check: that names resolve, and that the parts fit together.

mod apel;
mod catalog;
mod checker;
mod clashes;
mod clusters;
mod draft;
mod energy;
mod form;
mod groups;
mod guards;
mod members;
mod overrides;
mod rule;
mod shares;
mod site;
mod size;
mod target;
mod usage;
mod written;

pub use catalog::Catalog;
pub use checker::Checker;
pub use draft::Draft;
pub use form::FormKeys;
pub use guards::GuardKeys;
pub use shares::{ShareKeys, one_each};
pub use site::site;
pub use usage::{FactorSpec, SourceKeys, UsageKeys};
