//! A new user's slips are answered with the way out.

use crate::support::daemon::*;
use crate::support::*;

#[test]
fn a_value_of_the_wrong_shape_is_shown_the_right_one() {
    let site = Site::on_files("dir: policy", "");
    let (host, policy) = (site.read("host.yaml"), policy(&[PRIORITIES]));
    for (old, new, hint) in [
        ("'{object}'", "{object}", "put text that starts with `{` in quotes"),
        ("[queue.weight]", "queue.weight", "write `[A, B]`"),
        ("{dir: policy}", "policy", "as in `{dir: …}`"),
        ("drift_interval", "poll", "put it under `policy`"),
    ] {
        site.write("host.yaml", host.replace(old, new));
        site.operate("validate").exits(1).says(hint);
    }
    for (old, new, hint) in [
        ("p_min: 1", "p_min: 1, min_change: 5", "put it under `guards`"),
        ("{nemo: {}, bfg: {kind: slurm}}", "[nemo, bfg]", "write `NAME: …` for each"),
        ("p_min: 1", "p_min: '1'", "take the quotes off"),
        ("version: 1", "version: '1'", "takes a whole number, not the text \"1\""),
        ("version: 1", "version: '1'", "take the quotes off"),
        ("p_min: 1", "p_min: 1, accept_surplus: 'true'", "or false, not the text \"true\""),
        ("version: 1", "version:\u{a0}1", "no-break spaces"),
    ] {
        site.write("policy/lab.yaml", policy.replace(old, new));
        site.run("validate policy").exits(1).says(hint);
    }
}

#[test]
fn a_policy_files_ending_may_have_any_case() {
    for name in ["lab.YAML", "lab.Yml"] {
        let site = Site::with(&policy(&[PRIORITIES]), &lent([1; 4]));
        std::fs::rename(site.path("policy/lab.yaml"), site.path("policy").join(name)).unwrap();
        let plan = site.on_ledger("plan --offline --format json").exits(0);
        assert_eq!(plan.json()["site"], "lab");
    }
}

#[test]
fn a_file_of_the_other_kind_is_recognised() {
    let site = Site::on_files("dir: policy", "");
    site.write("policy/lab.yaml", weights([1; 4]));
    site.run("validate").exits(1).says("host.yaml is a host config");
    site.run("validate --config policy/lab.yaml").exits(1).says("is a policy, so leave out");
}

#[test]
fn a_repository_that_is_not_the_one_meant_says_what_it_is() {
    let site = Site::on_files("git: queues", "");
    site.operate("plan").exits(1).says("this is not a git repository");
    site.configure("git: remote.git, branch: master", "");
    site.git("status");
    site.operate("plan").exits(1).says("no branch master; it has no commit at all");
    site.push(&weights([1; 4]));
    site.operate("plan").exits(1).says("no branch master; its branches are main");
}

#[test]
fn a_dry_run_of_apply_points_to_plan() {
    let site = Site::on_files("dir: policy", "");
    site.write("policy/lab.yaml", weights([2; 4]));
    site.operate("apply --dry-run").exits(1).says("`fairsync plan` shows");
    assert_eq!(site.weights(), [1; 4]);
}

#[test]
fn a_missing_policy_or_ledger_names_the_host_config_too() {
    let site = Site::new();
    site.write("policy/lab.yaml", file_policy(&[FROM_USAGE]));
    for line in [
        "plan",
        "plan --base x",
        "apply",
        "usage",
        "explain a",
        "backtest",
        "snapshot",
        "apel",
        "report",
    ] {
        site.run(line).exits(1).says("give --config or --policy");
    }
    for line in ["import records", "export", "backup copy", "status", "history", "resume"] {
        site.run(line).exits(1).says("give --config or --ledger");
    }
    let refuses = |line: &str| {
        let ran = site.run(&format!("{line} --policy policy"));
        ran.exits(1).says("give --config, --ledger or --records");
    };
    ["plan", "apply", "usage", "explain atlher", "backtest", "report"]
        .into_iter()
        .for_each(refuses);
    site.write("policy/lab.yaml", apel::POLICY);
    refuses("apel --dry-run");
}

#[test]
fn a_reversed_range_does_not_pass_for_an_empty_one() {
    let site = Site::collector("ledger.db", "kind: slurm, site_id: bfg");
    site.stand_in_for_sacct("true");
    site.operate("collect slurm --from 2h --to 1h").exits(0);
    for command in ["collect slurm", "collect throttling", "export"] {
        site.operate(&format!("{command} --from 1h --to 2h")).exits(1).says("--from is after --to");
    }
    site.operate("history --since 1h --until 2h").exits(1).says("--since is after --until");
}
