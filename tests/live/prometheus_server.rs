//! A real Prometheus on loopback, which each test starts for itself.

use std::fs::File;
use std::process::Command;

use serde_json::Value;

use crate::support::web::{free_port, request};
use crate::support::*;

/// It stops when dropped. Its data and its log are in the site's directory.
pub struct Prometheus {
    address: String,
    _server: Process,
}

impl Prometheus {
    /// `config` is further lines of its config.
    pub fn scraping(site: &Site, target: &str, config: &str) -> Self {
        let job = format!("{{job_name: fairsync, static_configs: [{{targets: ['{target}']}}]}}");
        let config = format!("global: {{scrape_interval: 1s}}\nscrape_configs: [{job}]\n{config}");
        Self::start(site, &format!("127.0.0.1:{}", free_port()), &config)
    }

    /// Stores samples in the OpenMetrics format, for a server that starts later.
    pub fn backfill(site: &Site, samples: &str) {
        site.write("samples", format!("{samples}# EOF\n"));
        let (from, to) = (site.path("samples"), site.path("tsdb"));
        sh(&format!(
            "promtool tsdb create-blocks-from openmetrics {} {}",
            from.display(),
            to.display()
        ));
    }

    #[track_caller]
    pub fn start(site: &Site, address: &str, config: &str) -> Self {
        site.write("prometheus.yml", config);
        let mut server = Command::new("prometheus");
        server.args(["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]);
        server.args(["--web.listen-address", address]).current_dir(site.path(""));
        server.stderr(File::create(site.path("prometheus.log")).unwrap());
        let server = Process(server.spawn().expect("Prometheus is missing; run ci/install"));
        eventually("Prometheus is ready", || request(address, "GET /-/ready", &[], "").0 == 200);
        Self { address: address.to_owned(), _server: server }
    }

    /// The series that a valid query gives now.
    #[track_caller]
    pub fn query(&self, query: &str) -> Vec<Value> {
        let encoded: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let line = format!("GET /api/v1/query?query={encoded}");
        let (status, body) = request(&self.address, &line, &[], "");
        assert!(![400, 422].contains(&status), "{query}: {body}");
        let answer: Value = serde_json::from_str(&body).unwrap_or_default();
        answer["data"]["result"].as_array().cloned().unwrap_or_default()
    }
}
