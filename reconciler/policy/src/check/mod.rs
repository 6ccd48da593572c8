//! What a schema cannot check: that names resolve, and that the parts fit together.

mod apel;
mod catalog;
mod checker;
mod clashes;
mod clusters;
mod dates;
mod draft;
mod energy;
mod files;
mod form;
mod guards;
mod matches;
mod members;
mod overlaps;
mod overrides;
mod prices;
mod rule;
mod shares;
mod site;
mod size;
mod target;
mod tree;
mod usage;
mod window;
mod written;

pub use catalog::Catalog;
pub use checker::Checker;
pub use draft::Draft;
pub use files::{Files, Role};
pub use form::FormKeys;
pub use guards::GuardKeys;
pub use shares::{ShareKeys, one_each};
pub use site::site;
pub use tree::Tree;
pub use usage::{ConsumedKeys, MeasureKeys, MeasureSpec, SourceKeys, SpentKeys, UsageKeys};
pub use window::PeriodKeys;
