//! A shared pool: real startds with the shipped expressions, an agent for each, and the daemon.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use crate::pool::Pool;
use crate::support::daemon::Daemon;
use crate::support::*;
use crate::tools::openssl;

const WORKER: &str = include_str!("../../packaging/condor/50-fairsync-worker.conf");
pub const NEGOTIATOR: &str = include_str!("../../packaging/condor/50-fairsync-negotiator.conf");
pub const TWO_SLOTS: &str = "NUM_CPUS = 2\nNUM_SLOTS_TYPE_1 = 2\n";
pub const TOKEN: &str = "--token-file token";

pub struct Lab {
    pub pool: Pool,
    pub site: Site,
    address: String,
}

impl Lab {
    /// Each node has two cores. Claims last as long as they do by default.
    pub fn new(port: u16, config: &[&str], nodes: &[&str]) -> Self {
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
    pub fn configure(&self, keys: &str) {
        let rest = format!(
            "clusters: {{pool: {{kind: htcondor, allow: [node.shared_groups], {keys}}}}}\n\
             http: {{listen: '{}', {HTTPS}}}",
            self.address
        );
        self.site.configure("dir: policy, poll: 1s", &rest);
    }

    pub fn share(&self, keys: &str) {
        let policy = format!(
            "version: 1\nsite: lab\ngroups: {{bes: {{}}, juno: {{}}, dyw: {{}}}}\n\
             clusters: {{pool: {{kind: htcondor}}}}\n\
             rules: [{{name: share, kind: sharing, obs: pool, set: node.shared_groups, {keys}}}]\n"
        );
        self.site.write("policy/lab.yaml", policy);
    }

    pub fn daemon(&self) -> Daemon<'_> {
        self.site.start_with(self.pool.reach(self.site.command("run --config host.yaml")))
    }

    pub fn agent_command(&self, node: &str, flags: &str) -> Command {
        let line = format!(
            "agent --url https://{} --ca-file ca.crt --state-dir agents/{node} --drop-in {} {flags}",
            self.address,
            self.pool.0.path(&drop_in(node)).display()
        );
        self.pool.reach_on(node, self.site.command(&line))
    }

    pub fn agent(&self, node: &str, flags: &str) -> Process {
        let log = std::fs::File::create(self.site.path(&format!("{node}.log"))).unwrap();
        let mut agent = self.agent_command(node, &format!("{flags} --interval 2s"));
        Process(agent.stderr(log).spawn().unwrap())
    }

    /// The nodes that advertise a guest under this attribute.
    pub fn shared(&self, attribute: &str) -> BTreeSet<String> {
        let query = format!("condor_status -constraint size({attribute})>0 -af Machine");
        self.pool.lines(&query).into_iter().collect()
    }

    /// How many of a group's jobs run on each node.
    pub fn places(&self, group: &str) -> BTreeMap<String, usize> {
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
    pub fn hold_slots(&self, group: &str, jobs: u32) {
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
    pub fn negotiate(&self) {
        let cycles =
            || self.pool.0.read("log/NegotiatorLog").matches("Finished Negotiation").count();
        let before = cycles();
        eventually("the negotiator has run", || cycles() >= before + 2);
    }

    /// Every job that has ended ran once, to its end, and none was ever put back.
    #[track_caller]
    pub fn assert_none_killed(&self, ended: usize) {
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

pub const HTTPS: &str = "tls: {cert_file: server.crt, key_file: server.key, client_ca_file: ca.crt}, \
    auth: {tokens: [{name: agents, token: {file: token}}], certificates: [{name: agent}]}";

pub fn issue_credentials(site: &Site) {
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for (name, signer) in [("ca", ""), ("server", signed), ("agent", signed)] {
        let key = format!("-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key");
        openssl(site, &format!("req -x509 {key} -subj /CN={name} -out {name}.crt {signer}"));
    }
    site.write("token", "the-agents-token-0123456789");
}

pub fn drop_in(node: &str) -> String {
    format!("{node}/config.d/95-fairsync-agent.conf")
}

/// Has `bes` and `juno` own five nodes each, and only `bes` queue jobs, with these lines in its
/// submit file. Calls `visit` with ever more generous rules, each once it has filled the pool, and
/// with the number of cores that it leaves to `bes`.
pub fn share_an_idle_owners_nodes(port: u16, job: &str, mut visit: impl FnMut(&Lab, &str, usize)) {
    let nodes: Vec<_> =
        (1..=5).flat_map(|n| [format!("bws{n}.lab"), format!("jn{n}.lab")]).collect();
    let nodes: Vec<_> = nodes.iter().map(String::as_str).collect();
    let lab = Lab::new(port, &[TWO_SLOTS, NEGOTIATOR], &nodes);
    let owners = "owners: {bes: {nodes: 'bws*'}, juno: {nodes: 'jn*'}}";
    lab.share(&format!("rate: 0, {owners}"));
    let _daemon = lab.daemon();
    let _agents: Vec<_> = nodes.iter().map(|node| lab.agent(node, TOKEN)).collect();
    lab.pool.submit("bes", 200, 600, job);
    for (keys, shared, running) in [
        ("rate: 0", 0, 10),
        ("rate: 0.2", 2, 12),
        ("dynamic: {min: 0, max: 1}, share_after: 0s", 5, 20),
    ] {
        lab.share(&format!("{keys}, {owners}"));
        eventually("the nodes follow", || lab.shared("FAIRSYNC_SHARED_GROUPS").len() == shared);
        eventually("the pool has filled", || lab.pool.running(["bes"]) == [running]);
        lab.negotiate();
        visit(&lab, keys, running);
    }
}
