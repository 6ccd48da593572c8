//! The policy language: from a directory of YAML files to checked [`Policy`] values.

pub mod apel;
mod budget;
mod changes;
mod check;
mod energy;
mod facts;
mod matching;
mod policy;
mod set;
mod sharing;
mod softmax;
mod syntax;

pub use budget::{Budget, Period, Schedule};
pub use changes::changes;
pub use energy::{Energy, OwnCluster};
pub use fairsync_yaml as document;
pub use fairsync_yaml::{
    Diagnostic, OnRemoveSchema, Place, Severity, did_you_mean, hybrid_schema, with_schema,
};
pub use matching::{Condition, GroupIndex, Matcher};
pub use policy::{
    Basis, Bounds, Form, Group, Guards, Member, Metering, Override, Policy, Rule, RuleKind, Shares,
    Source, Total, Window,
};
pub use set::{MOST_FILES, PolicySet, RELEASE_ON_PURPOSE, SiteError, digest, is_policy_file};
pub use sharing::{Claim, Nodes, Owner, Rate};
pub use softmax::{Capacity, Headroom, Order, Softmax};

/// The JSON Schema of one site's policy file.
pub fn schema() -> serde_json::Value {
    document::schema_for::<syntax::SiteFile>()
}
