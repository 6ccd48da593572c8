//! `fairsync apel` and the daemon's schedule. The messages themselves are tested in their crate.

use std::collections::BTreeMap;

use serde_json::json;

use crate::support::apel::{POLICY, jobs, messages};
use crate::support::{Site, eventually};

const MAY: &str = "apel --policy policy --ledger ledger.db --month 2026-05";

#[test]
fn a_dry_run_prints_totals_and_what_cannot_be_reported() {
    let site = Site::with(
        POLICY,
        &(jobs(0..3, "2026-05-10T12:00:00Z")
            + &jobs(3..4, "2026-05-11T00:00:00Z").replace("/atlas", "x")),
    );
    insta::assert_snapshot!(site.run(&format!("{MAY} --dry-run --out queue")).exits(0).stdout);
    assert!(!site.path("queue").exists());
    let month = site.run(&format!("{MAY} --dry-run --format json")).json()["months"][0].take();
    assert_eq!(month["totals"]["LAB"]["atlas"]["normalised_wall"], 135_000);
    assert_eq!(
        month["unreported"]["LAB"]["it has no VO"],
        json!({"count": 1, "record_ids": ["job3"]})
    );
}

#[test]
fn what_cannot_be_done_says_why() {
    let site = Site::with(POLICY, &jobs(0..1, "2026-05-10T12:00:00Z"));
    site.run(MAY).exits(1).says("give --out DIR or --dry-run");
    site.run(&format!("{MAY} --out q --at 2026-05-05")).exits(1).says("add --dry-run");
    site.run(&MAY.replace("05", "13")).exits(1).says("is not a month");
    site.run(&format!("{} --out q --at 2999-02-01", MAY.replace("2026", "2998")))
        .exits(1)
        .says("has not begun");
    site.run("apel --policy policy --ledger http://127.0.0.1:1 --dry-run")
        .exits(1)
        .says("another ledger");
    site.run("apel --policy policy --records records --out q").exits(0).says("not remembered");
}

/// The jobs that APEL would count after this queue: the last record of each key.
fn counted(site: &Site) -> BTreeMap<String, u64> {
    let mut rows = BTreeMap::new();
    for message in messages(site).iter().filter(|message| message.starts_with("APEL-normalised")) {
        for record in message.split_terminator("%%\n") {
            let field = |key| record.lines().find_map(|line| line.strip_prefix(key)).unwrap();
            let key = [field("VO: "), field("GlobalUserName: ")].map(str::to_owned);
            rows.insert(key, field("NumberOfJobs: ").parse::<u64>().unwrap());
        }
    }
    let mut by_vo = BTreeMap::new();
    for ([vo, _], jobs) in rows.into_iter().filter(|row| row.1 > 0) {
        *by_vo.entry(vo).or_default() += jobs;
    }
    by_vo
}

#[test]
fn a_kill_between_messages_neither_loses_nor_doubles_a_month() {
    let site = Site::with(POLICY, &jobs(0..6_000, "2026-05-10T12:00:00Z"));
    let map_to = |vo: &str| {
        site.write(
            "policy/lab.yaml",
            POLICY.replace("meta: voms, regex: '^/([^/]+)'", &format!("value: {vo}")),
        )
    };
    let queued = || crate::support::apel::files(&site).len();
    // Each run is killed after its first message, and the next one has another mapping.
    let was_cut_short = (0..20).any(|round| {
        map_to(&format!("vo{round}"));
        let (before, mut command) = (queued(), site.command(&format!("{MAY} --out queue")));
        let mut child = command.stdout(std::process::Stdio::null()).spawn().unwrap();
        while queued() == before && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        child.kill().unwrap();
        child.wait().unwrap();
        (1..6).contains(&(queued() - before))
    });
    assert!(was_cut_short);
    let finish = || site.run("apel --policy policy --ledger ledger.db --out queue").exits(0);
    finish();
    assert_eq!(Vec::from_iter(counted(&site).into_values()), [6_000]);
    map_to("last");
    site.run(&format!("{MAY} --out queue")).exits(0);
    let before = queued();
    finish();
    assert_eq!((counted(&site), queued()), ([("last".to_owned(), 6_000)].into(), before));
}

#[test]
fn the_daemon_publishes_the_open_month_for_the_sites_that_the_host_lists() {
    let site = Site::host("dir: policy", "apel: {sites: [LAB], queue: queue, interval: 1s}");
    site.write("policy/lab.yaml", POLICY.replace("LAB: bfg", "LAB: bfg, OTHER: nemo"));
    let import = |records: String| {
        site.write("records", records);
        site.run("import records --ledger ledger.db").exits(0);
    };
    let now = fairsync_model::stamp(fairsync_model::now());
    import(
        jobs(0..2, &now)
            + &jobs(2..3, &now).replace("bfg", "nemo")
            + &jobs(3..4, "2026-05-10T12:00:00Z"),
    );
    let _daemon = site.start();
    site.reports("cannot write to the APEL queue");
    site.operate("doctor").exits(1).says("APEL queue");
    std::fs::create_dir(site.path("queue")).unwrap();
    eventually("it is published", || counted(&site).get("atlas") == Some(&2));
    import(jobs(4..5, &now) + &jobs(5..6, &now).replace("/atlas", "x"));
    eventually("the late record is", || counted(&site).get("atlas") == Some(&3));
    site.reports("1 record of");
    assert!(!messages(&site).concat().contains("OTHER"));
}

#[test]
fn a_review_shows_the_monthly_totals_that_move() {
    let records = jobs(0..2, "2026-05-10T12:00:00Z")
        + &jobs(2..3, "2026-06-10T12:00:00Z").replace("/atlas", "/cms")
        + &jobs(3..4, "2026-06-10T12:00:00Z");
    let (site, address) = Site::ledger_server("auth: none");
    site.write("records", records);
    site.run("import records --ledger ledger.db").exits(0);
    site.write("base/lab.yaml", POLICY);
    site.write(
        "policy/lab.yaml",
        POLICY.replace("[^/]+", "atlas").replace("seconds", "milliseconds"),
    );
    let review = |flags: &str| {
        site.run(&format!("plan --policy policy --base base --offline --at 2026-06-15 {flags}"))
            .exits(0)
    };
    let markdown = review("--ledger ledger.db --format markdown").stdout;
    insta::assert_snapshot!(markdown);
    let moves = review("--ledger ledger.db --format json").json()["apel"]["moves"].take();
    assert_eq!(moves[0]["without"], json!({"jobs": 2, "work": 720_000, "cpu_seconds": 54_000}));
    let daemon = site.start();
    daemon.address();
    assert_eq!(review(&format!("--ledger http://{address} --format markdown")).stdout, markdown);
    review("").says("its totals cannot be previewed");
    site.run("plan --policy base --offline --all")
        .exits(0)
        .says("HEPscore23 from the score HEPscore23 of Cores");
}

#[test]
fn a_trial_neither_hides_a_month_from_the_real_queue_nor_leaves_its_keys_there() {
    let site = Site::host("dir: policy", "apel: {sites: [LAB], queue: queue}");
    std::fs::create_dir(site.path("queue")).unwrap();
    site.write("records", jobs(0..2, "2026-05-10T12:00:00Z"));
    site.run("import records --ledger ledger.db").exits(0);
    let may = |flags: &str| {
        site.operate(&format!("apel --format json {flags}")).exits(0).json()["months"][0]["outcome"]
            .take()
    };
    site.write("policy/lab.yaml", POLICY.replace("ce.example", "trial.example"));
    assert_eq!([may("--out trial"), may("--out ./trial/")], ["published", "unchanged"]);
    site.write("policy/lab.yaml", POLICY);
    assert_eq!(
        [may("--dry-run"), may(""), may("--out queue")],
        ["pending", "published", "unchanged"]
    );
    assert_eq!(counted(&site), [("atlas".to_owned(), 2)].into());
    assert!(!messages(&site).concat().contains("trial"));
    assert_eq!([may("--out other"), may("")], ["published", "unchanged"]);
}

#[test]
fn a_directory_that_becomes_the_hosts_queue_keeps_what_it_was_sent() {
    let site = Site::host("dir: policy", "apel: {sites: [LAB], queue: queue}");
    site.write("records", jobs(0..2, "2026-05-10T12:00:00Z"));
    site.run("import records --ledger ledger.db").exits(0);
    site.write("policy/lab.yaml", POLICY);
    site.run(&format!("{MAY} --out queue")).exits(0);
    site.write("policy/lab.yaml", POLICY.replace("meta: voms, regex: '^/([^/]+)'", "value: lhc"));
    site.operate("apel --month 2026-05").exits(0).says("2 old rows set to 0");
    assert_eq!(counted(&site), [("lhc".to_owned(), 2)].into());
}

#[test]
fn a_queue_that_does_not_drain_is_a_problem_until_it_does() {
    let site = Site::host("dir: policy", "apel: {sites: [LAB], queue: queue, interval: 1s}");
    site.write("records", jobs(0..1, "2026-05-10T12:00:00Z"));
    site.run("import records --ledger ledger.db").exits(0);
    site.write("policy/lab.yaml", POLICY);
    site.run(&format!("{MAY} --out queue")).exits(0);
    site.operate("doctor").says("can be written");
    let stuck = crate::support::apel::files(&site).remove(0);
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(50 * 3_600);
    std::fs::File::open(&stuck).unwrap().set_modified(long_ago).unwrap();
    let problem = "holds 2 messages, the oldest for 50 hours";
    site.operate("doctor").exits(1).says(problem);
    let _daemon = site.start();
    site.reports(problem);
    std::fs::remove_file(stuck).unwrap();
    eventually("it is over", || !site.status().to_string().contains("oldest"));
}

#[test]
fn excluded_records_are_counted_and_are_no_problem() {
    let local = |numbers| jobs(numbers, "2026-05-10T12:00:00Z").replace("/atlas", "local");
    let site = Site::with(POLICY, &(jobs(0..2, "2026-05-10T12:00:00Z") + &local(2..5)));
    let may = |exclude: &str| {
        site.write("policy/lab.yaml", format!("{POLICY}  exclude: {exclude}\n"));
        site.run(&format!("{MAY} --dry-run --format json"))
    };
    let month = may("[{voms: local}, {user_id: {regex: '^user0$'}}]").json()["months"][0].take();
    assert_eq!((&month["excluded"], &month["unreported"]), (&json!({"LAB": 4}), &json!({})));
    assert_eq!(month["totals"]["LAB"]["atlas"]["jobs"], 1);
    let month = may("{voms: local, user_id: [user2, user3]}").json()["months"][0].take();
    assert_eq!(month["unreported"]["LAB"]["it has no VO"]["record_ids"], json!(["job4"]));
    site.run(&format!("{MAY} --dry-run")).says("Excluded: 2 records of LAB");
    may("{}").exits(1).says("`exclude` is empty");
    may("[{voms: {regex: '('}}]").exits(1).says("not a valid regular expression");
}
