//! What a kind of collector tells the host config.

use fairsync_base::config::Checker;
use fairsync_base::web::Endpoint;
use fairsync_model::JobSource;
use fairsync_yaml::Path;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::Service;

/// The keys that only this kind of collector takes.
pub trait KindKeys: DeserializeOwned + JsonSchema {
    /// The value of `kind`, as [`JobSource::kind`] gives it.
    const KIND: &str;

    /// Checks the keys, which stand under `path`. Each source becomes a collector.
    fn sources(self, checker: &mut Checker, path: &Path) -> Vec<Source>;
}

pub struct Source {
    pub jobs: JobSource,
    /// Tells it from others of its kind with the same `site_id`.
    pub part: Option<String>,
    pub servers: Vec<(Service, Endpoint)>,
}

impl From<JobSource> for Source {
    fn from(jobs: JobSource) -> Self {
        Self { jobs, part: None, servers: Vec::new() }
    }
}
