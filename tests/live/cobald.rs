//! COBalD/TARDIS as published, with its fake site and batch system, and our decorator.

mod slow {
    use std::process::Command;

    use fairsync_model::{now, stamp};
    use serde_json::Value;

    use crate::support::*;
    use crate::tools::tool;

    /// An even pace is 8.5 cores. The burst allows 32 until the drones have caught up with that.
    const POLICY: &str = "version: 1
site: lab
groups: {cms: {}}
clusters: {hpc: {}, tardis: {kind: cobald}}
rules:
  - {name: grant, kind: budget, ubs: hpc, obs: tardis, set: pool.max_cores, core_hours: 850,
     start: 'START', period: 100h, burst: 0.01, max_cores: 32, step: 8}
";

    /// The controller always wants more. The logger shows the demand that passes the decorator.
    const COBALD: &str = "pipeline:
  - !LinearController {low_utilisation: 0.5, high_allocation: 0.5, rate: 100}
  - !FairsyncLimiter
    {url: 'http://127.0.0.1:PORT', cluster: tardis, pool: cms, state_file: limit.json, interval: 1}
  - !Logger {name: passed}
  - !TardisPoolFactory {configuration: tardis.yaml}
";

    const TARDIS: &str = "Plugins:
  Auditor: {host: 127.0.0.1, port: PORT, user: pilot, group: cms, components: {m8: {Cores: {}}}}
BatchSystem: {adapter: FakeBatchSystem, allocation: 1.0, utilisation: 1.0, machine_status: Available}
Sites:
  - {name: hpc, adapter: FakeSite, quota: -1, drone_heartbeat_interval: 1}
hpc:
  api_response_delay: !PeriodicValue {period: 60, amplitude: 0, offset: 0, phase: 0}
  resource_boot_time: !PeriodicValue {period: 60, amplitude: 0, offset: 0, phase: 0}
  MachineTypes: [m8]
  MachineTypeConfiguration: {m8: {}}
  MachineMetaData: {m8: {Cores: 8, Memory: 16, Disk: 100}}
";

    /// From this checkout, as a user would, so that the YAML tag is found by its entry point.
    fn install_decorator(site: &Site) {
        sh(&format!(
            "{} install -q --no-index --no-deps --no-build-isolation --target {} {}",
            tool("python/bin/pip").display(),
            site.path("lib").display(),
            repository().join("integrations/cobald").display()
        ));
    }

    fn start_cobald(site: &Site) -> Process {
        let mut cobald = Command::new(tool("tardis/bin/python"));
        cobald.args(["-m", "cobald.daemon", "cobald.yaml", "--log-level", "INFO"]);
        cobald.current_dir(site.path("")).env("PYTHONPATH", site.path("lib"));
        cobald.env("TZ", "UTC").env("NO_PROXY", "127.0.0.1");
        let log = std::fs::File::create(site.path("cobald.log")).unwrap();
        Process(cobald.stderr(log).spawn().unwrap())
    }

    /// How many drones the ledger knows to be running, and to have ended.
    fn drones(site: &Site) -> (usize, usize) {
        let all = site.exported();
        let running = all.iter().filter(|drone| drone["stop_time"].is_null()).count();
        (running, all.len() - running)
    }

    #[test]
    fn tardis_follows_the_limit_that_its_own_drones_cause() {
        let port = web::free_port().to_string();
        let host = format!(
            "interval: 1s\nhttp: {{listen: '127.0.0.1:{port}', auth: none}}\nclusters: {{tardis: {{allow: [pool.max_cores]}}}}"
        );
        let site = Site::host("dir: policy, poll: 1s", &host);
        install_decorator(&site);
        site.write("policy/lab.yaml", POLICY.replace("START", &stamp(now())));
        site.write("cobald.yaml", COBALD.replace("PORT", &port));
        site.write("tardis.yaml", TARDIS.replace("PORT", &port));
        let daemon = site.start();
        site.reports("limit 32; it has never reported");
        let wait = |cobald: &mut Process, what: &str, condition: &dyn Fn() -> bool| {
            eventually(what, || {
                assert!(cobald.0.try_wait().unwrap().is_none(), "{}", site.read("cobald.log"));
                std::thread::sleep(std::time::Duration::from_millis(250));
                condition()
            });
        };
        let enforced = || site.status()["pools"][0]["report"]["max_cores"].clone();

        let mut cobald = start_cobald(&site);
        wait(&mut cobald, "the burst is enforced", &|| enforced() == 32);
        wait(&mut cobald, "four drones run", &|| drones(&site) == (4, 0));
        wait(&mut cobald, "their usage has lowered the limit", &|| enforced() == 8);
        wait(&mut cobald, "three have drained", &|| drones(&site) == (1, 3));
        site.reports("in sync");
        let limits: Vec<Value> =
            site.history("").iter().map(|entry| entry["new"].clone()).collect();
        assert!(limits == [32, 8] || limits == [8, 32], "{limits:?}");

        // Without the daemon the limit stays, also when COBalD starts anew.
        daemon.stop();
        for restarts in [false, true] {
            if restarts {
                drop(cobald);
                cobald = start_cobald(&site);
            }
            let passed = || -> Vec<f64> {
                let log = site.read("cobald.log");
                let since = log.split_once("the limit stays 8").unwrap_or_default().1;
                let values = since.split("demand = ").skip(1);
                values.filter_map(|rest| rest.split_once(' ')?.0.parse().ok()).collect()
            };
            wait(&mut cobald, "the controller has asked again", &|| passed().len() >= 3);
            assert!(passed().iter().all(|&demand| demand == 8.0), "{:?}", passed());
        }
    }
}
