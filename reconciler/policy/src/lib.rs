//! The policy language: from a directory of YAML files to checked [`Policy`] values.

mod account;
mod account_syntax;
pub mod apel;
mod calendar;
mod changes;
mod check;
mod condition_index;
mod dated;
mod digest;
mod energy;
mod facts;
mod grant;
mod grant_syntax;
mod group;
mod group_index;
mod group_syntax;
mod kinds;
mod matching;
mod metering;
mod notes;
mod parts;
mod policy;
mod schedule;
mod set;
mod syntax;
mod tariff;

pub use account::{AccountTerms, EVERY_MEMBER, MemberTerms, Members};
pub use changes::changes;
pub use condition_index::ConditionIndex;
pub use dated::{Dated, Lifetime};
pub use digest::digest;
pub use energy::{Energy, OwnCluster};
pub use fairsync_yaml as document;
pub use fairsync_yaml::{
    Diagnostic, OnRemoveSchema, Place, Severity, did_you_mean, hybrid_schema, with_schema,
};
pub use grant::{Deadline, Grant, Instalment, UseBy};
pub use group::{DEEPEST_TREE, Due, Group};
pub use group_index::GroupIndex;
pub use kinds::*;
pub use matching::{Condition, Matcher};
pub use metering::{Metering, Source, Window};
pub use parts::{Bounds, Form, Guards, Member, Override, Shares, Total};
pub use policy::{Family, Policy, RELEASE_ON_PURPOSE, Rule};
pub use schedule::{Period, Schedule};
pub use set::{MOST_FILES, PolicySet, SiteError, is_policy_file};
pub use tariff::{PriceList, Tariff};

/// The JSON Schema of one site's policy file.
pub fn schema() -> serde_json::Value {
    document::schema_for::<syntax::SiteFile>()
}
