//! Sharing nodes on a real pool.

use std::collections::BTreeMap;

use crate::shared_pool::*;
use crate::support::*;
use crate::tools::openssl;

const PARTITIONABLE: &str =
    "NUM_CPUS = 2\nSLOT_TYPE_1 = 100%\nSLOT_TYPE_1_PARTITIONABLE = true\nNUM_SLOTS_TYPE_1 = 1\n";
const IHEP: &str = "--owning-attribute IHEP_OWNING_GROUPS --shared-attribute IHEP_SHARED_GROUPS";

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
fn a_job_with_no_group_runs_only_where_its_owner_admits_it() {
    let nodes = ["bws1.lab", "jn1.lab"];
    let lab = Lab::new(29800, &[TWO_SLOTS, NEGOTIATOR], &nodes);
    lab.share(
        "rate: 0, owners: {bes: {nodes: 'bws*', admit_ungrouped: true}, juno: {nodes: 'jn*'}}",
    );
    let _daemon = lab.daemon();
    let _agents = nodes.map(|node| lab.agent(node, TOKEN));
    lab.hold_slots("dyw", 1);
    lab.pool.submit("none", 1, 600, "accounting_group =\naccounting_group_user =");
    eventually("the probe runs", || lab.pool.running(["undefined"]) == [1]);
    lab.pool.submit("none", 3, 600, "accounting_group =\naccounting_group_user = probe");
    eventually("a user's name is no group", || lab.places("undefined") == full(["bws1.lab"]));
    lab.negotiate();
    assert_eq!((lab.places("undefined"), lab.places("dyw")), (full(["bws1.lab"]), [].into()));
    assert!(lab.shared("FAIRSYNC_SHARED_GROUPS").is_empty());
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
    use super::*;

    #[test]
    fn partitionable_nodes_come_back_with_no_job_killed() {
        nodes_come_back_with_no_job_killed(29730, &[PARTITIONABLE, NEGOTIATOR]);
    }

    #[test]
    fn a_busy_owner_fills_as_many_of_an_idle_owners_nodes_as_are_shared() {
        share_an_idle_owners_nodes(29740, "", |lab, keys, cores| {
            assert_eq!(lab.pool.running(["bes"]), [cores], "{keys}");
        });
    }
}
