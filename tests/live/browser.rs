//! The status page, a backtest and a report in a real Chromium, as wide as a phone.

use serde_json::json;

use crate::chromium::Chromium;
use crate::support::daemon::HTTP;
use crate::support::page::*;
use crate::support::*;

const PHONE: u32 = 390;

/// The open page says `text`, fits the screen, and has asked for nothing outside `origin`.
#[track_caller]
fn stands_alone(browser: &mut Chromium, origin: &str, text: &str) {
    browser.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)");
    let words = browser.evaluate("document.body.textContent");
    assert!(words.as_str().unwrap().contains(text), "no {text:?} in {words}");
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), PHONE, "{text}");
    assert_eq!(browser.evaluate("document.querySelectorAll('script, img').length"), 0);
    // The browser draws its own date fields with `data:` images.
    let mut requests = browser.heard("Network.requestWillBeSent", "/request/url");
    requests.retain(|url| !url.starts_with("data:"));
    assert!(
        !requests.is_empty() && requests.iter().all(|url| url.starts_with(origin)),
        "{requests:?}"
    );
    let complaints = browser.heard("Log.entryAdded", "/entry/source");
    assert!(!complaints.contains(&"security".to_owned()), "the page's own policy blocked a part");
}

fn files_stand_alone(browser: &mut Chromium, site: &Site, text: &str) {
    let range = format!("--from {} --to {}", days_ago(10), days_ago(0));
    for (name, flags) in [("backtest", "--step 12h"), ("report", "")] {
        let page = site.operate(&format!("{name} {range} {flags} --format html")).exits(0).stdout;
        site.write(&format!("{name}.html"), page);
        let url = format!("file://{}.html", site.path(name).display());
        browser.open(&url);
        stands_alone(browser, &url, text);
    }
}

#[test]
fn pages_with_hostile_names_fit_a_phone_and_their_links_work_behind_a_password() {
    let http = "http: {listen: '127.0.0.1:0', public: true, auth: {tokens: [{name: all, token: {file: token}}]}}";
    let site = Site::with_past(http, &hostile_policy());
    site.write("token", "sesame");
    let (daemon, mut browser) = (site.start(), Chromium::with_width(PHONE));
    site.reaches([375, 625, 0, 0]);
    site.await_cycle();
    let origin = format!("http://{}/", daemon.address());
    browser.open(&format!("{origin}public"));
    stands_alone(&mut browser, &origin, HOSTILE);

    // The browser answers the challenge with this password, and remembers it.
    browser.open(&origin.replace("//", "//me:sesame@"));
    browser.open(&origin);
    stands_alone(&mut browser, &origin, HOSTILE);
    browser.follow("a[href^='group?name=%22']");
    stands_alone(&mut browser, &origin, &format!("Group {HOSTILE}"));
    browser.evaluate(&format!("document.forms.range.from.value = '{}'", date(8)));
    browser.follow("#range button");
    stands_alone(&mut browser, &origin, "00:00 UTC to");
    browser.follow("#filter button");
    stands_alone(&mut browser, &origin, "newest first");
    browser.follow("a[href^='group?name=%22']");
    browser.follow("a[href^='statement']");
    stands_alone(&mut browser, &origin, "Statement for");
    browser.follow("a[href^='group?name=%22']");
    browser.follow("a[href^='explain']");
    stands_alone(&mut browser, &origin, "It contributed 72 of the 192 core-hours");
    browser.evaluate(&format!("document.forms.day.at.value = '{}'", date(6)));
    for _ in 0..2 {
        browser.follow("#day button");
        stands_alone(&mut browser, &origin, "was changed from 1 to 750");
    }

    let mut paper = |scheme: &str| {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        browser.call("Emulation.setEmulatedMedia", json!({"features": features}));
        browser.evaluate("getComputedStyle(document.body).backgroundColor")
    };
    assert_ne!(paper("light"), paper("dark"));
    files_stand_alone(&mut browser, &site, HOSTILE);
}

#[test]
fn pages_with_150_groups_fit_a_phone() {
    let site = Site::with_many_groups(HTTP, 150);
    let (daemon, mut browser) = (site.start(), Chromium::with_width(PHONE));
    site.await_cycle();
    let origin = format!("http://{}/", daemon.address());
    browser.open(&origin);
    stands_alone(&mut browser, &origin, "Of 150 groups, only the largest");
    browser.evaluate("document.forms.search.q.value = 'ment-150'");
    browser.follow("#search button");
    stands_alone(&mut browser, &origin, "Found 1 group");
    browser.follow("a[href^='explain?group=experiment-150']");
    stands_alone(&mut browser, &origin, "The numbers of experiment-150");
    files_stand_alone(&mut browser, &site, "experiment-150");
}

#[test]
fn no_cell_that_sticks_covers_the_link_that_the_keyboard_is_on() {
    let site = Site::with_many_groups(HTTP, 60);
    let (daemon, mut browser) = (site.start(), Chromium::with_width(PHONE));
    site.await_cycle();
    browser.open(&format!("http://{}/history", daemon.address()));
    // As long a table scrolls in a box, as those of the reports do.
    browser.evaluate("document.querySelector('.scroll').style.maxHeight = '300px'");
    assert_eq!(covered_on_the_way_up(&mut browser), 0);
    browser.evaluate("document.querySelectorAll('th').forEach(th => th.style.position = 'sticky')");
    assert!(covered_on_the_way_up(&mut browser) > 0, "this test cannot see a covered link");
}

/// How many links cannot be seen when Shift-Tab reaches them, from a table's end.
fn covered_on_the_way_up(browser: &mut Chromium) -> usize {
    browser.evaluate("[...document.querySelectorAll('.scroll a')].pop().focus()");
    let is_covered = |_: &usize| {
        for kind in ["keyDown", "keyUp"] {
            let back =
                json!({"type": kind, "key": "Tab", "windowsVirtualKeyCode": 9, "modifiers": 8});
            browser.call("Input.dispatchKeyEvent", back);
        }
        browser.evaluate(
            "{ const link = document.activeElement, box = link.getClientRects()[0];
               document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2) != link }",
        ) == true
    };
    (0..60).filter(is_covered).count()
}
