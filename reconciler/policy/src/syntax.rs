//! A policy file as it is written. The schema, and so the editor's help, comes from these types.

use fairsync_model::{ClusterKind, Decimal, OnRemove};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::document::{Duration, Name, Named, Number, NumberOr, OneOrMany, Text, Timestamp};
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KindSpec {
    Contribution,
    Fixed,
    Balance,
    Sharing,
    Softmax,
    Budget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Spread {
    Proportional,
    Full,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["name", "kind", "obs", "set"]))]
pub struct RuleSpec {
    /// The rule's name, unique in the site.
    pub name: Option<Name>,
    /// How the groups get their values.
    pub kind: Option<KindSpec>,
    /// The groups that the rule covers. Default: all.
    #[schemars(extend("minItems" = 1, "uniqueItems" = true))]
    pub groups: Option<Vec<Name>>,
    /// The clusters on which groups contribute, or spend a budget.
    pub ubs: Option<OneOrMany<Name>>,
    /// The cluster on which the rule sets values.
    pub obs: Option<Name>,
    /// For balance: the clusters on which groups consume. Default: `obs`.
    pub consumed_on: Option<OneOrMany<Name>>,
    /// How far back usage counts, such as 14d.
    pub window: Option<Duration>,
    /// What is summed over time. The entries of a list multiply. Default: Cores, unscored.
    #[schemars(extend("maxItems" = 8))]
    pub measure: Option<OneOrMany<FactorSpec>>,
    /// For balance: what is summed on `consumed_on`. Default: `measure`.
    #[schemars(extend("maxItems" = 8))]
    pub consumed_measure: Option<OneOrMany<FactorSpec>>,
    /// For balance: a running job counts as consumed for this much longer, such as 2m. It keeps a group from overshooting while the scheduler catches up.
    pub lookahead: Option<Duration>,
    /// The score of a record that has none.
    pub default_score: Option<Number>,
    /// For fixed and balance: each group's declared share.
    #[schemars(with = "Option<Named<Number>>")]
    pub shares: Option<IndexMap<String, Number>>,
    /// For fixed: each group's value, set as it is.
    #[schemars(with = "Option<Named<Number>>")]
    pub values: Option<IndexMap<String, Number>>,
    /// The value of a group with no weight.
    pub p_min: Option<Number>,
    /// The value of a group with all the weight.
    pub p_max: Option<Number>,
    /// With `full`, the lowest weight gets `p_min` and the highest `p_max`.
    pub spread: Option<Spread>,
    /// A number to split among the groups, or `pool` for the cluster's observed cores.
    pub total: Option<TotalSpec>,
    /// Bounds on the parts of `total`, by group.
    #[schemars(with = "Named<LimitSpec>")]
    pub limits: IndexMap<String, LimitSpec>,
    /// For an HTCondor quota: whether groups may run past it on cores that others leave idle. Default: as the pool has it.
    pub accept_surplus: Option<bool>,
    /// For sharing: the groups that own nodes.
    #[schemars(with = "Named<OwnerSpec>", extend("minProperties" = 1))]
    pub owners: IndexMap<String, OwnerSpec>,
    /// For sharing: the part of its cores that an owner shares. Default: 0.2.
    #[schemars(extend("maximum" = 1))]
    pub rate: Option<Number>,
    /// For sharing: an owner shares what its own jobs do not need, within these bounds.
    pub dynamic: Option<DynamicSpec>,
    /// For sharing: how long cores must have been spare before more are shared. Default: 10m.
    pub share_after: Option<Duration>,
    /// For softmax: the groups in order of precedence, or `contribution` to rank them by what they gave.
    pub order: Option<OrderSpec>,
    /// For softmax: the first group's value, or the property of the cloud's project that gives it.
    pub capacity: Option<NumberOr<PropertySpec>>,
    /// For softmax: how much less each next group gets. With min and max, it follows the first group's idle jobs.
    pub headroom: Option<NumberOr<HeadroomSpec>>,
    /// For softmax: the least that headroom leaves a group. 0 retires all its VMs.
    pub floor: Option<Number>,
    /// For budget: the grant, or each group's.
    #[schemars(with = "Option<NumberOr<Named<Number>>>")]
    pub core_hours: Option<NumberOr<IndexMap<String, Number>>>,
    /// For budget: when the grant begins.
    pub start: Option<Timestamp>,
    /// For budget: the first moment after the grant.
    pub end: Option<Timestamp>,
    /// For budget: the grant is given anew each month, quarter, year, or a duration such as 30d.
    pub period: Option<PeriodSpec>,
    /// For budget: the core-hours by which spending may run ahead of an even pace.
    pub burst: Option<Number>,
    /// For budget: the limit is rounded down to a multiple of this. Default: 1.
    pub step: Option<Number>,
    /// For budget: the highest limit.
    pub max_cores: Option<Number>,
    /// The setting to write, such as partition.priority_job_factor.
    pub set: Option<Name>,
    /// The partition, account or other object of each group. Default: the group's name.
    #[schemars(with = "Named<Name>")]
    pub objects: IndexMap<String, Name>,
    /// On a command cluster: the decimal places of the values. Default: 0.
    #[schemars(range(max = 6))]
    pub decimals: Option<u32>,
    /// Lets usage drive partition.priority_tier, which overrides every other priority factor.
    pub allow_tier: Option<bool>,
    /// Limits on how values move. All are off by default.
    pub guards: GuardSpec,
    /// What becomes of a setting when its group or this rule leaves the policy. Default: the host's choice, else keep.
    #[schemars(with = "Option<OnRemoveSchema>")]
    pub on_remove: Option<OnRemove>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["nodes"]))]
pub struct OwnerSpec {
    /// Host lists such as "bws[001-120]", or patterns such as "jn*".
    pub nodes: Option<OneOrMany<Text>>,
    /// The part of its cores that it shares. Default: as the rule says.
    #[schemars(extend("maximum" = 1))]
    pub rate: Option<Number>,
    /// It shares what its own jobs do not need, within these bounds.
    pub dynamic: Option<DynamicSpec>,
    /// Who may run on its shared nodes. Default: the rule's other groups.
    #[schemars(extend("uniqueItems" = true))]
    pub guests: Option<Vec<Name>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct DynamicSpec {
    /// The rate of a busy owner. Default: 0.
    #[schemars(extend("maximum" = 1))]
    pub min: Option<Number>,
    /// The rate of an idle owner. Default: 1.
    #[schemars(extend("maximum" = 1))]
    pub max: Option<Number>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum OrderSpec {
    Listed(Vec<Name>),
    Contribution(#[expect(dead_code, reason = "the schema allows one word only")] String),
}

crate::hybrid_schema!(OrderSpec, Vec<Name>, {
    "type": ["string", "array"], "pattern": "^contribution$", "minItems": 1, "uniqueItems": true,
    "x-expects": "a list of groups, or `contribution`"
});

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["property"]))]
pub struct PropertySpec {
    /// The property of the OpenStack project, such as dynamic-cores.
    pub property: Option<Name>,
    /// The most that is taken, whatever the property says.
    pub max: Option<Number>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["min", "max"]))]
pub struct HeadroomSpec {
    /// The headroom while the first group has no idle jobs.
    pub min: Option<Number>,
    /// The headroom while it has many.
    pub max: Option<Number>,
}

#[derive(Debug, Deserialize)]
pub struct PeriodSpec(pub String);

with_schema!(PeriodSpec, {
    "type": "string", "pattern": "^(month|quarter|year|([0-9]+[wdhms])+)$",
    "x-expects": "month, quarter, year, or a duration such as 30d"
});

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["component"]))]
pub struct FactorSpec {
    /// The component whose amount counts, such as Cores.
    pub component: Option<Name>,
    /// The score that multiplies it, such as HEPscore23.
    pub score: Option<Name>,
    /// The score of a record that has none.
    pub default_score: Option<Number>,
    /// The amount is a total for the whole run, such as CPU time.
    pub cumulative: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum TotalSpec {
    Number(Decimal),
    Pool,
}

with_schema!(TotalSpec, {
    "type": ["number", "string"], "minimum": 0, "maximum": 1_000_000_000_000_i64, "pattern": "^pool$",
    "x-expects": "a number or `pool`"
});

impl<'de> Deserialize<'de> for TotalSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = fairsync_model::Value::deserialize(deserializer)?;
        Ok(value.number().map_or(Self::Pool, Self::Number))
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct LimitSpec {
    /// The least that the group gets.
    pub min: Option<Number>,
    /// The most that the group gets.
    pub max: Option<Number>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct GuardSpec {
    /// The most that a value may move within any hour.
    pub max_step: Option<Number>,
    /// Smaller moves are ignored.
    pub min_change: Option<Number>,
    /// A lower value waits until it has been wanted for this long.
    pub decrease_after: Option<Duration>,
    /// The rule holds when one of its clusters has shown no life for this long.
    pub stale_after: Option<Duration>,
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
