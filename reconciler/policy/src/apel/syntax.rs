//! The `apel` section as it is written.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Benchmark, Infrastructure, Messages};
use crate::document::{Name, Named, NumberOr, OneOrMany, Text, Timestamp};
use crate::group_syntax::MatchSpec;
use crate::with_schema;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["sites", "publish_since", "benchmark", "cpu_time", "fields"]))]
pub struct ApelSpec {
    /// By GOCDB site name, the clusters that it reports.
    #[schemars(with = "Named<OneOrMany<Name>>", extend("minProperties" = 1))]
    pub sites: IndexMap<String, OneOrMany<Name>>,
    /// Records to leave out, such as local users' jobs: a match as a group has, or a list of them.
    pub exclude: Option<OneOrMany<MatchSpec>>,
    /// Jobs that ended earlier are never reported. Use the first of a month.
    pub publish_since: Option<Timestamp>,
    /// What is sent: normalised summaries, or individual jobs. Default: summaries.
    pub messages: Option<Messages>,
    /// The benchmark's type, and the score that carries it.
    pub benchmark: BenchmarkSpec,
    /// The component that holds a job's CPU time, and its unit.
    pub cpu_time: CpuTimeSpec,
    /// A job's cores: a number, or a component. Default: {component: Cores}.
    pub processors: Option<NumberOr<ComponentSpec>>,
    /// A job's nodes: a number, or a component. Default: 1.
    pub node_count: Option<NumberOr<ComponentSpec>>,
    /// Default: grid.
    pub infrastructure: Option<Infrastructure>,
    /// Where VO, SubmitHost and the other texts come from.
    pub fields: FieldsSpec,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["type", "score"]))]
pub struct BenchmarkSpec {
    /// HEPscore23, HEPSPEC or Si2k.
    #[serde(rename = "type")]
    #[schemars(with = "Option<BenchmarkSchema>")]
    pub kind: Option<Benchmark>,
    /// The score, which is for one core.
    pub score: Option<Name>,
    /// The component that has the score. Default: Cores.
    pub component: Option<Name>,
}

struct BenchmarkSchema;
with_schema!(BenchmarkSchema, {
    "type": "string", "enum": ["HEPscore23", "HEPSPEC", "Si2k", "hepscore23", "hepspec", "si2k"]
});

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["component", "unit"]))]
pub struct CpuTimeSpec {
    /// Such as TotalCPU.
    pub component: Option<Name>,
    /// seconds, milliseconds or microseconds.
    pub unit: Option<Unit>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Seconds,
    Milliseconds,
    Microseconds,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["component"]))]
pub struct ComponentSpec {
    /// The component whose amount it is.
    pub component: Option<Name>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "PascalCase")]
#[schemars(deny_unknown_fields, extend("required" = ["VO", "SubmitHost"]))]
pub struct FieldsSpec {
    /// The job's virtual organisation, such as {meta: voms, regex: '^/([^/]+)'}.
    #[serde(rename = "VO")]
    pub vo: Option<OneOrMany<OriginSpec>>,
    /// Its group in the VO, such as /atlas/de.
    #[serde(rename = "VOGroup")]
    pub vo_group: Option<OneOrMany<OriginSpec>>,
    /// Its role, such as Role=production.
    #[serde(rename = "VORole")]
    pub vo_role: Option<OneOrMany<OriginSpec>>,
    /// The user's distinguished name.
    pub global_user_name: Option<OneOrMany<OriginSpec>>,
    /// The compute element, such as {value: ce.example.org}.
    pub submit_host: Option<OneOrMany<OriginSpec>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct OriginSpec {
    /// The same text for every job.
    pub value: Option<Text>,
    /// The meta key whose value it is taken from.
    pub meta: Option<Name>,
    /// Takes the first group of this pattern, or all that it matches. It may look behind.
    pub regex: Option<Text>,
    /// By token issuer, the value.
    #[schemars(with = "Option<Named<Text>>")]
    pub issuers: Option<IndexMap<String, Text>>,
    /// By how the meta value starts, the value. The first that fits wins.
    #[schemars(with = "Option<Named<Text>>")]
    pub prefixes: Option<IndexMap<String, Text>>,
    /// Whether URL encoding, such as %2F, is decoded. Default: true.
    pub decode: Option<bool>,
}
