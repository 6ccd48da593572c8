//! The `collectors` section, whose keys the collectors declare and check themselves.

use fairsync_collectors::live::{Configured, Service};
use fairsync_model::CollectorSetup;

use crate::remote::Endpoint;

#[derive(Clone)]
pub struct Collector {
    pub setup: CollectorSetup,
    pub kubernetes: Option<Endpoint>,
    pub prometheus: Option<Endpoint>,
}

impl From<Configured> for Collector {
    fn from(Configured { setup, servers }: Configured) -> Self {
        let server = |wanted| {
            let found = servers.iter().find(|(service, _)| *service == wanted);
            found.map(|(_, endpoint)| endpoint.clone().into())
        };
        let (kubernetes, prometheus) = (server(Service::Kubernetes), server(Service::Prometheus));
        Self { setup, kubernetes, prometheus }
    }
}
