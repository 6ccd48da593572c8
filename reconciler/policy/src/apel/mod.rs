//! How records become what a site reports to APEL.

mod field;
pub(crate) mod syntax;

use std::collections::BTreeMap;

use fairsync_model::{Time, stamp};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use field::{Field, Origin, Pattern, Pick, check_text};

use crate::{Matcher, Source};

#[derive(Clone, Debug, PartialEq)]
pub struct Apel {
    /// By GOCDB name. A record counts for the first cluster that matches.
    pub sites: IndexMap<String, Vec<Source>>,
    /// Records that meet one of these are left out on purpose.
    pub exclude: Vec<Matcher>,
    pub publish_since: Time,
    pub messages: Messages,
    pub benchmark: Benchmark,
    pub score: ScoreSource,
    pub cpu_time: CpuTime,
    pub processors: Count,
    pub node_count: Count,
    pub infrastructure: Infrastructure,
    /// For each, where to look: the first place that gives a value wins.
    pub fields: BTreeMap<Field, Vec<Origin>>,
}

/// Where a record has its benchmark's score.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScoreSource {
    pub component: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CpuTime {
    pub component: String,
    /// How many of its units make a second.
    pub per_second: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Messages {
    #[default]
    Summaries,
    Jobs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Benchmark {
    #[serde(rename = "HEPscore23", alias = "hepscore23")]
    Hepscore23,
    #[serde(rename = "HEPSPEC", alias = "hepspec")]
    Hepspec,
    #[serde(rename = "Si2k", alias = "si2k")]
    Si2k,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Infrastructure {
    #[default]
    Grid,
    Local,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Count {
    Fixed(i64),
    Component(String),
}

impl Benchmark {
    /// As a message spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hepscore23 => "HEPscore23",
            Self::Hepspec => "hepspec",
            Self::Si2k => "si2k",
        }
    }
}

impl Infrastructure {
    pub fn name(self) -> &'static str {
        match self {
            Self::Grid => "grid",
            Self::Local => "local",
        }
    }
}

impl Messages {
    pub fn name(self) -> &'static str {
        match self {
            Self::Summaries => "summaries",
            Self::Jobs => "jobs",
        }
    }
}

impl Apel {
    pub fn clusters(&self) -> impl Iterator<Item = &str> {
        self.sites.values().flatten().map(|cluster| cluster.name.as_str())
    }

    /// Each of its properties in words. Mappings with the same facts report the same.
    pub fn facts(&self) -> IndexMap<String, String> {
        let count = |count: &Count| match count {
            Count::Fixed(number) => number.to_string(),
            Count::Component(name) => format!("from {name}"),
        };
        let ScoreSource { component: carrier, name: score } = &self.score;
        let CpuTime { component: cpu_time, per_second } = &self.cpu_time;
        let plain = [
            ("messages", self.messages.name().to_owned()),
            ("publish_since", stamp(self.publish_since)),
            ("benchmark", format!("{} from the score {score} of {carrier}", self.benchmark.name())),
            ("cpu_time", format!("from {cpu_time}, at {per_second} a second")),
            ("processors", count(&self.processors)),
            ("node_count", count(&self.node_count)),
            ("infrastructure", self.infrastructure.name().to_owned()),
        ];
        let sites = self.sites.iter().map(|(site, clusters)| {
            let cluster = |cluster: &Source| format!("{} ({})", cluster.name, cluster.matcher);
            (format!("site {site}"), clusters.iter().map(cluster).collect::<Vec<_>>().join(" + "))
        });
        let fields = self.fields.iter().map(|(field, origins)| {
            let origins: Vec<String> = origins.iter().map(Origin::to_string).collect();
            (field.name().to_owned(), origins.join(", else "))
        });
        let excluded = Vec::from_iter(self.exclude.iter().map(Matcher::to_string)).join("; ");
        let plain =
            plain.into_iter().chain((!excluded.is_empty()).then_some(("exclude", excluded)));
        sites.chain(plain.map(|(name, value)| (name.to_owned(), value))).chain(fields).collect()
    }
}
