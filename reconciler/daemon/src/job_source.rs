//! A collector's way to its batch system.

use std::time::Duration;

use async_trait::async_trait;
use fairsync_collectors::live::{self, Host, Service};
use fairsync_engine::config::Collector;
use fairsync_engine::process::Runner;

use crate::fetch::get_json;

pub struct Clients<'a> {
    collector: &'a Collector,
    runner: Runner,
}

impl<'a> Clients<'a> {
    pub fn of(collector: &'a Collector) -> Self {
        let environment = live::environment(&collector.setup.source);
        Self { collector, runner: Runner { time_limit: Duration::from_secs(300), environment } }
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
}
