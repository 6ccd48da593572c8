//! One grant under endless demand on three clusters.

use fairsync_model::{Decimal, Revision, Span};
use fairsync_policy::PolicySet;
use fairsync_simulator::{Cluster, Job, Workload};

use crate::site::{Site, hour};

const GRANT: f64 = 50_000.0;
const CLUSTERS: [(&str, i64); 3] = [("x", 64), ("y", 48), ("pool", 32)];
const LIMIT_HOURS: u32 = 24;

/// What is used in the end.
fn spend(keys: &str, seed: u64) -> f64 {
    let text = format!(
        "version: 1\nsite: s\ngroups: {{a: {{grants: [{{hours: {GRANT}, from: 2026-01-01}}]}}}}
clusters: {{x: {{kind: slurm}}, y: {{kind: slurm}}, pool: {{kind: htcondor}}}}
rules: [{{name: bank, kind: grants, target: [x, y, pool]{keys}}}, {{name: q, kind: fixed, target: pool, set: group.quota, total: pool}}]"
    );
    let revision = Revision {
        id: "1".into(),
        author: None,
        subject: None,
        files: [("s.yaml".into(), text)].into(),
    };
    let policy = PolicySet::new(&revision, Vec::new()).site(None).unwrap().clone();
    let clusters = CLUSTERS.map(|(name, cores)| (name.to_owned(), Cluster::of_cores(cores))).into();
    let mut site = Site { workload: Workload::new([&policy]), policy, clusters };
    let mut random = fastrand::Rng::with_seed(seed);
    for (cluster, _) in CLUSTERS.repeat(1_500) {
        let runtime = Span::from_seconds(random.u32(3_600..=LIMIT_HOURS * 3_600));
        let job = Job::new(cluster, "a", 1 << random.u8(..3), hour(0), runtime);
        site.workload
            .submit(Job { time_limit: Some(Span::from_seconds(LIMIT_HOURS * 3_600)), ..job }, 1);
    }
    let mut used = Decimal::ZERO;
    let watch =
        &mut |plan: &fairsync_model::Plan| used = plan.balances[0].amounts.as_ref().unwrap().used;
    site.simulation(0, 600).run_watching(watch).unwrap();
    used.to_f64()
}

#[test]
fn a_grant_is_used_and_its_overdraft_stays_within_the_bound() {
    let cores: i64 = CLUSTERS.iter().map(|(_, cores)| cores).sum();
    let at_once = (cores * i64::from(1 + LIMIT_HOURS)) as f64;
    let seeds = std::env::var("FAIRSYNC_SEEDS").map_or(2, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let (plain, held) = (spend("", seed), spend(", hold_running: 24h", seed));
        println!("used {:.2}%, and with holds {:.2}%", plain / GRANT * 100.0, held / GRANT * 100.0);
        assert!((GRANT..=GRANT + at_once).contains(&plain), "{plain}");
        assert!((0.95 * GRANT..=0.95 * GRANT + at_once).contains(&held), "{held}");
    }
}
