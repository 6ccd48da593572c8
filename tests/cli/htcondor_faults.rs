//! What is refused before it reaches HTCondor, and faults that a real pool does not show on demand.

use crate::support::daemon::fixed;
use crate::support::*;

const HOST: &str = "clusters: {bfg: {allow: [group.quota], drop_in: fairsync.conf, timeout: 2s}}";

fn quotas(rule: &str) -> String {
    policy(&[rule]).replace("kind: slurm", "kind: htcondor")
}

/// The negotiator's config is the file `running`. `reconfig` is what `condor_reconfig` does.
fn site(reconfig: &str) -> Site {
    let site = Site::host("dir: policy", HOST);
    site.write("policy/lab.yaml", quotas(&fixed("group.quota", [1, 2, 3, 4])));
    site.write("running", "");
    site.script("condor_status", "");
    site.script("condor_reconfig", reconfig);
    site.script(
        "condor_config_val",
        r##"case "$1 $CONDOR_CONFIG" in
          -negotiator*) file=running; [ -e running ] || exit 1 ;;
          *.fairsync-*) file=$CONDOR_CONFIG; [ ! -e picky ] || exit 1 ;;
          *) file=fairsync.conf ;;
        esac
        echo "# Parameters with names that match"
        [ ! -e $file ] || sed "/^#/d; s|\$(GROUP_NAMES)||; s|\$|\n # at: $PWD/fairsync.conf, line 1|" $file
        [ -e dying -a $file = running ] || echo "UID_DOMAIN = lab""##,
    );
    site
}

#[test]
fn a_write_that_the_negotiator_does_not_outlive_or_take_up_is_rolled_back() {
    for (reconfig, complaint) in [
        ("rm -f running", "the negotiator does not answer"),
        ("cp fairsync.conf running; touch dying", "was cut off"),
        ("true", "does not take up GROUP_QUOTA_atlpr"),
        ("echo denied; exit 1", "denied"),
    ] {
        let site = site("cp fairsync.conf running");
        site.operate("apply").exits(0);
        let before = site.read("fairsync.conf");
        site.script("condor_reconfig", reconfig);
        site.write("policy/lab.yaml", quotas(&fixed("group.quota", [1, 2, 3, 9])));
        site.operate("apply").exits(1).says(complaint).says("The drop-in was rolled back");
        assert_eq!(site.read("fairsync.conf"), before);
    }
}

#[test]
fn a_first_write_that_fails_leaves_no_file() {
    let site = site("exit 1");
    site.operate("apply").exits(1).says("rolled back");
    site.write("picky", "");
    site.operate("apply").exits(1).says("HTCondor refuses the new file");
    let names = std::fs::read_dir(site.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().contains("fairsync")).count(), 0);
}

#[test]
fn names_that_would_kill_a_daemon_do_not_validate() {
    for (object, complaint) in [
        ("my-group", "cannot name an object"),
        ("a@b", "cannot name an object"),
        ("a..b", "between a group and its subgroup"),
        ("dynamic_x", "means something else"),
        ("round_robin_rate", "means something else"),
        ("ATLJAK", "atljak"),
    ] {
        let site = Site::new();
        let rule = format!("{}, objects: {{atlher: '{object}'}}", fixed("group.quota", [1; 4]));
        site.write("policy/lab.yaml", quotas(&rule));
        site.run("validate policy").exits(1).says(complaint);
    }
}

#[test]
fn a_host_config_is_checked_for_its_kind_of_cluster() {
    let validate = |cluster: &str| {
        Site::host("dir: policy", &format!("clusters: {{pool: {{{cluster}}}}}")).operate("validate")
    };
    validate("allow: [node.shared_groups]").exits(0);
    validate("kind: htcondor, allow: [], node_attributes: {owning: IHEP_OWNING_GROUPS}").exits(0);
    for (cluster, complaint) in [
        ("allow: [group.quota]", "quotas need `drop_in`"),
        ("allow: [qos.priority], drop_in: f", "this htcondor cluster has no setting"),
        ("allow: [], drop_in: f, slurm_conf: g", "no meaning on a htcondor cluster"),
        ("allow: [], node_attributes: {shared: '-pool'}", "cannot name an attribute"),
    ] {
        validate(cluster).exits(1).says(complaint);
    }
}
