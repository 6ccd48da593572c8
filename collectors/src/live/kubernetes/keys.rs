//! The host config's keys of a Kubernetes collector.

use fairsync_base::Secret;
use fairsync_base::config::{Checker, LocationSpec};
use fairsync_base::web::Endpoint;
use fairsync_model::JobSource;
use fairsync_yaml::{Name, Path, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::live::Service;
use crate::live::kind::{KindKeys, Source};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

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
        let api = server(self.api, "api").unwrap_or_else(own_api_server);
        let mut servers = vec![(Service::Kubernetes, api)];
        servers.extend(server(self.prometheus, "prometheus").map(|at| (Service::Prometheus, at)));
        let namespace = self.namespace.map(|name| name.0);
        let selector = self.selector.map(|text| text.0);
        let part = namespace.clone();
        vec![Source { jobs: JobSource::Kubernetes { namespace, selector }, part, servers }]
    }
}

/// The API server of the pod that fairsync runs in.
fn own_api_server() -> Endpoint {
    Endpoint {
        url: "https://kubernetes.default.svc".to_owned(),
        token: Some(Secret::File(format!("{SERVICE_ACCOUNT}/token").into())),
        ca_file: Some(format!("{SERVICE_ACCOUNT}/ca.crt").into()),
        ..Endpoint::default()
    }
}
