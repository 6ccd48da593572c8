//! A site that reports to APEL, with its queue in `queue/`.

use std::path::PathBuf;

use serde_json::json;

use super::Site;

pub const POLICY: &str = "version: 1
site: lab
clusters: {bfg: {}, nemo: {}}
rules: []
apel:
  sites: {LAB: bfg}
  publish_since: 2026-05-01
  benchmark: {type: HEPscore23, score: HEPscore23}
  cpu_time: {component: TotalCPU, unit: seconds}
  fields:
    VO: {meta: voms, regex: '^/([^/]+)'}
    GlobalUserName: {meta: user_id}
    SubmitHost: {value: ce.example.org}
";

/// Jobs of an hour on 8 cores, each of another user.
pub fn jobs(numbers: std::ops::Range<u32>, end: &str) -> String {
    let start = fairsync_model::parse_time(end).unwrap() - fairsync_model::Span::HOUR.delta();
    let job = |number| {
        let record = json!({
            "record_id": format!("job{number}"),
            "meta": {"site_id": ["bfg"], "voms": ["/atlas"], "user_id": [format!("user{number}")]},
            "components": [
                {"name": "Cores", "amount": 8, "scores": [{"name": "HEPscore23", "value": 12.5}]},
                {"name": "TotalCPU", "amount": 27_000, "scores": []},
            ],
            "start_time": start,
            "stop_time": end,
        });
        format!("{record}\n")
    };
    numbers.map(job).collect()
}

/// The messages of a dirq queue, oldest first.
pub fn files(site: &Site) -> Vec<PathBuf> {
    let within = |path: PathBuf| {
        std::fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path())
    };
    let mut files: Vec<_> = within(site.path("queue"))
        .flat_map(within)
        .filter(|file| file.extension().is_none())
        .collect();
    files.sort();
    files
}

pub fn messages(site: &Site) -> Vec<String> {
    files(site).iter().map(|file| std::fs::read_to_string(file).unwrap()).collect()
}
