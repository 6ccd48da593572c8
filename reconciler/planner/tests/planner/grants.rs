//! Balances, each worked out by hand, and what a spent grant sets.

use fairsync_model::*;

use crate::campus::{Campus, day, values};
use crate::world::parse;

macro_rules! centre {
    ($name:literal) => {{
        let policy = parse(include_str!(concat!("../../../../examples/centres/", $name, ".yaml")));
        Campus { policy, ..site("a: {}", "") }
    }};
}

fn text(groups: &str, keys: &str) -> String {
    format!(
        "groups: {{{groups}}}\nclusters: {{hpc: {{kind: slurm}}, far: {{}}, pool: {{kind: htcondor}}}}\nrules: [{{name: bank, kind: grants, {keys}}}]"
    )
}

fn site(groups: &str, keys: &str) -> Campus {
    Campus::new(&text(groups, &format!("target: hpc{keys}")))
}

const QUARTERLY: &str = "{hours: 2000, period: quarter, from: 2027-01-01, until: 2028-01-01}";

impl Campus {
    /// `meta` uses these core-hours within the first hour of a day.
    fn spends(&mut self, meta: &str, date: &str, hours: i64) -> &mut Self {
        self.at = day(date) + Span::HOUR.delta();
        self.ran(meta, (1, 1), &[("Cores", hours)])
    }

    fn on(&mut self, date: &str) -> &mut Self {
        self.at = day(date);
        self
    }

    fn amounts(&self) -> Amounts {
        self.plan().balances.remove(0).amounts.unwrap()
    }

    /// Granted, used and left.
    fn balance(&self) -> [i128; 3] {
        let Amounts { granted, used, left, .. } = self.amounts();
        [granted, used, left]
            .map(|hours| Some(hours.rounded()).filter(|_| hours.is_whole()).unwrap())
    }

    fn observing(&mut self, cluster: &str, found: &[(&str, &str)]) -> &mut Self {
        let mut seen = ClusterSnapshot::default();
        for (group, (setting, value)) in
            self.policy.groups.iter().flat_map(|group| found.iter().map(move |one| (group, one)))
        {
            seen.set(
                setting,
                if cluster == "pool" { &group.path } else { &group.name },
                Value::parse(value),
            );
        }
        self.snapshot =
            Some(Snapshot { taken_at: self.at, clusters: [(cluster.to_owned(), seen)].into() });
        self
    }
}

#[test]
fn what_a_quarter_leaves_is_lost() {
    let mut site = centre!("quarterly");
    site.spends("climate hpc", "2027-02-01", 2_000).spends("climate hpc", "2027-04-10", 500);
    assert_eq!(site.on("2027-03-31").balance(), [9_000, 2_000, 7_000]);
    assert_eq!(site.on("2027-04-20").balance(), [9_000, 500, 8_500]);
    assert_eq!(site.values(), "");
    assert_eq!(site.on("2028-01-01").values(), "climate=0");
}

#[test]
fn a_month_is_carried_and_one_borrowed_and_then_come_the_low_qos_and_the_stop() {
    let mut site = centre!("monthly");
    site.spends("climate hpc", "2027-01-10", 400).spends("climate hpc", "2027-02-10", 2_100);
    // 600 of January, all of February, and 500 of March.
    assert_eq!(
        (site.balance(), site.amounts().borrowable),
        ([2_000, 2_500, 0], Decimal::whole(500))
    );
    assert_eq!(site.values(), "");
    assert_eq!(
        site.spends("climate hpc", "2027-02-22", 600).values(),
        "climate=low with default low"
    );
    assert_eq!(site.on("2027-03-01").values(), "", "April may be borrowed");
    assert_eq!(
        site.spends("climate hpc", "2027-03-05", 20_900).values(),
        "climate=0 climate=low with default low"
    );
}

#[test]
fn a_project_behind_its_declared_pace_is_cut_and_its_gpus_count_apart() {
    let mut site = centre!("paced");
    site.spends("climate hpc", "2027-02-01", 4_000).spends("climate hpc", "2027-05-01", 25_000);
    // 6,000 short of 10% in April, and not behind in July.
    assert_eq!(site.on("2027-07-02").balance(), [94_000, 29_000, 65_000]);
    // 55% must be used or cut by October.
    assert_eq!(site.on("2027-10-01").balance(), [74_000, 29_000, 45_000]);
    let plan = site.ran("climate gpus", (100, 100), &[("GPUs", 20)]).plan();
    assert_eq!(
        (values(&plan), &*plan.settings[0].cluster),
        ("climate=overrun with default overrun".into(), "gpus")
    );
}

#[test]
fn what_is_short_of_two_fifths_at_six_months_is_cut() {
    let mut site = centre!("halfway");
    assert_eq!(
        site.spends("climate hpc", "2027-03-01", 12_000).on("2027-06-30").balance(),
        [50_000, 12_000, 38_000]
    );
    assert_eq!(site.on("2027-07-01").balance(), [42_000, 12_000, 30_000]);
}

#[test]
fn a_balance_ages_to_an_even_pace() {
    let mut site = centre!("ageing");
    assert_eq!(
        site.spends("climate hpc", "2027-01-20", 2_000).on("2027-04-01").balance(),
        [29_000, 2_000, 27_000]
    );
    assert_eq!(
        site.spends("climate hpc", "2027-05-01", 20_000).on("2027-07-01").balance(),
        [29_000, 22_000, 7_000]
    );
}

#[test]
fn a_target_is_charged_by_the_largest_bundle() {
    let mut site = centre!("targets");
    site.ran("climate hpc", (1, 1), &[("GPUs", 1), ("Cores", 16), ("Memory", 65_536)]);
    assert!((site.hours("climate") - 2.0).abs() < 0.01 && site.plan().balances.is_empty());
}

#[test]
fn usage_on_any_cluster_draws_on_the_grant_that_ends_first() {
    let short = "{hours: 300, from: 2027-02-01, until: 2027-03-01}";
    let mut site =
        site(&format!("a: {{grants: [{QUARTERLY}, {short}]}}"), ", spent_on: [hpc, far]");
    site.spends("a hpc", "2027-01-10", 100).spends("a far", "2027-02-10", 400);
    assert_eq!(site.balance(), [2_300, 500, 1_800]);
    assert_eq!(site.on("2027-03-01").balance(), [2_000, 200, 1_800]);
}

#[test]
fn debt_is_repaid_only_if_the_rule_says_so() {
    for (keys, next) in [("", [2_000, 0, 2_000]), (", debt: repay", [2_000, 500, 1_500])] {
        let mut site = site(&format!("a: {{grants: [{QUARTERLY}]}}"), keys);
        assert_eq!(
            site.spends("a hpc", "2026-12-01", 70).spends("a hpc", "2027-02-01", 2_500).balance(),
            [2_000, 2_500, 0]
        );
        assert_eq!(site.on("2027-04-01").balance(), next);
    }
}

#[test]
fn a_transfer_is_a_withdrawal_and_a_grant() {
    let mut site = site(
        &format!("a: {{grants: [{QUARTERLY}, {{hours: -500, from: 2027-02-01, reason: to b}}]}}"),
        "",
    );
    assert_eq!(site.spends("a hpc", "2027-01-10", 100).balance(), [2_000, 100, 1_900]);
    assert_eq!(site.on("2027-02-01").balance(), [1_500, 100, 1_400]);
    assert_eq!(site.on("2027-04-01").balance(), [2_000, 0, 2_000]);
}

#[test]
fn it_runs_out_at_the_average_pace_unless_it_lasts() {
    for (hours, end) in [(500, Some(day("2027-02-10"))), (200, None), (2_000, None)] {
        let mut site = site(&format!("a: {{grants: [{QUARTERLY}]}}"), "");
        assert_eq!(
            site.spends("a hpc", "2027-01-05", hours).on("2027-01-11").amounts().runs_out,
            end
        );
    }
}

#[test]
fn a_late_record_and_a_mended_price_correct_a_balance() {
    let priced = |price| {
        text(&format!("a: {{grants: [{QUARTERLY}]}}"), "target: hpc")
            .replace("slurm", &format!("slurm, prices: {{Cores: {price}}}"))
    };
    let mut site = Campus::new(&priced("1"));
    site.spends("a hpc", "2027-02-01", 600).apply();
    assert_eq!(
        site.spends("a hpc", "2027-01-02", 300).on("2027-03-01").balance(),
        [2_000, 900, 1_100]
    );
    assert_eq!(site.edit(&priced("{2027-01-01: 1, 2027-01-15: 2}")).balance(), [2_000, 1_500, 500]);
}

#[test]
fn a_parents_grant_blocks_its_subgroups_and_a_refund_puts_back_what_was_there() {
    let groups = |more: &str| {
        format!("a: {{grants: [{QUARTERLY}{more}], subgroups: {{b: {{}}}}}}, free: {{}}")
    };
    let mut site = site(&groups(""), "");
    site.observing("hpc", &[("account.max_cores", "64")])
        .spends("b hpc", "2027-02-01", 2_000)
        .spends("free hpc", "2027-02-01", 9_999);
    assert_eq!(values(&site.apply()), "b=0 a=0");
    assert!(!site.plan().summary().has_changes());
    let plan = site.edit(&text(&groups(", {hours: 5, from: 2027-02-01}"), "target: hpc")).apply();
    assert_eq!(values(&plan), "a=64 b=64");
    assert!(plan.settings[1].reason.starts_with("the grants of a have hours again"));
    assert!(site.state.owned.is_empty());
}

#[test]
fn on_htcondor_it_wins_over_another_rule_and_takes_the_surplus_too() {
    let rules = "target: pool}, {name: q, kind: fixed, target: pool, set: group.quota, total: 100";
    let mut site = Campus::new(&text(&format!("a: {{grants: [{QUARTERLY}]}}, b: {{}}"), rules));
    site.observing("pool", &[("group.quota", "50"), ("group.accept_surplus", "1")]);
    assert_eq!(values(&site.spends("a pool", "2027-02-01", 2_000).apply()), "a=0 b=100 a=0");
    assert_eq!(values(&site.on("2027-04-01").apply()), "a=50 b=50 a=1");
}

#[test]
fn running_jobs_are_held_up_to_their_time_limits() {
    for (keys, held, blocked) in [("", 0, ""), (", hold_running: 12h", 1_900, "a=0")] {
        let mut site = site(&format!("a: {{grants: [{QUARTERLY}]}}"), keys);
        site.ran("a hpc time_limit=36000", (2, 99), &[("Cores", 100)]).ran(
            "a hpc",
            (1, 99),
            &[("Cores", 100)],
        );
        assert_eq!(
            (site.amounts().held, site.values()),
            (Decimal::whole(held), blocked.to_owned())
        );
    }
}

#[test]
fn with_holds_the_last_twentieth_is_spent_on_as_many_cores_as_it_can_hold() {
    for (found, used, wanted) in [
        ("unlimited", 1_900, ""),
        ("unlimited", 1_910, "a=7"),
        ("4", 1_910, "a=4"),
        ("4", 1_990, "a=1"),
    ] {
        let mut site = site(&format!("a: {{grants: [{QUARTERLY}]}}"), ", hold_running: 12h");
        site.observing("hpc", &[("account.max_cores", found)]).spends("a hpc", "2027-02-01", used);
        assert_eq!(values(&site.apply()), wanted);
        if found == "4" {
            assert_eq!(values(&site.on("2027-04-01").apply()), "a=4");
        }
    }
}

#[test]
fn a_withdrawal_of_more_than_is_left_is_named() {
    let mut site =
        site(&format!("a: {{grants: [{QUARTERLY}, {{hours: -300, from: 2027-03-01}}]}}"), "");
    let plan = site.spends("a hpc", "2027-02-01", 1_800).on("2027-03-02").plan();
    assert!(
        plan.warnings.iter().any(|one| one.contains("takes 100 core-hours more than a had left")),
        "{:?}",
        plan.warnings
    );
}

#[test]
fn in_doubt_a_block_stays_and_none_is_added_but_for_what_is_known() {
    let groups =
        |more: &str| format!("a: {{grants: [{QUARTERLY}{more}]}}, b: {{grants: [{QUARTERLY}]}}");
    let stale = ", guards: {stale_after: 1d}";
    let mut site = site(&groups(""), stale);
    site.observing("hpc", &[("account.max_cores", "unlimited")])
        .spends("a hpc", "2027-02-01", 2_000)
        .on("2027-03-01");
    assert_eq!(values(&site.apply()), "a=0");
    let plan = site
        .edit(&text(&groups(", {hours: 5, from: 2027-02-01}"), &format!("target: hpc{stale}")))
        .plan();
    assert!(values(&plan) == "a=0" && plan.rules[0].held.is_some());
}

#[test]
fn a_notice_keeps_its_id_until_the_next_threshold_or_period() {
    let mut site = site(&format!("a: {{grants: [{QUARTERLY}]}}"), "");
    let ids = |site: &Campus| {
        Vec::from_iter(site.plan().balances.remove(0).notices.into_iter().map(|one| one.id))
    };
    assert!(ids(site.spends("a hpc", "2027-01-02", 1_599)).is_empty());
    let first = ids(site.spends("a hpc", "2027-01-03", 1));
    assert_eq!((first.len(), &first), (1, &ids(site.spends("a hpc", "2027-01-04", 100))));
    assert_ne!(first, ids(site.spends("a hpc", "2027-01-05", 300)));
    assert_ne!(first, ids(site.spends("a hpc", "2027-04-05", 1_600)));
    assert!(
        site.on("2027-12-18").plan().balances[0].notices[0]
            .text
            .starts_with("a has a grant that ends at 2028-01-01")
    );
}

#[test]
fn a_budget_that_allows_no_core_of_an_unspent_grant_points_to_grants() {
    let rule = "{name: b, kind: budget, target: c, set: account.max_cores, spent_on: c, core_hours: 2000, period: quarter, start: 2027-01-01, max_cores: 99}";
    let mut site = Campus::new(&format!(
        "groups: {{a: {{}}}}\nclusters: {{c: {{kind: slurm}}}}\nrules: [{rule}]"
    ));
    let points = |site: &Campus| {
        site.plan().warnings.iter().any(|one| one.contains("use the kind `grants`"))
    };
    assert!(points(site.on("2026-12-01")) && points(site.on("2027-01-01")));
    assert!(!points(site.on("2027-03-01")) && !points(site.spends("a c", "2027-03-01", 2_000)));
}
