//! Faults that a real Slurm does not show on demand, played by a stand-in for `scontrol`.

use serde_json::json;

use crate::support::*;

/// `update` is what the stand-in does for `scontrol update`; it keeps factors in files.
fn site(rule: &str, update: &str) -> Site {
    let site = Site::with(&policy(&[rule]), &lent([4, 3, 2, 1]));
    GROUPS.iter().for_each(|group| site.write(&format!("slurm/{group}"), "1"));
    site.script(
        "scontrol",
        &format!(
            r#"case "$*" in
              "show config") echo "ClusterName = lab" ;;
              *"show partition") [ ! -e blind ] || exit 1
                for p in slurm/*; do echo "PartitionName=${{p#*/}} PriorityJobFactor=$(cat $p) PriorityTier=1"; done ;;
              update*) store() {{ echo "${{3#*=}}" > "slurm/${{2#*=}}"; }}; {update} ;;
            esac"#
        ),
    );
    site
}

#[test]
fn a_write_that_does_not_read_back_has_failed_whatever_its_exit_code() {
    let applied = site(PRIORITIES, "exit 0")
        .on_ledger("apply --format json")
        .exits(1)
        .says("reads back as 1");
    assert_eq!(applied.column("outcome"), json!(["failed", "failed", "failed", "failed"]));
    let applied =
        site(PRIORITIES, r#"store "$@"; exit 1"#).on_ledger("apply --format json").exits(0);
    assert_eq!(applied.column("outcome"), json!(["applied", "applied", "applied", "applied"]));
}

#[test]
fn a_write_without_its_read_back_is_settled_by_the_next_apply() {
    let site =
        site(&format!("{PRIORITIES}, guards: {{max_step: 100}}"), r#"store "$@"; touch blind"#);
    site.on_ledger("apply").exits(1).says("sent, but not read back");
    std::fs::remove_file(site.path("blind")).unwrap();
    let again = site.on_ledger("apply --format json").exits(0);
    assert_eq!(
        again.column("last_applied"),
        json!([101, 101, 101, 101]),
        "the step of this hour is spent"
    );
    assert_eq!(again.column("action"), json!(["none", "none", "none", "none"]));
}

#[test]
fn two_names_for_one_controller_are_refused() {
    let site = site(PRIORITIES, r#"store "$@""#);
    let text = policy(&[PRIORITIES, PRIORITIES])
        .replace("rule2, obs: bfg", "rule2, obs: nemo")
        .replace("nemo: {}", "nemo: {kind: slurm}");
    site.write("policy/lab.yaml", text);
    site.on_ledger("apply").exits(1).says("both lead to `lab`");
    assert_eq!(site.read("slurm/atlher"), "1");
}

#[test]
fn explain_does_without_a_scheduler() {
    let site = site(PRIORITIES, "");
    site.write("blind", "");
    site.on_ledger("explain atlher").exits(0).says("explaining offline").says("is to be 26215");
}
