//! A collector's way to its batch system.

use std::time::Duration;

use async_trait::async_trait;
use fairsync_collectors::live::{self, Host, Service};
use fairsync_engine::config::Collector;
use fairsync_engine::openstack::{self, Cloud, CloudEntry};
use fairsync_engine::process::Runner;
use fairsync_model::JobSource;

use crate::fetch::{get_json, stream_json};

pub struct Clients<'a> {
    collector: &'a Collector,
    runner: Runner,
    cloud: Option<Cloud>,
}

impl<'a> Clients<'a> {
    pub fn of(collector: &'a Collector) -> Self {
        let environment = live::environment(&collector.setup.source);
        let time_limit = Duration::from_secs(300);
        let cloud = match collector.setup.source.clone() {
            JobSource::Openstack { cloud, clouds_file, first_directory } => Some(Cloud::new(
                CloudEntry { name: cloud, file: clouds_file, first_directory },
                time_limit,
            )),
            _ => None,
        };
        Self { collector, runner: Runner { time_limit, environment }, cloud }
    }
}

#[async_trait]
impl Host for Clients<'_> {
    async fn run(&self, program: &str, arguments: &[String]) -> Result<String, String> {
        self.runner.run(program, arguments).await.map_err(|failure| failure.to_string())
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    async fn get(
        &self,
        service: Service,
        path: &str,
        query: &[(&str, &str)],
    ) -> Option<Result<(u16, serde_json::Value), String>> {
        let endpoint = match service {
            Service::Kubernetes => self.collector.kubernetes.as_ref()?,
            Service::Prometheus => self.collector.prometheus.as_ref()?,
            Service::Keystone | Service::Nova => {
                let service = if service == Service::Nova {
                    openstack::Service::Nova
                } else {
                    openstack::Service::Keystone
                };
                let answer = self.cloud.as_ref()?.get(service, path, query).await;
                return Some(answer.map(|body| (200, body)).map_err(String::from));
            }
        };
        let answer = get_json(endpoint, path, query).await;
        match &answer {
            Ok((status, _)) if service == Service::Prometheus && *status != 200 => {
                tracing::warn!(
                    "{} answered {status}; pods get no CPU time or memory",
                    endpoint.name()
                )
            }
            Ok(_) => {}
            Err(why) => tracing::warn!("{why}"),
        }
        Some(answer)
    }

    async fn watch(
        &self,
        request: (&str, &[(&str, &str)]),
        span: Duration,
        each: &mut (dyn FnMut(serde_json::Value) + Send),
    ) -> Result<u16, String> {
        let endpoint = self.collector.kubernetes.as_ref().ok_or("no API server is configured")?;
        stream_json(endpoint, request, span, each).await
    }
}
