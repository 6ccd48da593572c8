//! The operator stays in control: of a long cycle, of retention, and after a wrong clock.

use fairsync_model::{Span, now, stamp};

use crate::support::daemon::*;
use crate::support::*;

/// Its second write hangs until the file `go` is there.
fn site_in_its_second_write() -> Site {
    let site = with_policy(&weights([2; 4]), "");
    site.script("set", "echo $1 >> writes\nwhile [ $(wc -l < writes) = 2 ] && [ ! -e go ]; do sleep 0.05; done\necho $2 > queues/$1");
    site
}

fn await_second_write(site: &Site) {
    eventually("the second write is in flight", || site.read("writes").lines().count() == 2);
}

fn let_go(site: &Site) {
    // Several times as long as a cycle takes to see an order.
    std::thread::sleep(std::time::Duration::from_secs(3));
    site.write("go", "");
}

#[test]
fn a_suspension_ends_a_cycle_after_the_write_in_flight() {
    let site = site_in_its_second_write();
    let _daemon = site.start();
    await_second_write(&site);
    let mut suspending =
        Process(site.command("suspend --reason wrong --config host.yaml").spawn().unwrap());
    site.reports("wrong");
    let_go(&site);
    assert!(suspending.0.wait().unwrap().success());
    assert_eq!(site.weights(), [2, 2, 1, 1]);
    site.operate("history").says("not sent");
    site.operate("resume").exits(0);
    site.reaches([2; 4]);
}

#[test]
fn sigterm_ends_a_cycle_after_the_write_in_flight() {
    let site = site_in_its_second_write();
    let daemon = site.start();
    await_second_write(&site);
    daemon.signal("TERM");
    let_go(&site);
    daemon.stop();
    assert_eq!(site.weights(), [2, 2, 1, 1]);
    let outcomes = Vec::from_iter(site.history("").iter().map(|entry| entry["outcome"].clone()));
    assert_eq!(outcomes, ["applied", "applied", "failed", "failed"]);
}

#[test]
fn a_rollback_places_a_change_from_the_future_by_its_neighbours() {
    let site = with_policy(&weights([2; 4]), "");
    let apply = |value, flags: &str| {
        site.write("policy/lab.yaml", weights([value; 4]));
        site.operate(&format!("apply {flags}")).exits(0);
        mark_time()
    };
    let unclear = apply(2, "");
    apply(3, &format!("--at {}", stamp(now() + Span::days(20).delta())));
    let clear = apply(4, "");
    apply(5, "");
    site.operate(&format!("rollback --to {unclear}")).exits(1).says("in the future");
    assert_eq!(site.weights(), [5; 4]);
    site.operate(&format!("rollback --to {clear}")).exits(0);
    assert_eq!(site.weights(), [4; 4]);
}

/// With one record that ended each of these numbers of days ago.
fn archiving(rest: &str, ages: &[i64]) -> Site {
    let site = with_policy(
        &file_policy(&[FROM_USAGE]),
        &format!("retention: {{keep: 2d, archive: old}}\n{rest}"),
    );
    let day = |ago: i64| now().timestamp() - ago * 86_400;
    let rows = ages.iter().map(|&age| format!("atlher,nemo,1,{},{}\n", day(age + 1), day(age)));
    site.write(
        "records",
        format!("group_id,site_id,cores,start_time,stop_time\n{}", String::from_iter(rows)),
    );
    site.operate("import records").exits(0);
    std::fs::create_dir(site.path("old")).unwrap();
    site
}

#[test]
fn retention_leaves_what_the_policy_reads_and_its_archives_bring_the_past_back() {
    let site = archiving("", &[1, 10, 40, 41]);
    let daemon = site.start();
    eventually("the oldest are archived", || site.read("log").contains("2 records were moved"));
    daemon.stop();
    site.operate("plan").exits(0);
    let past = format!("plan --offline --at {}", stamp(now() - Span::days(35).delta()));
    site.operate(&past).says("moved to the archive");
    let archive = std::fs::read_dir(site.path("old")).unwrap().next().unwrap().unwrap().path();
    site.operate(&format!("import {}", archive.display())).exits(0);
    site.operate(&format!("{past} --all")).exits(0).says("48 core-hours");
}

#[test]
fn retention_does_nothing_in_a_dry_run_or_on_a_clock_that_is_years_ahead_of_the_records() {
    for site in [archiving("mode: dry-run", &[1, 40]), archiving("", &[730, 731])] {
        let _daemon = site.start();
        site.await_cycle();
        assert_eq!(site.exported().len(), 2);
    }
}

#[test]
fn retention_archives_old_plans_and_changes_which_a_rollback_then_asks_for() {
    let site = archiving("", &[1]);
    let ago = |days| stamp(now() - Span::days(days).delta());
    for (days, value) in [(60, 2), (50, 3), (40, 4)] {
        site.write("policy/lab.yaml", weights([value; 4]));
        site.operate(&format!("apply --at {}", ago(days))).exits(0);
    }
    let (whole, explain) = (site.history(""), format!("explain atlher --at {}", ago(55)));
    let daemon = site.start();
    eventually("the past is archived", || site.read("log").contains("of the journal were moved"));
    daemon.stop();
    assert_eq!(site.history("").len(), 1);
    site.operate("history").says("were moved to the archive");
    site.operate(&format!("rollback --to {}", ago(55))).exits(1).says("moved to the archive");
    let files = site.path("old").read_dir().unwrap().map(|file| file.unwrap().path());
    let files = Vec::from_iter(files.map(|file| file.display().to_string())).join(" ");
    site.operate(&format!("import {files}")).exits(0);
    site.operate(&format!("import {files}")).exits(0).says("back already");
    assert_eq!(site.history(""), whole);
    site.operate(&explain).exits(0).says("From the journal");
    site.operate(&format!("rollback --to {}", ago(55))).exits(0);
    assert_eq!(site.weights(), [2; 4]);
}

#[test]
fn a_long_import_delays_neither_a_repair_nor_a_suspension_and_its_death_leaves_nothing() {
    let site = with_policy(&weights([2; 4]), "");
    lend(&site, [1; 4]);
    let _daemon = site.start();
    site.reaches([2; 4]);
    let rows = (1..2_000_000).map(|cores| {
        format!(
            "atlher,nemo,{cores},2026-01-01,2026-01-02
"
        )
    });
    site.write(
        "many",
        format!(
            "group_id,site_id,cores,start_time,stop_time
{}",
            String::from_iter(rows)
        ),
    );
    let mut import = Process(site.command("import many --config host.yaml").spawn().unwrap());
    eventually("the import has stored some", || {
        site.path("ledger.db-wal").metadata().unwrap().len() > 2 << 20
    });
    site.meddle("atlher", "9");
    site.reaches([2; 4]);
    site.operate("suspend --reason incident").exits(0);
    assert!(import.0.try_wait().unwrap().is_none(), "the import is over too soon");
    drop(import);
    assert_eq!(site.exported().len(), 4);
    site.write(
        "one",
        "group_id,site_id,cores,start_time,stop_time\natlher,nemo,1,2026-01-01,2026-01-02",
    );
    site.operate("import one").exits(0);
    assert_eq!(site.exported().len(), 5);
}
