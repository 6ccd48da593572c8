//! What `fairshare` sets, and how it says so.

use fairsync_model::*;

use crate::campus::*;

fn site(kind: &str, rule: &str) -> Campus {
    let mut campus = Campus::new(&format!(
        "groups: {{sci: {{subgroups: {{hep: {{}}, astro: {{}}}}}}, med: {{}}}}
clusters: {{here: {{kind: {kind}}}, there: {{}}}}
rules: [{{name: r, target: here, consumed_on: [here, there], half_life: 14d, {rule}}}]"
    ));
    for (meta, cores) in [("hep there", 97), ("astro here", 3), ("med here", 50)] {
        campus.ran(meta, (20, 10), &[("Cores", cores)]);
    }
    campus
}

fn number(plan: &Plan, group: &str) -> f64 {
    let setting = plan.settings.iter().find(|setting| setting.group == group).unwrap();
    setting.desired.as_ref().unwrap().number().unwrap().to_f64()
}

/// All accounts have a share of 1.
fn observed(campus: &mut Campus, usage: &[(&str, i64)], waiting: &[&str]) {
    let values =
        ["sci", "hep", "astro", "med"].map(|name| (name.to_owned(), Value::whole(1))).into();
    let usage = usage.iter().map(|&(name, raw)| (name.to_owned(), Decimal::whole(raw))).collect();
    let settings =
        [("account.fairshare".to_owned(), Reading { values, usage, ..Reading::default() })].into();
    let demand = Some(
        waiting.iter().map(|&name| (name.to_owned(), Demand { running: 0, idle: 8 })).collect(),
    );
    let cluster = ClusterSnapshot { settings, demand, ..ClusterSnapshot::default() };
    campus.snapshot =
        Some(Snapshot { taken_at: campus.at, clusters: [("here".into(), cluster)].into() });
}

const FAIR_TREE: &str = "kind: fairshare, set: account.fairshare";

#[test]
fn an_account_that_is_ahead_elsewhere_and_has_not_run_here_gets_no_share() {
    let plan = site("slurm", FAIR_TREE).plan();
    assert_eq!(number(&plan, "hep"), 0.0);
    assert!(
        number(&plan, "med") / 50.0 > number(&plan, "sci") / 3.0,
        "share ÷ local usage orders them"
    );
    let reasons: Vec<_> = plan.settings.iter().map(|setting| &setting.reason).collect();
    assert_eq!(reasons[1], "due 50.0%, got 97.0% at half-life 14d; place 2 of 2");
    assert_eq!(reasons[3], "due 50.0%, got 33.3% at half-life 14d; place 1 of 2");
}

#[test]
fn it_gets_one_when_its_jobs_wait_and_overtake_nobodys() {
    for (waiting, has_share) in [(&["hep"][..], true), (&["hep", "astro"], false), (&[], false)] {
        let mut campus = site("slurm", FAIR_TREE);
        observed(&mut campus, &[], waiting);
        assert_eq!(number(&campus.plan(), "hep") > 0.0, has_share, "{waiting:?}");
    }
}

#[test]
fn slurms_own_count_is_what_a_share_must_outweigh() {
    let mut campus = site("slurm", FAIR_TREE);
    observed(&mut campus, &[("sci", 1), ("astro", 1), ("med", 9_000)], &[]);
    let plan = campus.plan();
    assert!(number(&plan, "med") / 9_000.0 > number(&plan, "sci"));
}

#[test]
fn nothing_is_written_while_the_order_stays() {
    for set in ["account.fairshare", "account.priority"] {
        let mut campus = site("slurm", &format!("kind: fairshare, set: {set}"));
        campus.apply();
        campus.ran("med here", (2, 1), &[("Cores", 40)]);
        assert_eq!(campus.apply().summary().update, 0, "{set}");
        campus.ran("med there", (2, 1), &[("Cores", 4_000)]);
        assert!(campus.apply().summary().update > 0, "{set}");
    }
}

#[test]
fn a_rank_and_a_softmax_put_the_branch_that_is_behind_first() {
    assert_eq!(
        site("slurm", "kind: fairshare, set: qos.priority").values(),
        "sci=1 hep=3334 astro=6667 med=10000"
    );
    let softmax = "kind: softmax, set: cloud.cores_softmax, order: fairshare, capacity: 100, headroom: 10, groups: [hep, med]";
    assert_eq!(site("csv2", softmax).values(), "hep=90 med=100");
}

#[test]
fn with_contributions_a_group_is_due_what_it_gave() {
    let mut campus = site(
        "slurm",
        "kind: fairshare, set: account.priority, contributed_on: there, groups: [sci, med]",
    );
    let plan = campus.ran("med there", (20, 10), &[("Cores", 3)]).plan();
    assert!(
        plan.settings[0].reason.starts_with("due 97.0%, got 65.4%"),
        "{}",
        plan.settings[0].reason
    );
    assert!(number(&plan, "sci") > number(&plan, "med"));
}

#[test]
fn the_explanation_says_what_is_owed_and_when_it_cannot_be_repaid() {
    let mut campus = site("slurm", FAIR_TREE);
    observed(&mut campus, &[], &["med"]);
    let plan = campus.plan();
    let said = |index: usize| plan.settings[index].explanation.join("\n");
    assert!(
        said(2).contains("it was due 50.0% and got 3.0%: it is owed 455.69 core-hours"),
        "{}",
        said(2)
    );
    assert!(said(2).contains("it has no job waiting on here, so no value here can get it its due"));
    assert!(said(3).contains("so there is no room here to repay it"), "{}", said(3));
    let figure = |figure| plan.settings[2].figures[&figure].to_string();
    assert_eq!([Figure::Due, Figure::Delivered].map(figure), ["0.25", "0.02"]);
}

#[test]
fn a_cap_is_not_left_idle_with_a_group_that_has_no_job() {
    for surplus in ["accept_surplus: false, ", ""] {
        let keys = format!(
            "kind: fairshare, set: group.quota, total: 1000, {surplus}groups: [astro, med]"
        );
        let mut campus = site("htcondor", &keys);
        campus.records.retain(|record| record.meta[GROUP_ID] == ["med"]);
        let mut quota = |waiting: &[&str]| {
            observed(&mut campus, &[], waiting);
            campus.plan().settings[0].wanted.unwrap().to_f64()
        };
        assert!(quota(&["med"]) < 10.0, "{surplus}");
        assert!(quota(&["med", "sci.astro"]) > 300.0, "{surplus}");
    }
}

#[test]
fn a_pledge_is_not_owed_for_the_time_before_the_records() {
    let mut campus = Campus::new(
        "groups: {a: {pledge: 20}, b: {share: 1}}\nclusters: {here: {kind: slurm}}
rules: [{name: r, kind: fairshare, target: here, set: account.priority, half_life: 14d}]",
    );
    campus.ran("a here", (240, 240), &[("Cores", 20)]).ran("b here", (240, 240), &[("Cores", 80)]);
    let setting = &campus.plan().settings[0];
    assert!(setting.reason.starts_with("due 20.0%, got 20.0%"), "{}", setting.reason);
    let standing = "0.769 × 20.0% / 20.0% + 0.231 × 20.0% / 20.0% = 100.0% of its due";
    for step in ["its standing goes by its 20.0% of a rate of 100.0", standing] {
        assert!(setting.explanation.concat().contains(step), "{:?}", setting.explanation);
    }
}
