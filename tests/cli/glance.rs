//! Plans, previews and reports of 4 faculties and 60 projects: the answer comes first, and the rest is counted.

use serde_json::json;

use crate::support::{Ran, Site};

const SHARES: &str = "kind: fixed, set: account.fairshare";
const SPLIT: &str = "kind: fixed, set: account.fairshare, total: 10000";

/// Each faculty has 15 projects with a share of 10, named like `sci3`.
fn campus(rule: &str) -> String {
    let faculty = |(name, share): (&str, u32)| {
        let projects = Vec::from_iter((0..15).map(|n| format!("{name}{n}: {{share: 10}}")));
        format!("{name}: {{share: {share}, subgroups: {{{}}}}}", projects.join(", "))
    };
    policy(&[("sci", 45), ("med", 30), ("eng", 20), ("art", 10)].map(faculty).join(", "), rule)
}

fn policy(groups: &str, rule: &str) -> String {
    format!(
        "version: 1\nsite: uni\ngroups: {{{groups}}}\nclusters: {{hpc: {{kind: slurm}}}}\nrules: [{{name: r, target: hpc, {rule}}}]\n"
    )
}

/// With the policy in `base`, and after the edit in `policy`.
fn edited(policy: &str, old: &str, new: &str) -> Site {
    assert!(policy.contains(old));
    let site = Site::new();
    site.write("base/uni.yaml", policy);
    site.write("policy/uni.yaml", policy.replacen(old, new, 1));
    site
}

fn preview(site: &Site, flags: &str) -> Ran {
    site.run(&format!("plan --policy policy --base base --offline --at 2027-01-15 {flags}"))
        .exits(0)
}

fn first_point(policy: &str, old: &str, new: &str) -> String {
    let text = preview(&edited(policy, old, new), "").stdout;
    text.lines().nth(2).unwrap().trim_start_matches("  - ").to_owned()
}

#[test]
fn a_preview_leads_with_entitlement_by_the_tree() {
    for rule in
        [SHARES, SPLIT, "kind: accounts", "kind: fairshare, half_life: 7d, set: account.fairshare"]
    {
        assert_eq!(
            first_point(&campus(rule), "share: 45", "share: 60"),
            "Entitlement: sci 42.9% → 50.0%; the other 3 groups and their 45 subgroups each lose 12.5% of theirs."
        );
    }
    let point = |old, new| first_point(&campus(SHARES), old, new);
    assert_eq!(
        point("sci3: {share: 10}", "sci3: {share: 25}"),
        "Entitlement: sci3 2.9% → 6.5%; the other 14 groups in sci each lose 9.1% of theirs."
    );
    assert_eq!(
        point("sci3: {share: 10}, ", ""),
        "Entitlement: sci3 (removed) 2.9% → 0.0%; the other 14 groups in sci each gain 7.1% of theirs."
    );
    assert_eq!(
        point("groups: {", "groups: {law: {share: 35}, "),
        "Entitlement: law (new) 0.0% → 25.0%; the other 4 groups and their 60 subgroups each lose 25.0% of theirs."
    );
}

#[test]
fn a_flat_policy_gets_the_same_percentages() {
    let numbers = "{a: 45, b: 30, c: 20, d: 10}";
    for rule in [format!("{SPLIT}, shares: {numbers}"), format!("{SHARES}, values: {numbers}")] {
        assert_eq!(
            first_point(&policy("a: {}, b: {}, c: {}, d: {}", &rule), "45", "60"),
            "Entitlement: a 42.9% → 50.0%; the other 3 groups each lose 12.5% of theirs."
        );
    }
}

#[test]
fn a_later_share_is_previewed_for_its_date_and_a_pledge_comes_first() {
    let site = edited(&campus(SHARES), "share: 45", "share: {2026-01-01: 45, 2027-04-01: 60}");
    preview(&site, "")
        .says("moves no setting yet")
        .says("Entitlement from 2027-04-01: sci 42.9% → 50.0%;");
    let pledged =
        policy("a: {pledge: 1000}, b: {pledge: 2000}, c: {share: 3}, d: {share: 1}", SPLIT);
    assert_eq!(
        first_point(&pledged, "pledge: 1000", "pledge: 2400"),
        "Entitlement: a 10.0% → 24.0%; c, d each lose 20.0% of theirs."
    );
    let scaled = policy("a: {share: 1}, b: {share: 3}", SHARES);
    let site = edited(&scaled, "1}, b: {share: 3", "10}, b: {share: 30");
    assert_eq!(preview(&site, "--format json").json()["entitlements"], json!([]));
}

#[test]
fn small_moves_are_folded_and_nothing_is_lost() {
    let site = edited(&campus(SPLIT), "sci3: {share: 10}", "sci3: {share: 20}");
    let text = preview(&site, "").says("And 14 more moves of at most 18 (--all lists them)").stdout;
    assert!(text.lines().count() < 30 && !text.contains("Gains"), "{text}");
    let rows = |text: &str| text.lines().filter(|line| line.contains("10 of 160 shares")).count();
    assert_eq!((rows(&text), rows(&preview(&site, "--all").stdout)), (0, 14));
    let comment = preview(&site, "--format markdown").stdout;
    let (open, folded) = comment.split_once("<details><summary>And 14 more moves").unwrap();
    assert_eq!((rows(open), rows(folded)), (0, 14));
    let shift = &preview(&site, "--format json").json()["entitlements"][0];
    assert_eq!((&shift["rules"], shift["groups"].as_array().unwrap().len()), (&json!(["r"]), 64));
}

#[test]
fn a_plan_prints_what_changes_and_counts_the_rest() {
    let site = edited(&campus(SHARES), "sci3: {share: 10}", "sci3: {share: 20}");
    let plan = |flags: &str| site.run(&format!("plan --at 2027-01-15 {flags}"));
    let wanted = plan("--policy base --offline --format json").json()["settings"].take();
    let value = |one: &serde_json::Value| {
        (one["object"].as_str().unwrap().to_owned(), one["desired"].clone())
    };
    let values = serde_json::Map::from_iter(wanted.as_array().unwrap().iter().map(value));
    let observed = |cluster| {
        let seen = json!({"taken_at": "2027-01-15T00:00:00Z", "clusters": {"hpc": cluster}});
        let file = json!({"format": 1, "site": "uni", "snapshot": seen});
        site.write("seen.json", file.to_string());
    };
    observed(json!({"settings": {"account.fairshare": {"values": values}}}));
    let lines = |flags: &str| {
        let text = plan(&format!("--snapshot seen.json {flags}")).stdout;
        Vec::from_iter(
            text.lines().skip(2).map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")),
        )
    };
    assert_eq!(lines("--policy base"), ["No changes: 0 held, 64 unchanged."]);
    assert_eq!(lines("--policy base --all").len(), 64 + 3);
    assert_eq!(
        lines("--policy policy")[1..4],
        [
            "sci 45 its share in the tree",
            "~ sci3 10 → 20 its share in the tree",
            "and 62 unchanged (--all lists them)"
        ]
    );
    observed(json!({"error": "no answer"}));
    assert_eq!(lines("--policy base")[5], "and 60 more failing (--all lists them)");
}

/// A job of every project on each of some days. Project n uses n + 1 cores.
fn jobs() -> String {
    let mut text = "group_id,site_id,cores,start_time,stop_time\n".to_owned();
    for (faculty, n) in
        ["sci", "med", "eng", "art"].iter().flat_map(|name| (0..15).map(move |n| (name, n)))
    {
        text += &format!("{faculty}{n},hpc,{},2026-01-01,2026-01-09\n", n + 1);
    }
    text
}

fn backtest(site: &Site, records: &str) -> String {
    site.write("jobs.csv", records);
    let line = "backtest --policy policy --base base --records jobs.csv --from 2026-01-02 --to 2026-01-10 --step 12h";
    site.run(line).exits(0).stdout
}

#[test]
fn a_backtest_says_who_gains_and_what_differs_with_few_plots() {
    let page = backtest(&edited(&campus(SPLIT), "share: 45", "share: 60"), &jobs());
    let summary = page.split_once("<table").unwrap().0;
    for said in [
        "sci 42.9% → 50.0%; the other 3 groups and their 45 subgroups each lose 12.5% of theirs",
        "Gains, by its mean value: sci (4,286 → 5,000)",
        "Loses, by its mean value: med (2,857 → 2,500)",
        "group sci: share 45 → 60",
    ] {
        assert!(summary.contains(said), "{said} in {summary}");
    }
    assert!(page.matches("<figure").count() <= 16 && page.len() < 100_000);
}

#[test]
fn a_backtest_judges_by_the_mean_and_draws_both_sides_on_one_axis() {
    // With the short window, b ends ahead of a, which it is behind for most of the time.
    let rule = "kind: contribution, ubs: hpc, window: 30d, set: account.fairshare, total: 1000";
    let records = "group_id,site_id,cores,start_time,stop_time
b,hpc,100,2025-12-30,2025-12-31\na,hpc,10,2026-01-01,2026-01-09\nb,hpc,1,2026-01-09,2026-01-10\n";
    let page = backtest(&edited(&policy("a: {}, b: {}", rule), "30d", "1d"), records);
    assert!(
        page.contains("Gains, by its mean value: a (")
            && page.contains("Loses, by its mean value: b (")
    );
    let first = page.split("<figure").nth(1).unwrap();
    assert!(
        first.contains("value (base)") && first.contains("value (head)") && !page.contains("Last")
    );
}

#[test]
fn a_report_names_who_wastes_most_before_any_table() {
    // Each of 300 users keeps 100 cores busy. `idle` holds 89 and needs 1, and `lax` holds 13.
    let job = |user: &str, cores: i64, busy: i64| {
        let components = json!([{"name": "Cores", "amount": cores}, {"name": "TotalCPU", "amount": busy * 86_400}]);
        let meta = json!({"site_id": ["hpc"], "group_id": ["sci3"], "user_id": [user]});
        let (start, stop) = ("2026-01-02T00:00:00Z", "2026-01-03T00:00:00Z");
        json!({"record_id": user, "meta": meta, "components": components, "start_time": start, "stop_time": stop}).to_string()
    };
    let jobs = (0..300)
        .map(|n| job(&format!("u{n}"), 100, 100))
        .chain([job("idle", 89, 1), job("lax", 13, 1)]);
    let site = Site::with(&campus(SHARES), &Vec::from_iter(jobs).join("\n"));
    let report = |flags: &str| {
        site.run(&format!("report --policy policy --ledger ledger.db --month 2026-01 {flags}"))
            .exits(0)
            .stdout
    };
    let text = report("");
    let lines = Vec::from_iter(
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")),
    );
    assert_eq!(
        lines[3..7],
        [
            "Largest parts of 2,400 spare core hours, by user",
            "Name Of all spare Spare core h CPU eff.",
            "idle 88% 2,112 1%",
            "lax 12% 288 8%"
        ]
    );
    assert!(report("--by group").contains("spare core hours, by group"));
    let page = report("--format html");
    let first = page.split("<tbody>").nth(1).unwrap();
    assert!(first.starts_with("<tr><th scope=\"row\">idle</th><td class=\"r\">88%"), "{first}");
    assert!(page.contains("the largest 200 of 302 rows"));
}

#[test]
fn a_statement_lists_the_subgroup_that_used_most_first() {
    let site = Site::with(&campus(SHARES), &jobs());
    let line = "statement sci --policy policy --ledger ledger.db --at 2026-01-10 --format json";
    let usage = site.run(line).exits(0).json()["usage"].take();
    assert_eq!(
        [0, 1, 2, 15].map(|row| usage[row]["name"].clone()),
        ["sci", "sci14", "sci13", "sci0"]
    );
}
