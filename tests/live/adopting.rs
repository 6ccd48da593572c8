//! `init` on real trees of three levels.

use serde_json::json;

use crate::own_slurm::OwnSlurm;
use crate::pool::Pool;
use crate::support::*;

const HOST: &str = "repo/host/fairsync.yaml";

#[test]
fn hundreds_of_accounts_give_an_empty_first_plan_and_parent_is_enforced() {
    let mut accounts = String::new();
    let mut add = |parent: &str, name: &str, share: &str| {
        accounts += &format!("Parent - '{parent}'\nAccount - '{name}':Fairshare={share}\n");
    };
    (0..4).for_each(|n| add("root", &format!("faculty{n}"), &format!("{}0", n + 1)));
    for n in 0..20 {
        add(&format!("faculty{}", n % 4), &format!("dept{n}"), if n == 7 { "parent" } else { "5" });
    }
    (0..300).for_each(|n| add(&format!("dept{}", n % 20), &format!("p{n}"), &(n % 7).to_string()));
    let lab = OwnSlurm::start(27_000, "PriorityWeightFairshare=1000\n", &accounts);

    lab.fairsync("init repo --from-slurm --set account.fairshare").exits(0);
    lab.fairsync("validate repo --strict").exits(0);
    let plan = format!("plan --config {HOST} --detailed-exitcode --format json");
    let first = lab.fairsync(&plan).exits(0);
    assert_eq!(first.column("action"), json!(vec!["none"; 4 + 324]));
    let (first, tree) = (first.json(), "/rules/0/parents");
    let parents = first.pointer(tree).unwrap();
    assert_eq!((&parents["p27"], &parents["dept7"]), (&json!("dept7"), &json!("faculty3")));
    assert_eq!(first["warnings"], json!([]));

    lab.sh("sacctmgr -i modify account where name=dept7 set fairshare=9");
    lab.0.write(HOST, lab.0.read(HOST).replace("mode: dry-run", "mode: apply"));
    lab.fairsync(&format!("apply --config {HOST}")).exits(0).says("1 changed");
    assert_eq!(lab.sh("sacctmgr -nP show assoc account=dept7 user= format=Fairshare"), "parent\n");

    let flat = "version: 1\nsite: lab\ngroups: {faculty0: {}, p1: {}}\nclusters: {lab: {kind: slurm}}\n\
        rules: [{name: flat, kind: fixed, target: lab, set: account.fairshare}]";
    lab.0.write("flat/lab.yaml", flat);
    lab.fairsync("plan --policy flat").exits(0).says("(p1 under dept1, faculty0 under root)");
}

#[test]
fn a_pools_tree_gives_an_empty_first_plan() {
    let names = "GROUP_NAMES = Sci, sci.phys, sci.phys.hep, sci.phys.astro, sci.chem, med\n";
    let config = |knobs: [(&str, f64); 6]| {
        let groups = ["sci", "sci.phys", "sci.phys.hep", "sci.phys.astro", "sci.chem", "med"];
        let line = |(group, (kind, value))| format!("GROUP_QUOTA_{kind}{group} = {value}\n");
        names.to_owned() + &groups.into_iter().zip(knobs).map(line).collect::<String>()
    };
    let cores = [12.0, 9.0, 6.0, 3.0, 3.0, 8.0].map(|value| ("", value));
    let fractions = [0.6, 0.75, 0.7, 0.3, 0.25, 0.3].map(|value| ("DYNAMIC_", value));
    let mixed = [cores[0], fractions[1], cores[2], cores[3], cores[4], fractions[5]];
    let pool = Pool::start(27_090, "");
    for (knobs, expected) in
        [(cores, "total: 20\n"), (fractions, "total: 0.9\n"), (mixed, "pledge: 12\n")]
    {
        pool.write("config.d/20-own", &config(knobs));
        pool.run("condor_reconfig -daemon negotiator");
        eventually("the negotiator has read it", || {
            let dump = pool.attempt("condor_config_val -negotiator -dump GROUP_QUOTA_").stdout;
            config(knobs)
                .lines()
                .skip(1)
                .all(|line| dump.to_lowercase().contains(&line.to_lowercase()))
        });
        let site = Site::new();
        let run = |line: &str| Ran::from(pool.reach(site.command(line)).output().unwrap());
        run("init repo --from-htcondor --site lab").exits(0);
        run("validate repo --strict").exits(0);
        let policy = site.read("repo/lab.yaml");
        assert!(
            policy.contains(expected) && policy.contains("\n          sci.phys.hep:\n"),
            "{policy}"
        );
        assert!(
            site.read(HOST).contains(pool.0.path("config.d/90-fairsync.conf").to_str().unwrap())
        );
        let plan = run(&format!("plan --config {HOST} --detailed-exitcode --format json")).exits(0);
        assert_eq!(plan.column("action"), json!(vec!["none"; 6]));
    }
}
