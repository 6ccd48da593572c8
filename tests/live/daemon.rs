//! The daemon between a real git remote and a real Slurm.

use std::time::Instant;

use crate::lab::Lab;
use crate::remotes::{Remote, Transport};
use crate::support::daemon::*;
use crate::support::web::request;
use crate::support::*;

pub const FACTOR: &str = "partition.priority_job_factor";
pub const SLURM: &str =
    "clusters: {bfg: {allow: [partition.priority_job_factor], cluster_name: lab}}";

pub fn factors(values: [u32; 4]) -> String {
    policy(&[&fixed(FACTOR, values)])
}

#[track_caller]
pub fn shows(lab: &Lab, values: [u32; 4]) {
    eventually(&format!("scontrol shows {values:?}"), || lab.factors() == values);
}

fn whole_story(transport: Transport) {
    let (lab, site) = (Lab::take(), Site::new());
    let mut remote = Remote::start(&site, transport);
    // Polling would take an hour, so only the webhook can bring a commit.
    site.configure(
        &format!(
            "{}, branch: main, path: policies, poll: 1h, webhook_secret: {{file: secret}}",
            remote.keys()
        ),
        &format!("{HTTP}\n{SLURM}"),
    );
    site.write("secret", "hook");
    let hook = |daemon: &Daemon| {
        assert_eq!(
            request(&daemon.address(), "POST /webhook", &["X-Gitlab-Token: hook"], "{}").0,
            202
        )
    };
    site.push(&factors([40, 30, 20, 10]));
    let daemon = site.start();
    shows(&lab, [40, 30, 20, 10]);

    site.push(&factors([1, 2, 3, 4]));
    for (step, values) in [("push", [1, 2, 3, 4]), ("revert", [40, 30, 20, 10])] {
        if step == "revert" {
            site.git("revert --no-edit HEAD");
            site.git("push -q origin HEAD");
        }
        let called = Instant::now();
        hook(&daemon);
        shows(&lab, values);
        eprintln!(
            "measured: {transport:?} {step}, from webhook to scontrol: {:?}",
            called.elapsed()
        );
    }
    let good = site.git("rev-parse HEAD");
    site.has_applied(&good);
    let stays_good = |what: &str| {
        site.reports(what);
        site.operate("status")
            .says(&format!("the last good revision, {}, stays in force", &good[..8]));
        sh("scontrol update PartitionName=atlher PriorityJobFactor=999");
        shows(&lab, [40, 30, 20, 10]);
    };

    site.push(&factors([9; 4]).replace("values", "valeus"));
    hook(&daemon);
    stays_good("unknown key `valeus`");
    site.write("work/policies/lab.yaml", "version: 1\nsite: lab\nrules: 7\n");
    site.push_all("--amend");
    hook(&daemon);
    stays_good("history was rewritten");
    site.git("--git-dir ../remote.git update-ref -d refs/heads/main");
    hook(&daemon);
    stays_good("the remote has no branch main");
    remote.go_down();
    daemon.stop();
    let daemon = site.start();
    eventually("the restarted daemon has tried", || {
        site.read("log").contains("the policy cannot be fetched")
    });
    stays_good("the policy cannot be fetched");

    remote.come_up();
    site.push(&factors([5, 6, 7, 8]));
    hook(&daemon);
    shows(&lab, [5, 6, 7, 8]);
    assert!(!site.read("log").contains("t0ken-value"));
}

#[test]
fn the_whole_story_from_a_local_repository() {
    whole_story(Transport::Local);
}

#[test]
fn the_whole_story_over_https() {
    whole_story(Transport::Https);
}

#[test]
fn the_whole_story_over_ssh() {
    whole_story(Transport::Ssh);
}

#[test]
fn a_wrong_credential_certificate_or_host_key_is_refused() {
    let plan = |site: &Site, keys: &str| {
        site.configure(&format!("{keys}, path: policies"), SLURM);
        site.operate("plan --offline")
    };
    let site = Site::new();
    let mut https = Remote::start(&site, Transport::Https);
    site.push(&factors([1; 4]));
    plan(&site, &https.keys()).exits(0);
    plan(&site, &https.keys().replace("ca_file: tls.crt, ", "")).exits(1).says("set `ca_file`");

    // A command run by hand fetches no history, so only a large file of the tip is in its way.
    let (limited, mut random) = (https.keys() + ", max_fetch_mib: 1", fastrand::Rng::with_seed(1));
    site.write(
        "work/large",
        Vec::from_iter(std::iter::repeat_with(|| random.u8(..)).take(3 << 20)),
    );
    site.push_all("");
    plan(&site, &limited).exits(1).says("the fetch is larger than 1 MiB");
    site.write("work/large", "");
    site.push_all("");
    plan(&site, &limited).exits(0);

    site.write("token", "expired");
    plan(&site, &https.keys()).exits(1).says("the remote rejected the credentials");

    https.go_down();
    https.certify("elsewhere.invalid");
    https.come_up();
    plan(&site, &https.keys()).exits(1).says("hostname does not match");

    let ssh = Remote::start(&site, Transport::Ssh);
    sh(&format!("ssh-keygen -q -H -f {}", site.path("hosts").display()));
    let hashed = site.read("hosts");
    site.write("hosts", [b"# M\xfcller's server\n", hashed.as_bytes()].concat());
    plan(&site, &ssh.keys()).exits(0);
    site.write("hosts", hashed);
    plan(&site, &ssh.keys().replace("ssh_key: client", "ssh_key: stranger"))
        .exits(1)
        .says("the remote rejected the credentials");
    let key = |name| site.read(name).split(' ').nth(1).unwrap().to_owned();
    for hosts in
        [site.read("hosts").replace(&key("server.pub"), &key("stranger.pub")), String::new()]
    {
        site.write("hosts", hosts);
        plan(&site, &ssh.keys()).exits(1).says("add it to `known_hosts`");
    }
}

#[test]
fn drift_is_repaired_and_journalled_after_an_edit_a_reconfigure_and_a_restart() {
    let (lab, site) = (Lab::take(), Site::host(GIT, &format!("drift_interval: 2s\n{SLURM}")));
    let commit = site.push(&factors([40, 30, 20, 10]));
    let _daemon = site.start();
    site.has_applied(&commit);
    let repairs = || {
        site.history("--cause drift").iter().filter(|entry| entry["outcome"] == "applied").count()
    };
    for (change, total) in [
        ("scontrol update PartitionName=atljak PriorityJobFactor=7", 1),
        ("scontrol reconfigure", 5),
    ] {
        sh(change);
        let changed = Instant::now();
        eventually("the repair is journalled", || repairs() == total);
        eprintln!(
            "measured: `{change}` repaired after {:?}, with a drift_interval of 2s",
            changed.elapsed()
        );
        assert_eq!(lab.factors(), [40, 30, 20, 10]);
    }
    lab.control("stop_controller");
    site.reports("Unable to contact slurm controller");
    lab.control("start_controller");
    eventually("the repair is journalled", || repairs() == 9);
    site.operate("doctor").exits(0).says("can be read (4 objects) and written");
}

#[test]
fn a_controller_of_another_name_is_not_written_to() {
    let (lab, site) = (
        Lab::take(),
        Site::host("dir: policy", &SLURM.replace("cluster_name: lab", "cluster_name: production")),
    );
    site.write("policy/lab.yaml", factors([9; 4]));
    site.operate("apply").exits(1).says("the controller calls itself `lab`");
    assert_eq!(lab.factors(), [1; 4]);
}
