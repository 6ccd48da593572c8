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
}

#[derive(Clone, Debug)]
pub struct ScoreRule {
    pub name: String,
    pub component: String,
    /// The source's field that holds the score. It wins over `value`.
    pub field: Option<String>,
    pub value: Option<f64>,
    /// A regular expression for the nodes that it applies to.
    pub nodes: Option<String>,
    pub partition: Option<String>,
}

impl JobSource {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Slurm { .. } => "slurm",
            Self::SlurmEpilog { .. } => "slurm-epilog",
            Self::Htcondor { .. } => "htcondor",
            Self::Kubernetes { .. } => "kubernetes",
        }
    }
}

impl CollectorSetup {
    /// The source's fields that the mapping reads.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        let scores = self.scores.iter().filter_map(|rule| rule.field.as_ref());
        self.meta.values().chain(self.components.values()).chain(scores).map(String::as_str)
    }
}
