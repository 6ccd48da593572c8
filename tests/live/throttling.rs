//! A real Prometheus, with a synthetic series, drives scores through to usage and APEL.

use fairsync_model::{Time, now};
use serde_json::json;

use crate::prometheus_server::Prometheus;
use crate::support::apel::POLICY;
use crate::support::throttling::{host, import, job, scaled};
use crate::support::web::free_port;

#[test]
fn a_real_prometheus_scales_usage_and_apel() {
    let t = (now().timestamp() / 86_400 - 2) * 86_400;
    let address = format!("127.0.0.1:{}", free_port());
    let site = host(&address, "query: 'avg(clock_hertz{cluster=\"bfg\"}) / 3e9'", "");
    // Two nodes: an hour at full speed, one at an average of 60%, one unscraped, and one at full.
    let mut samples = "# TYPE clock_hertz gauge\n".to_owned();
    for (node, lowered) in [("a", 1.5e9), ("b", 2.1e9)] {
        for minute in (0..120).chain(180..240) {
            let (value, time) = (if minute / 60 == 1 { lowered } else { 3e9 }, t + minute * 60);
            samples += &format!("clock_hertz{{cluster=\"bfg\",node=\"{node}\"}} {value} {time}\n");
        }
    }
    Prometheus::backfill(&site, &samples);
    let _server = Prometheus::start(&site, &address, "{}");

    let runs = [("full", 0), ("half", 1_800), ("slow", 3_600), ("gap", 9_000)];
    let jobs = runs.map(|(id, start)| job(id, t + start, t + start + 3_600));
    import(&site, &jobs, "");
    let month = Time::from_timestamp(t, 0).unwrap().format("%Y-%m");
    let policy = |score: &str| {
        let rule = format!(
            "groups: {{atlas: {{}}}}\nrules: [{{name: r, kind: contribution, obs: nemo, ubs: bfg, window: 14d, measure: {{component: Cores, score: {score}}}, set: partition.priority_job_factor, p_min: 1, p_max: 9}}]"
        );
        let text = POLICY
            .replace("nemo: {}", "nemo: {kind: slurm}")
            .replace("rules: []", &rule)
            .replace("2026-05", &month.to_string());
        site.write(
            "policy/lab.yaml",
            text.replace("HEPscore23, score: HEPscore23", &format!("HEPscore23, score: {score}")),
        );
    };
    let usage = || site.operate("usage --policy policy --format json").exits(0).stdout;
    // This starts the running sums, which must then follow.
    policy("HEPscore23_throttled");
    usage();

    site.operate("collect throttling --once").exits(1).says("gap: the series has a gap at");
    assert_eq!(scaled(&site), json!({"full": 10.0, "half": 8.0, "slow": 6.0}));
    import(&site, &jobs, "").says("4 repeated");
    for (score, sum, unreported) in [("HEPscore23_throttled", 24, true), ("HEPscore23", 40, false)]
    {
        policy(score);
        assert!(usage().contains(&(sum * 8 * 3_600).to_string()), "{}", usage());
        let apel = format!("apel --policy policy --month {month} --dry-run --format json");
        let report = site.operate(&apel).json()["months"][0].take();
        assert_eq!(report["totals"]["LAB"]["atlas"]["normalised_wall"], sum * 3_600);
        assert_eq!(report["unreported"].to_string().contains("[\"gap\"]"), unreported, "{report}");
    }
}
