//! A shared pool: real startds with the shipped expressions, an agent for each, and the daemon.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use crate::pool::Pool;
use crate::support::daemon::Daemon;
use crate::support::*;
use crate::tools::openssl;

const WORKER: &str = include_str!("../../packaging/condor/50-fairsync-worker.conf");
const NEGOTIATOR: &str = include_str!("../../packaging/condor/50-fairsync-negotiator.conf");
const TWO_SLOTS: &str = "NUM_CPUS = 2\nNUM_SLOTS_TYPE_1 = 2\n";
const PARTITIONABLE: &str =
    "NUM_CPUS = 2\nSLOT_TYPE_1 = 100%\nSLOT_TYPE_1_PARTITIONABLE = true\nNUM_SLOTS_TYPE_1 = 1\n";
const IHEP: &str = "--owning-attribute IHEP_OWNING_GROUPS --shared-attribute IHEP_SHARED_GROUPS";
const TOKEN: &str = "--token-file token";

struct Lab {
    pool: Pool,
    site: Site,
    address: String,
}

impl Lab {
    /// Each node has two cores. Claims last as long as they do by default.
    fn new(port: u16, config: &[&str], nodes: &[&str]) -> Self {
        let workers: Vec<_> = nodes.iter().map(|node| (*node, WORKER)).collect();
        let config = config.concat() + "CLAIM_WORKLIFE = 1200\n";
        let pool = Pool::with_workers(port, &config, &workers);
        let address = format!("127.0.0.1:{}", web::free_port());
        let lab = Self { pool, site: Site::new(), address };
        issue_credentials(&lab.site);
        lab.configure("");
        lab
    }

    /// `keys` are further ones of the cluster.
    fn configure(&self, keys: &str) {
        let rest = format!(
            "clusters: {{pool: {{kind: htcondor, allow: [node.shared_groups], {keys}}}}}\n\
             http: {{listen: '{}', {HTTPS}}}",
            self.address
        );
        self.site.configure("dir: policy, poll: 1s", &rest);
    }

    fn share(&self, keys: &str) {
        let policy = format!(
            "version: 1\nsite: lab\ngroups: {{bes: {{}}, juno: {{}}, dyw: {{}}}}\n\
             clusters: {{pool: {{kind: htcondor}}}}\n\
             rules: [{{name: share, kind: sharing, obs: pool, set: node.shared_groups, {keys}}}]\n"
        );
        self.site.write("policy/lab.yaml", policy);
    }

    fn daemon(&self) -> Daemon<'_> {
        self.site.start_with(self.pool.reach(self.site.command("run --config host.yaml")))
    }

    fn agent_command(&self, node: &str, flags: &str) -> Command {
        let line = format!(
            "agent --url https://{} --ca-file ca.crt --state-dir agents/{node} --drop-in {} {flags}",
            self.address,
            self.pool.0.path(&drop_in(node)).display()
        );
        self.pool.reach_on(node, self.site.command(&line))
    }

    fn agent(&self, node: &str, flags: &str) -> Process {
        let log = std::fs::File::create(self.site.path(&format!("{node}.log"))).unwrap();
        let mut agent = self.agent_command(node, &format!("{flags} --interval 2s"));
        Process(agent.stderr(log).spawn().unwrap())
    }

    /// The nodes that advertise a guest under this attribute.
    fn shared(&self, attribute: &str) -> BTreeSet<String> {
        let query = format!("condor_status -constraint size({attribute})>0 -af Machine");
        self.pool.lines(&query).into_iter().collect()
    }

    /// How many of a group's jobs run on each node.
    fn places(&self, group: &str) -> BTreeMap<String, usize> {
        let mut places = BTreeMap::new();
        let query = "condor_q -allusers -constraint JobStatus==2 -af AcctGroup RemoteHost";
        for line in self.pool.lines(query) {
            if let Some((_, node)) = line.strip_prefix(group).and_then(|rest| rest.split_once('@'))
            {
                *places.entry(node.to_owned()).or_default() += 1;
            }
        }
        places
    }

    /// Queues jobs that end, with success, once the file `jobs/GROUP` exists.
    fn hold_slots(&self, group: &str, jobs: u32) {
        let flag = self.pool.0.path(&format!("jobs/{group}"));
        let wait = format!("until [ -e {} ]; do sleep 1; done", flag.display());
        self.pool.submit(
            group,
            jobs,
            0,
            &format!("executable = /bin/sh\narguments = \"-c '{wait}'\""),
        );
    }

    /// Waits for two more negotiation cycles.
    fn negotiate(&self) {
        let cycles =
            || self.pool.0.read("log/NegotiatorLog").matches("Finished Negotiation").count();
        let before = cycles();
        eventually("the negotiator has run", || cycles() >= before + 2);
    }

    /// Every job that has ended ran once, to its end, and none was ever put back.
    #[track_caller]
    fn assert_none_killed(&self, ended: usize) {
        let history = || self.pool.lines("condor_history -af NumJobStarts ExitCode");
        eventually("the jobs have ended", || history().len() >= ended);
        assert_eq!(history(), vec!["1 0"; ended]);
        let again = "condor_q -allusers -constraint NumJobStarts>(JobStatus==2?1:0) -af ClusterId";
        assert_eq!(self.pool.lines(again), [""; 0]);
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for node in
                BTreeSet::from_iter(self.pool.attempt("condor_status -af Machine").stdout.lines())
            {
                eprintln!("--- agent of {node}\n{}", self.site.read(&format!("{node}.log")));
            }
        }
    }
}

const HTTPS: &str = "tls: {cert_file: server.crt, key_file: server.key, client_ca_file: ca.crt}, \
    auth: {tokens: [{name: agents, token: {file: token}}], certificates: [{name: agent}]}";

fn issue_credentials(site: &Site) {
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for (name, signer) in [("ca", ""), ("server", signed), ("agent", signed)] {
        let key = format!("-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key");
        openssl(site, &format!("req -x509 {key} -subj /CN={name} -out {name}.crt {signer}"));
    }
    site.write("token", "the-agents-token-0123456789");
}

fn drop_in(node: &str) -> String {
    format!("{node}/config.d/95-fairsync-agent.conf")
}

fn full(nodes: impl IntoIterator<Item = impl Into<String>>) -> BTreeMap<String, usize> {
    nodes.into_iter().map(|node| (node.into(), 2)).collect()
}

fn nodes_come_back_with_no_job_killed(port: u16, config: &[&str]) {
    let nodes = ["bws1.lab", "bws2.lab", "bws3.lab"];
    let lab = Lab::new(port, config, &nodes);
    lab.configure("node_attributes: {owning: IHEP_OWNING_GROUPS, shared: IHEP_SHARED_GROUPS}");
    lab.share("dynamic: {min: 0, max: 0.67}, share_after: 0s, owners: {bes: {nodes: 'bws*', guests: [juno]}}");
    let _daemon = lab.daemon();
    let _agents = nodes.map(|node| lab.agent(node, &format!("{TOKEN} {IHEP}")));
    eventually("two nodes are shared", || lab.shared("IHEP_SHARED_GROUPS").len() == 2);
    let shared = lab.shared("IHEP_SHARED_GROUPS");
    let dedicated = nodes.into_iter().filter(|node| !shared.contains(*node));

    lab.hold_slots("dyw", 1);
    lab.hold_slots("JUNO.sim", 8);
    eventually("guests fill the shared nodes", || lab.places("JUNO.sim") == full(&shared));
    lab.negotiate();
    assert_eq!((lab.places("JUNO.sim"), lab.places("dyw")), (full(&shared), [].into()));

    lab.hold_slots("bes", 8);
    eventually("the nodes are taken back", || lab.shared("IHEP_SHARED_GROUPS").is_empty());
    eventually("the owner has its dedicated node", || lab.places("bes") == full(dedicated.clone()));
    lab.negotiate();
    assert_eq!(lab.places("JUNO.sim"), full(&shared));

    lab.pool.write("jobs/JUNO.sim", "");
    eventually("the owner has every node", || lab.places("bes") == full(nodes));
    lab.assert_none_killed(4);
}

#[test]
fn guests_run_only_on_shared_nodes_which_come_back_with_no_job_killed() {
    nodes_come_back_with_no_job_killed(29700, &[TWO_SLOTS]);
}

#[test]
fn the_owner_fills_dedicated_nodes_first_and_has_the_next_turn_on_shared_ones() {
    let nodes = ["bws1.lab", "bws2.lab", "stray.lab"];
    let lab = Lab::new(29710, &[TWO_SLOTS, NEGOTIATOR], &nodes);
    lab.share("rate: 0.5, owners: {bes: {nodes: 'bws[1-2].lab'}}");
    let _daemon = lab.daemon();
    let _agents = nodes.map(|node| lab.agent(node, "--cert-file agent.crt --key-file agent.key"));
    let assigned = "condor_status -constraint FAIRSYNC_OWNING_GROUPS==\"bes\" -af Name";
    eventually("both nodes are assigned", || lab.pool.lines(assigned).len() == 4);
    let shared = lab.shared("FAIRSYNC_SHARED_GROUPS");
    let dedicated = nodes[..2].iter().copied().filter(|node| !shared.contains(*node));

    lab.pool.submit("none", 1, 600, "accounting_group =\naccounting_group_user =");
    lab.hold_slots("Bes.prod", 2);
    eventually("the owner's jobs run", || lab.pool.running(["Bes.prod"]) == [2]);
    assert_eq!(lab.places("Bes.prod"), full(dedicated));
    lab.hold_slots("juno", 6);
    eventually("guests fill the shared node", || lab.places("juno") == full(&shared));

    lab.hold_slots("bes", 2);
    let waiting = "condor_status -constraint Activity==\"Retiring\" -af Name";
    eventually("the owner waits for the guests", || lab.pool.lines(waiting).len() == 2);
    lab.pool.write("jobs/juno", "");
    eventually("the owner has the shared node", || lab.places("bes") == full(&shared));
    lab.assert_none_killed(2);
    // The node that nobody owns started nothing, and no node the job without a group.
    assert_eq!(lab.pool.running(["juno", "undefined"]), [0, 0]);
}

#[test]
fn a_node_without_its_agent_lags_and_edits_are_repaired_or_named() {
    let lab = Lab::new(29720, &[TWO_SLOTS, NEGOTIATOR], &["bws1.lab", "bws2.lab"]);
    let share = |rate| lab.share(&format!("rate: {rate}, owners: {{bes: {{nodes: 'bws*'}}}}"));
    let once = || -> Ran {
        lab.agent_command("bws2.lab", &format!("{TOKEN} --once")).output().unwrap().into()
    };
    let lags = || {
        let status = lab.site.operate("status").stdout;
        status.lines().any(|line| line.contains("lag") && line.contains("bws2.lab"))
    };
    share(0);
    let daemon = lab.daemon();
    let _agent = lab.agent("bws1.lab", TOKEN);
    eventually("the node is dedicated", || once().stdout.contains("dedicated to bes"));
    eventually("no node lags", || !lags());

    share(1);
    eventually("one node follows", || lab.shared("FAIRSYNC_SHARED_GROUPS").len() == 1);
    eventually("the other lags", lags);
    let before = lab.pool.0.read(&drop_in("bws2.lab"));
    lab.pool.write("bws2.lab/config.d/99-local", "FAIRSYNC_SHARED_GROUPS = \"\"\n");
    once().exits(1).says("99-local, line 1").says("rolled back");
    assert_eq!(lab.pool.0.read(&drop_in("bws2.lab")), before);
    lab.pool.write("bws2.lab/config.d/99-local", "");
    once().exits(0).says("shared with dyw,juno");
    eventually("it has caught up", || !lags());

    daemon.stop();
    let written = lab.pool.0.read(&drop_in("bws2.lab"));
    lab.pool.write(&drop_in("bws2.lab"), "not-a-name = 1\n");
    once().exits(1).says("shared with dyw,juno");
    assert_eq!(lab.pool.0.read(&drop_in("bws2.lab")), written);
    assert_eq!(lab.shared("FAIRSYNC_SHARED_GROUPS").len(), 2);
}

#[test]
fn a_resumed_session_ends_with_its_client_certificate() {
    use fairsync_engine::remote::{Endpoint, NodePoller};

    let (site, address) = Site::ledger_server(HTTPS);
    issue_credentials(&site);
    let daemon = site.start();
    daemon.address();
    site.write("index", "");
    site.write(
        "ca.cnf",
        "[ca]\ndefault_ca = lab\n[lab]\ndatabase = index\nserial = serial\nnew_certs_dir = .\n\
         default_md = sha256\npolicy = names\nx509_extensions = leaf\n\
         [names]\ncommonName = supplied\n[leaf]\nbasicConstraints = CA:FALSE\n",
    );
    openssl(&site, "req -new -key agent.key -subj /CN=agent -out agent.csr");
    let end = fairsync_model::now() + fairsync_model::Span::from_seconds(8).delta();
    let end = fairsync_model::stamp(end).replace(['-', ':', 'T'], "");
    let signer = "-config ca.cnf -cert ca.crt -keyfile ca.key -create_serial";
    openssl(&site, &format!("ca -batch {signer} -enddate {end} -in agent.csr -out agent.crt"));
    let endpoint = Endpoint {
        url: format!("https://{address}"),
        ca_file: Some(site.path("ca.crt")),
        identity: Some((site.path("agent.crt"), site.path("agent.key"))),
        ..Endpoint::default()
    };
    let (runtime, mut poller) =
        (tokio::runtime::Runtime::new().unwrap(), NodePoller::new(endpoint, None));
    let mut poll = || runtime.block_on(poller.poll("n1", None)).unwrap_err();
    let mut answer = poll();
    assert!(answer.contains("answered 404"), "{answer}");
    eventually("the certificate has expired", || {
        answer = poll();
        !answer.contains("answered 404")
    });
    // A full handshake would have failed before any answer.
    assert!(answer.contains("answered 401"), "{answer}");
}

mod slow {
    use std::time::{Duration, Instant};

    use super::*;

    #[test]
    fn partitionable_nodes_come_back_with_no_job_killed() {
        nodes_come_back_with_no_job_killed(29730, &[PARTITIONABLE, NEGOTIATOR]);
    }

    /// Of 20 cores, the part that is busy: the mean of samples over longer than any job lasts.
    fn utilization(lab: &Lab) -> f64 {
        let busy = "condor_status -constraint Activity==\"Busy\"||Activity==\"Retiring\" -af Name";
        let (began, mut samples) = (Instant::now(), Vec::new());
        while began.elapsed() < Duration::from_secs(45) {
            samples.push(lab.pool.lines(busy).len() as f64 / 20.0);
            std::thread::sleep(Duration::from_millis(500));
        }
        samples.iter().sum::<f64>() / samples.len() as f64
    }

    #[test]
    fn sharing_raises_the_utilization_of_a_pool_with_an_idle_owner() {
        let nodes: Vec<_> =
            (1..=5).flat_map(|n| [format!("bws{n}.lab"), format!("jn{n}.lab")]).collect();
        let lab = Lab::new(
            29740,
            &[TWO_SLOTS, NEGOTIATOR],
            &nodes.iter().map(String::as_str).collect::<Vec<_>>(),
        );
        let owners = "owners: {bes: {nodes: 'bws*'}, juno: {nodes: 'jn*'}}";
        lab.share(&format!("rate: 0, {owners}"));
        let _daemon = lab.daemon();
        let _agents: Vec<_> = nodes.iter().map(|node| lab.agent(node, TOKEN)).collect();
        lab.pool.submit("bes", 200, 0, "seconds = 30 + $(Process) % 11\narguments = $INT(seconds)");
        let mut measured = Vec::new();
        for (keys, shared, running) in [
            ("rate: 0", 0, 10),
            ("rate: 0.2", 2, 12),
            ("dynamic: {min: 0, max: 1}, share_after: 0s", 5, 20),
        ] {
            lab.share(&format!("{keys}, {owners}"));
            eventually("the nodes follow", || lab.shared("FAIRSYNC_SHARED_GROUPS").len() == shared);
            eventually("the pool has filled", || lab.pool.running(["bes"]) == [running]);
            lab.negotiate();
            measured.push(utilization(&lab));
            println!("{keys}: {:.1}% of the cores are busy", measured[measured.len() - 1] * 100.0);
        }
        assert!((0.45..=0.501).contains(&measured[0]), "{measured:?}");
        assert!((0.55..=0.601).contains(&measured[1]), "{measured:?}");
        assert!(measured[2] >= 0.95, "{measured:?}");
    }
}
