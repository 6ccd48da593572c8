//! The daemon's metrics and the shipped alert rules, as Prometheus and promtool take them.

use std::process::Command;

use crate::daemon::SLURM;
use crate::lab::Lab;
use crate::prometheus_server::Prometheus;
use crate::support::daemon::*;
use crate::support::*;

#[test]
fn promtool_accepts_the_alert_rules_and_they_fire_when_they_should() {
    let packaging = repository().join("packaging").display().to_string();
    sh(&format!("promtool check rules {packaging}/alerts.yml"));
    sh(&format!("promtool test rules {packaging}/alerts.test.yml"));
}

/// These need a shared pool or a fairshare rule, which the dashboard's and the tree's tests have.
const OF_OTHER_RULES: [&str; 4] =
    ["fairsync_lagging", "fairsync_idle_cores", "fairsync_due_share", "fairsync_delivered_share"];

#[test]
fn a_real_prometheus_scrapes_the_metrics() {
    let (_lab, site) = (Lab::take(), Site::host(GIT, &format!("{HTTP}\n{SLURM}")));
    site.write("records", lent_lately([4, 3, 2, 1]));
    site.operate("import records").exits(0);
    let commit = site.push(&policy(&[PRIORITIES]).replace("rule1", r#"'a "quoted" \rule'"#));
    let daemon = site.start();
    site.has_applied(&commit);
    sh("scontrol update PartitionName=atlher PriorityJobFactor=7");

    site.write("metrics", daemon.get("/metrics").1);
    let mut check = Command::new("promtool");
    Ran::from(
        check
            .args(["check", "metrics"])
            .stdin(std::fs::File::open(site.path("metrics")).unwrap())
            .output()
            .unwrap(),
    )
    .exits(0);
    let rules = repository().join("packaging/alerts.yml");
    for name in std::fs::read_to_string(&rules)
        .unwrap()
        .split(|c: char| !c.is_ascii_lowercase() && c != '_')
        .filter(|word| word.starts_with("fairsync_") && !OF_OTHER_RULES.contains(word))
    {
        assert!(
            site.read("metrics").contains(&format!("\n{name}{{")),
            "an alert rule uses {name}, which is not exported"
        );
    }

    let rule_files = format!("rule_files: [{}]", rules.display());
    let prometheus = Prometheus::scraping(&site, &daemon.address(), &rule_files);
    for (query, expected) in [
        (r#"fairsync_desired_value{group="atlher",rule="a \"quoted\" \\rule"}"#, "26215"),
        (r#"fairsync_observed_value{group="atlher"}"#, "26215"),
        (r#"fairsync_usage_seconds{group="atlpr"}"#, "86400"),
        (r#"sum(fairsync_drift_repairs_total)"#, "1"),
        (r#"floor(fairsync_data_age_seconds{cluster="nemo"}/86400)"#, "1"),
        (r#"count(fairsync_last_success_timestamp_seconds>time()-60)"#, "1"),
        (&format!(r#"fairsync_revision_info{{role="applied",revision="{commit}"}}"#), "1"),
    ] {
        eventually(&format!("{query} is {expected}"), || {
            prometheus.query(query).first().is_some_and(|series| series["value"][1] == expected)
        });
    }
}
