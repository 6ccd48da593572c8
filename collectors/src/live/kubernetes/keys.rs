//! The host config's keys of a Kubernetes collector.

use fairsync_base::config::{Checker, LocationSpec};
use fairsync_base::web::Endpoint;
use fairsync_model::JobSource;
use fairsync_yaml::{Name, Path, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::live::Service;
use crate::live::kind::{KindKeys, Source};

#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    /// For kubernetes: the API server. Default: that of the pod that fairsync runs in.
    api: Option<LocationSpec>,
    /// For kubernetes: where CPU time and memory come from.
    prometheus: Option<LocationSpec>,
    /// For kubernetes: only this namespace.
    namespace: Option<Name>,
    /// For kubernetes: only pods with these labels.
    selector: Option<Text>,
}

impl KindKeys for Keys {
    const KIND: &str = "kubernetes";

    fn sources(self, checker: &mut Checker, path: &Path) -> Vec<Source> {
        let mut server = |spec: Option<LocationSpec>, key| checker.endpoint(&spec?, &path.at(key));
        let api = server(self.api, "api").unwrap_or_else(Endpoint::of_own_kubernetes);
        let mut servers = vec![(Service::Kubernetes, api)];
        servers.extend(server(self.prometheus, "prometheus").map(|at| (Service::Prometheus, at)));
        let namespace = self.namespace.map(|name| name.0);
        let selector = self.selector.map(|text| text.0);
        let part = namespace.clone();
        vec![Source { jobs: JobSource::Kubernetes { namespace, selector }, part, servers }]
    }
}
