//! A command cluster's setting is its programs, whatever its name.

use fairsync_model::ClusterKind;
use serde_json::json;

use crate::support::daemon::{DIRECTORY, FILE_CLUSTER, HTTP, file_policy, fixed};
use crate::support::*;

/// A host whose one setting has this name, and a policy that sets it to 1, 0, 1 and 0.
fn site(setting: &str) -> Site {
    let site = Site::on_files(DIRECTORY, "");
    site.configure(
        DIRECTORY,
        &format!("{HTTP}\n{}", FILE_CLUSTER.replace("queue.weight", setting)),
    );
    site.write("policy/lab.yaml", file_policy(&[&fixed(setting, [1, 0, 1, 0])]));
    site
}

#[test]
fn the_name_of_any_built_in_setting_runs_the_programs() {
    for (setting, _) in ClusterKind::ALL.into_iter().flat_map(ClusterKind::settings) {
        let site = site(setting);
        site.operate("apply").exits(0);
        assert_eq!(site.weights(), [1, 0, 1, 0], "{setting}");
        site.meddle("atlher", "7");
        let plan = site.operate("plan --format json");
        assert_eq!(plan.column("observed"), json!([7, 0, 1, 0]), "{setting}");
        assert_eq!(plan.column("custom"), json!([true, true, true, true]), "{setting}");
    }
}

#[test]
fn a_pools_name_for_a_setting_makes_no_pool() {
    let site = site("pool.max_cores");
    let daemon = site.start();
    site.reaches([1, 0, 1, 0]);
    site.reports("in sync");
    assert_eq!(daemon.get("/api/v1/pools/bfg/atlher").0, 404);
    assert!(!daemon.get("/metrics").1.contains("fairsync_lagging{"));
    assert_eq!(site.status()["pools"].as_array().map_or(0, Vec::len), 0);
}
