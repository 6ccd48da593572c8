//! The status page through failing writes, edits of the policy, and a choice of days.

use std::collections::BTreeSet;

use crate::support::daemon::{FROM_USAGE, HTTP, file_policy};
use crate::support::page::*;
use crate::support::*;

fn site() -> Site {
    Site::with_past(HTTP, &file_policy(&[FROM_USAGE]))
}

#[test]
fn desired_is_what_the_explanation_arrives_at_while_a_write_fails_or_is_not_allowed() {
    let site = site();
    site.write("refuse", "");
    let daemon = site.start();
    // The plans between two tries hold the write back.
    let mut plan = serde_json::Value::Null;
    eventually("a write waits", || {
        plan = serde_json::from_str(&daemon.get("/api/v1/plan").1).unwrap();
        plan["settings"][0]["action"] == "hold"
    });
    assert_eq!(plan["settings"][0]["desired"], 375);
    for _ in 0..5 {
        let page = words(&daemon.get("/").1);
        assert!(page.contains("atlher 375 750 ✗ failing"), "{page}");
    }
    daemon.stop();

    let narrow =
        site.read("host.yaml").replace("[queue.weight]", "[{set: queue.weight, min: 700}]");
    site.write("host.yaml", narrow);
    shows(&site.start(), "/", "atlher 375 750 ✗ failing the host config does not allow 375");
}

#[test]
fn another_day_is_that_day_and_stays_in_its_field() {
    let site = site();
    let daemon = site.start();
    site.reaches([375, 625, 0, 0]);
    let ask = |day: &str| daemon.get(&format!("/explain?group=atlher&at={day}"));
    for (day, status, text) in [
        (date(6), 200, "was changed from 1 to 750".to_owned()),
        (date(5), 200, format!("No plan was recorded on {}. This earlier one", date(5))),
        ("2199-01-01".to_owned(), 200, "2199-01-01 is in the future".to_owned()),
        (date(7), 404, "no plan had a rule for `atlher`".to_owned()),
    ] {
        let (found, page) = ask(&day);
        assert!(found == status && words(&page).contains(&text), "{day}: {}", words(&page));
        assert!(page.contains(&format!("name=\"at\" value=\"{day}\"")), "{page}");
    }
    assert!(!ask(&date(6)).1.contains("No plan was recorded"));
}

#[test]
fn plots_keep_their_past_through_a_new_name_another_setting_and_a_removed_group() {
    let site = site();
    let host = site.read("host.yaml").replace("[queue.weight]", "[queue.weight, queue.rank]");
    let rank =
        "settings: {queue.rank: {observe: [bin/ranks], apply: ['true', '{object}', '{value}']}, ";
    site.write("host.yaml", host.replace("settings: {", rank));
    site.script("ranks", "echo atlher 1; echo atlsch 1; echo atlpr 1");
    let daemon = site.start();
    let edit = |old: &str, new: &str| {
        site.write("policy/lab.yaml", site.read("policy/lab.yaml").replace(old, new));
    };
    // The first plan is 6 days old, which is 400 of 1000 into this range.
    let is_whole = |page: &str, title: &str, line: &str| {
        assert!((399.0..401.0).contains(&line_start(plot(page, title), line)), "{title}: {line}");
    };
    edit("rule1", "renamed");
    let page = shows(&daemon, "/?range=10d", "Rule renamed: queue.weight");
    for title in ["Due", "Delivered", "Desired queue.weight"] {
        is_whole(&page, title, "atlher");
    }

    edit("atljak: {}, ", "");
    let gone = shows(&daemon, "/group?name=atljak&range=10d", "atljak");
    is_whole(&gone, "queue.weight", "desired");
    edit("set: queue.weight", "set: queue.rank");
    shows(&daemon, "/group?name=atljak&range=10d", "No rule covers atljak any more");
    let page = shows(&daemon, "/?range=10d", "Rule renamed: queue.rank");
    is_whole(&page, "Due", "atljak");
    is_whole(&page, "Desired queue.weight", "atljak");
    is_whole(&page, "Desired queue.weight", "atlher");
    assert!(line_start(plot(&page, "Desired queue.rank"), "atlher") > 990.0);
    // It is found in the journal when the range has no plan of it.
    shows(&daemon, "/group?name=atljak&from=2001-01-01&to=2001-01-02", "No rule covers atljak");
}

#[test]
fn one_day_is_a_range_which_links_keep_and_a_mistake_gets_the_form_again() {
    let site = site();
    let daemon = site.start();
    site.reaches([375, 625, 0, 0]);
    let page = shows(&daemon, &format!("/?from={0}&to={0}", date(6)), "atlher 1 750 applied");
    let group = shows(&daemon, &link(&page, "atlher"), "atlher 1 750 applied");
    for page in [&page, &group] {
        assert!(!words(page).contains("atlher 750 375"));
        assert!(page.contains(&format!("name=\"to\" value=\"{}\"", date(6))));
    }
    assert!(link(&group, "← All groups").contains(&date(6)));
    let (status, page) = daemon.get(&format!("/group?name=atlher&from={}&to={}", date(1), date(2)));
    assert!(status == 400 && page.contains("name=\"from\"") && page.contains("value=\"atlher\""));
}

#[test]
fn history_has_every_change_once_over_its_pages_and_can_be_filtered() {
    // More changes in one second than a page has.
    let site = Site::with_many_groups(&format!("{HTTP}\nmode: dry-run"), 120);
    let daemon = site.start();
    let mut address = link(&shows(&daemon, "/", "newest first"), "All changes in this range");
    let mut listed = Vec::new();
    loop {
        let page = daemon.get(&address).1;
        let names = page.split("href=\"group?name=").skip(1);
        listed.extend(names.map(|rest| rest.split('"').next().unwrap().to_owned()));
        if !page.contains("Older") {
            break;
        }
        address = link(&page, "Older");
    }
    let written = site.history("").len();
    assert!(written > 100 && listed.len() == written, "{} of {written}", listed.len());
    assert_eq!(BTreeSet::from_iter(&listed).len(), written);
    let rows = |query: &str| {
        daemon.get(&format!("/history?{query}")).1.matches("<th scope=\"row\"").count()
    };
    let queries =
        ["group=experiment-007", "cause=drift", "outcome=failed", "rule=other", "range=5d"];
    assert_eq!(queries.map(rows), [1, 0, 0, 0, 0]);
    assert_eq!(rows("rule=rule1&cause=policy&outcome=applied&group="), 50);
}
