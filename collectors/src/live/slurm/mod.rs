//! Polling sacct, and asking the controller about a job that has just ended.

mod epilog;
mod poll;
mod rights;
mod rows;

use std::ffi::OsString;
use std::path::PathBuf;

use fairsync_base::config::Checker;
use fairsync_model::JobSource;
use fairsync_yaml::{Duration, Path, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::{KindKeys, Source};
pub use epilog::ended_job;
pub use poll::read;

#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    #[serde(flatten)]
    clients: EpilogKeys,
    /// For slurm: how much of the past each poll reads again, for rows that come late. Default: 1h.
    overlap: Option<Duration>,
}

#[derive(Deserialize, JsonSchema)]
pub struct EpilogKeys {
    /// For Slurm: its slurm.conf.
    slurm_conf: Option<Text>,
}

impl KindKeys for Keys {
    const KIND: &str = "slurm";

    fn sources(self, checker: &mut Checker, path: &Path) -> Vec<Source> {
        let overlap = checker.span(&self.overlap, &path.at("overlap"), 3_600);
        vec![
            JobSource::Slurm { slurm_conf: checker.path(&self.clients.slurm_conf), overlap }.into(),
        ]
    }
}

impl KindKeys for EpilogKeys {
    const KIND: &str = "slurm-epilog";

    fn sources(self, checker: &mut Checker, _: &Path) -> Vec<Source> {
        vec![JobSource::SlurmEpilog { slurm_conf: checker.path(&self.slurm_conf) }.into()]
    }
}

/// Makes the clients answer for this cluster alone, and in the form that is read here.
pub fn environment(slurm_conf: Option<&PathBuf>) -> Vec<(OsString, Option<OsString>)> {
    let unset = ["SLURM_CLUSTERS", "SACCT_FEDERATION", "SLURM_JSON"].map(|name| (name, None));
    let set =
        [("TZ", "UTC"), ("SLURM_TIME_FORMAT", "%s")].map(|(name, to)| (name, Some(to.into())));
    let file = slurm_conf.map(|path| ("SLURM_CONF", Some(path.into())));
    unset.into_iter().chain(set).chain(file).map(|(name, value)| (name.into(), value)).collect()
}
