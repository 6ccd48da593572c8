//! A policy file as it is written. The schema, and so the editor's help, comes from these types.

use fairsync_model::{ClusterKind, OnRemove};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::{Duration, Name, Named, Number, OneOrMany, OwnKeys, Text, Timestamp};
use crate::group_syntax::{DatedSchema, DatedSpec, GroupSpec, MatchSpec};
use crate::kinds::KindName;
use crate::{OnRemoveSchema, with_schema};

/// A site's fairshare policy, a federation's groups, or a part of the tree that is delegated.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "fairsync policy", deny_unknown_fields)]
pub struct SiteFile {
    /// The version of the policy language: 1.
    #[schemars(extend("enum" = [1], "x-hint" = "this release reads `version: 1`"))]
    pub version: Option<u32>,
    /// The site's name.
    pub site: Option<Name>,
    /// In place of `site`: the name of a federation, whose groups its sites `use`.
    pub federation: Option<Name>,
    /// The federation whose groups the site takes. Its own `groups` follow them.
    #[serde(rename = "use")]
    #[schemars(extend("x-often-called" = ["uses", "include", "import", "extends"]))]
    pub uses: Option<Name>,
    /// What the currency is called in output, such as credit. Default: the federation's, else charge.
    #[schemars(extend("x-often-called" = ["currency"]))]
    pub unit: Option<Name>,
    /// The groups, by name. A record counts for the deepest one that matches, and all above it.
    #[schemars(with = "Named<GroupSpec>")]
    pub groups: IndexMap<String, GroupSpec>,
    /// In a file that `subgroups_from` names: another word for `groups`.
    #[schemars(with = "Named<GroupSpec>")]
    pub subgroups: IndexMap<String, GroupSpec>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ChargeSpec {
    Sum,
    Max,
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
    /// By component, what an hour of one unit costs; `Memory` by the GiB. Default: `{Cores: 1}`.
    #[schemars(with = "Option<Named<DatedSchema>>", extend("minProperties" = 1, "maxProperties" = 64))]
    pub prices: Option<IndexMap<String, DatedSpec>>,
    /// Whether a record pays the sum of its costs, or the largest. Default: sum.
    pub charge: Option<ChargeSpec>,
    /// By partition, a list that replaces `prices` there.
    #[schemars(with = "Named<Named<DatedSchema>>", extend("maxProperties" = 256, "x-often-called" = ["partitions"]))]
    pub partition_prices: IndexMap<String, IndexMap<String, DatedSpec>>,
    /// By QOS, what a record's charge is multiplied by, as by Slurm's UsageFactor.
    #[schemars(with = "Named<DatedSchema>", extend("maxProperties" = 256, "x-often-called" = ["qos"]))]
    pub qos_factors: IndexMap<String, DatedSpec>,
    /// By component, the score that its price is multiplied by, such as `{Cores: HEPscore23}`.
    #[schemars(with = "Named<Name>")]
    pub scores: IndexMap<String, Name>,
    /// The score of a record that has none.
    pub default_score: Option<Number>,
}

struct KindSchema;
with_schema!(KindSchema, {"type": "string", "enum": ClusterKind::ALL});

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["name", "kind"]))]
pub struct RuleSpec {
    /// The rule's name, unique in the site.
    pub name: Option<Name>,
    /// How the groups get their values.
    pub kind: Option<KindName>,
    /// The groups that the rule covers. Default: all.
    #[schemars(extend("minItems" = 1, "uniqueItems" = true))]
    pub groups: Option<Vec<Name>>,
    /// The cluster on which the rule sets values. With a list, it acts on each.
    #[schemars(extend("x-often-called" = ["cluster", "clusters", "on", "scheduler"]))]
    pub target: Option<OneOrMany<Name>>,
    /// Another word for `target`.
    pub obs: Option<OneOrMany<Name>>,
    /// The setting to write, such as partition.priority_job_factor. An accounts or grants rule needs none.
    pub set: Option<Name>,
    /// The partition, account or other object of each group. Default: the group's name, or on HTCondor its dotted path. `"*": team-*` gives all others a pattern.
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
    /// When the override begins. Default: at once.
    #[schemars(extend("x-often-called" = ["start", "since"]))]
    pub from: Option<Timestamp>,
    /// When the override ends.
    #[schemars(extend("x-often-called" = ["end", "to", "expires"]))]
    pub until: Option<Timestamp>,
    /// Why, for whoever reads the plan.
    pub reason: Option<Text>,
}
