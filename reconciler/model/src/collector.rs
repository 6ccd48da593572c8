//! How a collector is set up. The host config gives it, and the collectors carry it out.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::Span;

#[derive(Clone, Debug)]
pub struct CollectorSetup {
    /// Unique on a host. It names the cursor and the heartbeat.
    pub name: String,
    pub source: JobSource,
    pub site_id: String,
    pub interval: Span,
    /// How far back the very first poll reads.
    pub backlog: Span,
    /// By meta key, the source's field.
    pub meta: BTreeMap<String, String>,
    /// Meta that takes more than a field's name. For each key, the first that gives a value counts.
    pub meta_rules: Vec<MetaRule>,
    /// By component, the source's field.
    pub components: BTreeMap<String, String>,
    /// Of the entries with one name, the first that applies counts.
    pub scores: Vec<ScoreRule>,
}

#[derive(Clone, Debug)]
pub enum JobSource {
    /// `overlap` is how much of the past each poll reads again, for rows that come late.
    Slurm {
        slurm_conf: Option<PathBuf>,
        overlap: Span,
    },
    SlurmEpilog {
        slurm_conf: Option<PathBuf>,
    },
    Htcondor {
        schedd: Option<String>,
        pool: Option<String>,
    },
    Kubernetes {
        namespace: Option<String>,
        selector: Option<String>,
    },
    /// An entry of a clouds.yaml, which is looked for in `first_directory` unless it is named.
    Openstack {
        cloud: String,
        clouds_file: Option<PathBuf>,
        first_directory: PathBuf,
    },
}

#[derive(Clone, Debug)]
pub struct ScoreRule {
    pub name: String,
    pub component: String,
    /// The source's field that holds the score. It wins over `value`.
    pub field: Option<String>,
    /// A regular expression that picks the score out of the field.
    pub regex: Option<String>,
    pub value: Option<f64>,
    pub only_if: Option<FieldMatch>,
    /// A regular expression for the nodes that it applies to.
    pub nodes: Option<String>,
    pub partition: Option<String>,
}

/// One way to a meta value.
#[derive(Clone, Debug)]
pub struct MetaRule {
    pub key: String,
    /// The source's field that holds the value. It wins over `value`.
    pub field: Option<String>,
    /// A regular expression that picks the value out of the field.
    pub regex: Option<String>,
    pub value: Option<String>,
    pub only_if: Option<FieldMatch>,
}

/// Holds for a job if the regular expression is found in its field.
#[derive(Clone, Debug)]
pub struct FieldMatch {
    pub field: String,
    pub regex: String,
}

impl JobSource {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Slurm { .. } => "slurm",
            Self::SlurmEpilog { .. } => "slurm-epilog",
            Self::Htcondor { .. } => "htcondor",
            Self::Kubernetes { .. } => "kubernetes",
            Self::Openstack { .. } => "openstack",
        }
    }
}

impl CollectorSetup {
    /// The source's fields that the mapping reads.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        let conditions = self.conditions().map(|condition| &*condition.field);
        self.extracts().map(|(field, _)| field).chain(conditions)
    }

    /// Each field that a value is taken from, with the regular expression that picks it.
    pub fn extracts(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let meta = self.meta_rules.iter().map(|rule| (&rule.field, &rule.regex));
        let scores = self.scores.iter().map(|rule| (&rule.field, &rule.regex));
        let picked = meta
            .chain(scores)
            .filter_map(|(field, regex)| Some((field.as_deref()?, regex.as_deref())));
        self.meta
            .values()
            .chain(self.components.values())
            .map(|field| (&**field, None))
            .chain(picked)
    }

    /// Each `only_if` of the mapping.
    pub fn conditions(&self) -> impl Iterator<Item = &FieldMatch> {
        let meta = self.meta_rules.iter().map(|rule| &rule.only_if);
        meta.chain(self.scores.iter().map(|rule| &rule.only_if)).flatten()
    }
}
