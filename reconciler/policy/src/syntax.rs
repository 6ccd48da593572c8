//! A policy file as it is written. The schema, and so the editor's help, comes from these types.

use fairsync_model::{ClusterKind, OnRemove};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::{Duration, Name, Named, Number, OneOrMany, OwnKeys, Text, Timestamp};
use crate::kinds::KindName;
use crate::{OnRemoveSchema, with_schema};

/// One site's fairshare policy.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "fairsync policy", deny_unknown_fields, extend("required" = ["version", "site"]))]
pub struct SiteFile {
    /// The version of the policy language: 1.
    #[schemars(extend("enum" = [1], "x-hint" = "this release reads `version: 1`"))]
    pub version: Option<u32>,
    /// The site's name.
    pub site: Option<Name>,
    /// The groups, by name. A record counts for the first one that matches.
    #[schemars(with = "Named<GroupSpec>")]
    pub groups: IndexMap<String, GroupSpec>,
    /// The clusters that give usage or take values, by name.
    #[schemars(with = "Named<ClusterSpec>")]
    pub clusters: IndexMap<String, ClusterSpec>,
    /// What to set, and from what.
    pub rules: Vec<RuleSpec>,
    /// Values set by hand for a time.
    pub overrides: Vec<OverrideSpec>,
    /// How records are reported to APEL.
    pub apel: Option<crate::apel::syntax::ApelSpec>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("x-may-be-empty" = true))]
pub struct GroupSpec {
    /// Which records are the group's: all listed meta keys, any listed value. Default: `group_id` is its name.
    #[serde(rename = "match")]
    pub matches: Option<MatchSpec>,
    /// Another match on some clusters, by cluster name.
    #[schemars(with = "Named<MatchSpec>")]
    pub match_on: IndexMap<String, MatchSpec>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("x-may-be-empty" = true))]
pub struct ClusterSpec {
    /// The system that runs it. Needed where a rule sets something.
    #[schemars(with = "Option<KindSchema>")]
    pub kind: Option<ClusterKind>,
    /// Which records are the cluster's. Default: `site_id` is its name.
    #[serde(rename = "match")]
    pub matches: Option<MatchSpec>,
    /// What its cores draw, for the energy and CO₂ in reports.
    pub energy: Option<crate::energy::EnergySpec>,
    /// What its usage is multiplied by. Default: 1.
    pub weight: Option<Number>,
    /// How long a record without a stop time may count. Default: 30d.
    pub max_open: Option<Duration>,
}

struct KindSchema;
with_schema!(KindSchema, {"type": "string", "enum": ClusterKind::ALL});

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(extend("minProperties" = 1))]
pub struct MatchSpec(
    #[schemars(with = "Named<ConditionSpec>")] pub IndexMap<String, ConditionSpec>,
);

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum ConditionSpec {
    Values(OneOrMany<Name>),
    Pattern { regex: Option<Text> },
}

impl JsonSchema for ConditionSpec {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "ConditionSpec".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let mut schema = generator.subschema_for::<OneOrMany<Name>>();
        for (keyword, value) in [
            ("type", serde_json::json!(["string", "number", "array", "object"])),
            ("properties", serde_json::json!({"regex": generator.subschema_for::<Text>()})),
            ("required", serde_json::json!(["regex"])),
            ("additionalProperties", false.into()),
            ("x-expects", "a value, a list of values or {regex: …}".into()),
        ] {
            schema.insert(keyword.to_owned(), value);
        }
        schema
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["name", "kind", "obs", "set"]))]
pub struct RuleSpec {
    /// The rule's name, unique in the site.
    pub name: Option<Name>,
    /// How the groups get their values.
    pub kind: Option<KindName>,
    /// The groups that the rule covers. Default: all.
    #[schemars(extend("minItems" = 1, "uniqueItems" = true))]
    pub groups: Option<Vec<Name>>,
    /// The cluster on which the rule sets values.
    pub obs: Option<Name>,
    /// The setting to write, such as partition.priority_job_factor.
    pub set: Option<Name>,
    /// The partition, account or other object of each group. Default: the group's name.
    #[schemars(with = "Named<Name>")]
    pub objects: IndexMap<String, Name>,
    /// For an HTCondor quota: whether groups may run past it on cores that others leave idle. Default: as the pool has it.
    pub accept_surplus: Option<bool>,
    /// On a command cluster: the decimal places of the values. Default: 0.
    #[schemars(range(max = 6))]
    pub decimals: Option<u32>,
    /// Lets usage drive partition.priority_tier, which overrides every other priority factor.
    pub allow_tier: Option<bool>,
    /// What becomes of a setting when its group or this rule leaves the policy. Default: the host's choice, else keep.
    #[schemars(with = "Option<OnRemoveSchema>")]
    pub on_remove: Option<OnRemove>,
    #[serde(flatten)]
    pub own: OwnKeys<KindName>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["rule", "group", "value"]))]
pub struct OverrideSpec {
    /// The rule whose value is replaced.
    pub rule: Option<Name>,
    /// The group whose value is replaced.
    pub group: Option<Name>,
    /// The value to set.
    pub value: Option<Number>,
    /// When the override ends.
    pub until: Option<Timestamp>,
    /// Why, for whoever reads the plan.
    pub reason: Option<Text>,
}
