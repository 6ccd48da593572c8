//! AUDITOR's APEL plugin, and synthetic jobs for it. The benchmark shares this file.

use std::path::Path;
use std::process::Command;

use fairsync_model::{Time, stamp};
use serde_json::{Value, json};

pub const CONFIG: &str = include_str!("apel-plugin.yaml");
/// For `auditor-apel-republish`.
pub const DRY_RUN: &str = "--dry-run --config plugin.yaml --site LAB --year 2026 --month 5";
const MAY: i64 = 1_777_593_600;

/// Makes the certificate that the plugin signs with, even in a dry run.
pub fn certify(directory: &Path) -> std::io::Result<std::process::Output> {
    let line = "req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -keyout key.pem -out cert.pem";
    Command::new("openssl").args(line.split(' ')).current_dir(directory).output()
}

/// A job of a minute to a day that ends in May 2026, by one of `users`.
pub fn job(id: u64, users: u32, random: &mut fastrand::Rng) -> Value {
    let time = |seconds| Time::from_timestamp(seconds, 0).map(stamp);
    let (stop, wall) = (MAY + random.i64(0..31 * 86_400), random.i64(60..86_400));
    let (user, cores) = (random.u32(..users) as usize, [1, 4, 8, 16][random.usize(..4)]);
    let (prefix, vo) = [("atl", "atlas"), ("atlc", "cms"), ("ops", "ops")][user % 3];
    let role = ["production", "pilot", "pilot2"][user / 3 % 3];
    let (cluster, score) = [("bfg", 12.5), ("bfg", 17.25), ("nemo", 20.0)][random.usize(..3)];
    json!({
        "record_id": format!("job-{id}"),
        "meta": {
            "site_id": [cluster],
            "user_id": [format!("{prefix}{user}")],
            "subject": [format!("%2FDC=org%2FCN=user {user}")],
            "voms": [format!("%2F{vo}%2FRole={role}")],
            "headnode": [format!("ce{}.example.org", random.u8(1..3))],
        },
        "components": [
            {"name": "Cores", "amount": cores, "scores": [{"name": "hepscore23", "value": score}]},
            {"name": "TotalCPU", "amount": 100 * random.i64(0..10 * wall * cores), "scores": []},
            {"name": "NNodes", "amount": 1 + cores / 16, "scores": []},
        ],
        "start_time": time(stop - wall),
        "stop_time": time(stop),
    })
}
