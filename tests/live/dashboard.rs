//! The Grafana dashboard's queries, put to a real Prometheus that scrapes a real daemon.

use serde_json::Value;

use crate::pool::Pool;
use crate::prometheus_server::Prometheus;
use crate::support::csv2::Csv2;
use crate::support::daemon::*;
use crate::support::web::request;
use crate::support::*;

const DASHBOARD: &str = include_str!("../../packaging/grafana/fairsync.json");

fn every_kind_of_rule() -> String {
    let day = |days| (fairsync_model::now() + chrono::TimeDelta::days(days)).date_naive();
    let weighed = "ubs: nemo, obs: bfg, window: 14d, set: queue.weight, total: 100";
    format!(
        "version: 1
site: lab
groups: {{atlher: {{}}, atljak: {{}}, atlsch: {{}}, atlpr: {{}}}}
clusters:
  nemo: {{}}
  bfg: {{kind: command}}
  cloud: {{kind: csv2}}
  pool: {{kind: htcondor}}
  tardis: {{kind: cobald}}
rules:
  - {{name: given, kind: contribution, groups: [atlher, atljak], {weighed}}}
  - {{name: even, kind: balance, groups: [atlsch, atlpr], {weighed}}}
  - {{name: cap, kind: fixed, obs: cloud, set: cloud.cores_ctl, groups: [atlher],
     values: {{atlher: 500}}}}
  - {{name: turns, kind: softmax, obs: cloud, set: cloud.cores_softmax, order: [atlher, atljak],
     capacity: 4000, headroom: 1000}}
  - {{name: nodes, kind: sharing, obs: pool, set: node.shared_groups,
     owners: {{atlher: {{nodes: 'n*', dynamic: {{min: 0.2, max: 1}}}}}}}}
  - {{name: grant, kind: budget, ubs: nemo, obs: tardis, set: pool.max_cores, groups: [atlher],
     core_hours: 10000, start: {}, end: {}, max_cores: 50}}
",
        day(-10),
        day(10)
    )
}

impl Prometheus {
    /// Waits until the query has data, all of it finite, and gives its series.
    #[track_caller]
    fn series(&self, query: &str) -> Vec<Value> {
        let filled = [("$site", "lab"), ("$rule", ".*")]
            .iter()
            .fold(query.to_owned(), |query, (name, value)| query.replace(name, value));
        let mut found = Vec::new();
        eventually(&format!("{filled} has data"), || {
            found = self.query(&filled);
            !found.is_empty() && found.iter().all(|series| number(series).is_finite())
        });
        found
    }
}

fn number(series: &Value) -> f64 {
    series["value"][1].as_str().unwrap().parse().unwrap()
}

/// Every object with a query, wherever it is nested.
fn targets(value: &Value) -> Vec<&Value> {
    match value {
        Value::Object(fields) if fields.contains_key("expr") => vec![value],
        Value::Object(fields) => fields.values().flat_map(targets).collect(),
        Value::Array(items) => items.iter().flat_map(targets).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn every_query_of_the_dashboard_returns_data() {
    let pool = Pool::with_workers(29_780, "NUM_SLOTS_TYPE_1 = 2\n", &[("n1.lab", "")]);
    let (site, csv2) = (Site::on_files("dir: policy", ""), Csv2::start(&GROUPS, &["cloud"]));
    let host = format!(
        "{HTTP}\n{FILE_CLUSTER}
  cloud: {{allow: [cloud.cores_softmax, cloud.cores_ctl], {}}}
  pool: {{allow: [node.shared_groups]}}
  tardis: {{allow: [pool.max_cores]}}",
        csv2.section(&site)
    );
    site.configure("dir: policy", &host);
    site.write("policy/lab.yaml", every_kind_of_rule());
    site.run("validate policy").exits(0);
    site.write("lent", lent_lately([3, 1, 1, 1]));
    site.write("used", lent_lately([1, 4, 3, 1]).replace("nemo", "bfg"));
    site.operate("import lent used").exits(0);
    let daemon = site.start_with(pool.reach(site.command("run --config host.yaml")));
    let prometheus = Prometheus::scraping(&site, &daemon.address(), "");
    eventually("the pool's report is taken", || {
        let report = r#"{"max_cores": 16, "demand": 40, "interval": 600}"#;
        request(&daemon.address(), "PUT /api/v1/pools/tardis/atlher/report", &[], report).0 == 204
    });

    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let variables = dashboard["templating"]["list"].as_array().unwrap().iter();
    let offered = variables.filter(|variable| variable["type"] == "query").map(|variable| {
        let call = variable["query"].as_str().unwrap().strip_prefix("label_values(").unwrap();
        let (selector, label) = call.strip_suffix(')').unwrap().rsplit_once(", ").unwrap();
        let series = prometheus.series(&format!("count by ({label}) ({selector})"));
        let mut values: Vec<_> =
            series.iter().map(|s| s["metric"][label].as_str().unwrap()).collect();
        values.sort_unstable();
        values.join(" ")
    });
    assert_eq!(offered.collect::<Vec<_>>(), ["lab", "cap even given grant nodes turns"]);

    let targets = targets(&dashboard);
    assert_eq!(targets.len(), DASHBOARD.matches("\"expr\"").count());
    for target in targets {
        let query = target["expr"].as_str().unwrap();
        assert!(query.contains("site=\"$site\""), "{query} mixes sites");
        let series = prometheus.series(query);
        for part in target["legendFormat"].as_str().unwrap().split("{{").skip(1) {
            let label = part.split_once("}}").unwrap().0;
            assert!(
                series.iter().all(|s| s["metric"][label].is_string()),
                "{query} has no {label}"
            );
        }
    }

    // The rule `given` does not count consumption, and `even` does.
    for (metric, group, share) in [
        ("contributed", "atlher", 0.75),
        ("consumed", "atlher", 0.2),
        ("contributed", "atlsch", 0.5),
        ("consumed", "atlsch", 0.75),
    ] {
        let query = format!("fairsync_{metric}_share{{group='{group}',rule=~'given|even'}}");
        assert_eq!(number(&prometheus.series(&query)[0]), share, "{query}");
    }
}
