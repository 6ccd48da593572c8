//! The policy language: from a directory of YAML files to checked [`Policy`] values.

pub mod apel;
mod changes;
mod check;
mod digest;
mod energy;
mod facts;
mod kinds;
mod matching;
mod metering;
mod notes;
mod parts;
mod policy;
mod schedule;
mod set;
mod syntax;

pub use changes::changes;
pub use digest::digest;
pub use energy::{Energy, OwnCluster};
pub use fairsync_yaml as document;
pub use fairsync_yaml::{
    Diagnostic, OnRemoveSchema, Place, Severity, did_you_mean, hybrid_schema, with_schema,
};
pub use kinds::*;
pub use matching::{Condition, Group, GroupIndex, Matcher};
pub use metering::{Metering, Source, Window};
pub use parts::{Bounds, Form, Guards, Member, Override, Shares, Total};
pub use policy::{Policy, RELEASE_ON_PURPOSE, Rule};
pub use schedule::{Period, Schedule};
pub use set::{MOST_FILES, PolicySet, SiteError, is_policy_file};

/// The JSON Schema of one site's policy file.
pub fn schema() -> serde_json::Value {
    document::schema_for::<syntax::SiteFile>()
}
