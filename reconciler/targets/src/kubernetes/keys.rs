//! The host config's keys of a Kubernetes cluster.

use std::sync::Arc;
use std::time::Duration;

use fairsync_base::config::LocationSpec;
use fairsync_base::web::{self, Endpoint};
use fairsync_yaml::{Name, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::api::Access;
use super::kubeconfig::Kubeconfig;
use super::target::Kubernetes;
use crate::section::HostKeys;
use crate::{Section, Target};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Keys {
    /// For kubernetes: the API server. Default: that of the pod that fairsync runs in.
    api: Option<LocationSpec>,
    /// For kubernetes: a kubeconfig file, in place of `api`.
    kubeconfig: Option<Text>,
    /// For kubernetes: the kubeconfig's context. Default: its current one.
    context: Option<Name>,
    /// For kubernetes: the resource that counts as GPUs. Default: nvidia.com/gpu.
    gpu_resource: Option<Name>,
}

impl HostKeys for Keys {
    fn build(
        self,
        Section { checker, name, path, time_limit, secrets, .. }: Section,
    ) -> Arc<dyn Target> {
        let access = if let Some(file) = checker.path(&self.kubeconfig) {
            checker.document.forbid(path, &["api"], "beside `kubeconfig`");
            Access::Kubeconfig(Kubeconfig { file, context: self.context.map(|name| name.0) })
        } else {
            checker.document.forbid(path, &["context"], "without `kubeconfig`");
            let given = self.api.and_then(|api| checker.endpoint(&api, &path.at("api")));
            let endpoint = given.unwrap_or_else(Endpoint::of_own_kubernetes);
            if web::is_url(&endpoint.url) && !web::is_protected(&endpoint.url) {
                let message = "this must be an https URL without a user or a query";
                checker.document.error(
                    &path.at("api"),
                    message,
                    "write it like https://k8s.example.org:6443",
                );
            }
            secrets.extend(
                endpoint.token.clone().map(|token| (format!("Kubernetes token of {name}"), token)),
            );
            Access::Endpoint(endpoint)
        };
        let gpu_resource = self.gpu_resource.map_or("nvidia.com/gpu".to_owned(), |name| name.0);
        Arc::new(Kubernetes { access, time_limit, gpu_resource })
    }

    fn without_config(_: Duration) -> Option<Arc<dyn Target>> {
        None
    }
}
