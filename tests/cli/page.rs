//! The status page's content and guards. tests/live/browser.rs opens it in a browser.

use std::io::{Read, Write};

use crate::support::daemon::{Daemon, FROM_USAGE, HTTP, file_policy};
use crate::support::page::*;
use crate::support::web::request;
use crate::support::*;

const PUBLIC: &str = "http: {listen: '127.0.0.1:0', auth: none, public: true}";

fn head(daemon: &Daemon, path: &str, header: &str) -> String {
    let (mut stream, mut head) =
        (std::net::TcpStream::connect(daemon.address()).unwrap(), String::new());
    write!(stream, "HEAD {path} HTTP/1.0\r\n{header}\r\n\r\n").unwrap();
    stream.read_to_string(&mut head).unwrap();
    head
}

#[test]
fn the_page_has_shares_values_plots_and_history_and_its_links_outlast_the_plan() {
    let site = Site::with_past(HTTP, &file_policy(&[FROM_USAGE]));
    let daemon = site.start();
    let page = shows(&daemon, "/", "atlher 37.5% 20.0% 53% 24");
    for text in ["No problems", "atlher 375 375", "atlher 750 375 applied usage", "nemo 2d ago"] {
        shows(&daemon, "/", text);
    }
    // The line of 75% steps down to 37.5%, on an axis that ends at 80.
    assert!(page.contains(" 62.5h0H") && page.contains("V531.2"), "{page}");
    let old = shows(&daemon, &format!("/?from={}&to={}", days_ago(8), days_ago(5)), "atlher 1 750");
    assert!(!old.contains("V531.2") && !words(&old).contains("atlher 750 375"));
    shows(&daemon, &link(&old, "750"), "was changed from 1 to 750, and read back");
    let group = shows(&daemon, &link(&page, "atlher"), "atlher 750 375");
    assert!(!group.contains("atljak"));

    assert!(
        words(&group).contains("atlher was due 37.5% of all usage, and got 20.0%, which is 53%")
    );

    let pinned = link(&page, "20.0%");
    let explained = shows(&daemon, &pinned, "Due: 37.5%. It contributed 72 of the 192 core-hours");
    assert!(words(&explained).contains("Delivered: 20.0%. It used 24 of the 120 core-hours"));
    site.write("policy/lab.yaml", file_policy(&[&FROM_USAGE.replace("1000", "2000")]));
    shows(&daemon, "/", "atlher 750 750");
    assert_eq!(daemon.get(&pinned).1, explained);

    for (path, status) in [
        ("/?range=36500d&from=&to=", 200),
        ("/?range=soon", 400),
        ("/?from=2026-02-01&to=2026-01-01", 400),
        ("/?page=x", 400),
        ("/?page=99", 200),
        ("/history?cause=whim", 400),
        ("/history?before=2001-01-01&skip=100001", 400),
        ("/statement?group=nobody", 404),
        ("/statement?group=atlher&rule=nothing", 404),
        ("/group", 400),
        ("/group?name=nobody", 404),
        ("/explain?group=atlher&at=2001-01-01", 404),
        ("/explain?group=atlher&at=2001-01-01&plan=x", 400),
        ("/public", 404),
    ] {
        assert_eq!(daemon.get(path).0, status, "{path}");
    }
}

#[test]
fn a_budget_has_its_figures_and_plots_and_no_shares() {
    let (start, end) = (days_ago(20), "2200-01-01");
    let budget = format!(
        "kind: budget, ubs: nemo, groups: [atlher, atljak], set: queue.weight, core_hours: 9000000, start: '{start}', end: {end}, max_cores: 50"
    );
    let site = Site::with_past(HTTP, &file_policy(&[&budget]));
    let daemon = site.start();
    let page = shows(&daemon, "/", "Budget: rule rule1 Group Core limit Core-hours spent");
    assert!(page.contains("<figcaption>Core-hours left"));
    let explained = shows(&daemon, "/explain?group=atlher", "Core-hours spent 72");
    for page in [&page, &explained].map(|page| words(page)) {
        assert!(!page.contains("Due") && !page.contains("could not be read"), "{page}");
    }
}

#[test]
fn problems_come_first_and_neither_the_public_view_nor_an_explanation_names_anyone() {
    let site = Site::with_past(PUBLIC, &file_policy(&[FROM_USAGE]));
    site.write("open", "record_id,group_id,site_id,cores,start_time,stop_time\njob-4711,atlpr,nemo,0,2020-01-01,\n");
    site.operate("import open").exits(0);
    site.write("down", "");
    let daemon = site.start();
    let page = words(&shows(&daemon, "/", "rule rule1 is failing"));
    assert!(page.starts_with("fairsync at lab ✗ 1 problem rule rule1 is failing"), "{page}");
    site.operate("suspend --reason private-matter").exits(0);
    shows(&daemon, "/explain?group=atlher", "suspended by an operator");
    let (page, explained) = (daemon.get("/").1, daemon.get("/explain?group=atlpr").1);
    let public = shows(&daemon, "/public", "atlher 37.5% 20.0%");
    for secret in ["tester", "private-matter", "job-4711"] {
        assert!(page.contains(secret) && !explained.contains(secret), "{secret}");
    }
    let revision = site.status()["in_force"]["id"].as_str().unwrap()[..8].to_owned();
    for secret in ["tester", "private-matter", "job-4711", "nemo", "bfg", "href", &revision] {
        assert!(page.contains(secret) && !public.contains(secret), "{secret}");
    }
    // A new plan is recorded, and the public view is not made again.
    site.operate("resume").exits(0);
    site.await_cycle();
    assert_eq!(daemon.get("/public?again").1, public);
}

#[test]
fn a_browser_is_asked_for_the_token_which_then_only_reads() {
    let tokens = "[{name: all, token: {file: token}, role: [read, write]}]";
    let (site, address) = Site::ledger_server(&format!("public: true, auth: {{tokens: {tokens}}}"));
    site.write("token", "a:token");
    let daemon = site.start();
    // These are `me:a:token` and `a:token:`.
    let right = "Authorization: Basic bWU6YTp0b2tlbg==";
    let as_user = "Authorization: Basic YTp0b2tlbjo=";
    for path in ["/", "/group", "/explain", "/history", "/statement"] {
        let refusal = head(&daemon, path, as_user);
        assert!(refusal.contains(" 401 ") && refusal.contains("Basic realm="), "{refusal}");
    }
    assert!(head(&daemon, "/metrics", as_user).contains("www-authenticate: Bearer"));
    let page = head(&daemon, "/", right);
    assert!(page.contains(" 200 ") && page.contains("security-policy: default-src 'none'"));
    assert!(request(&address, "GET /", &[right], "").1.contains("only keeps records"));
    let write = |header| request(&address, "POST /records", &[records::JSON, header], "[]").0;
    assert_eq!((write(right), write("Authorization: Bearer a:token")), (401, 200));
    shows(&daemon, "/public", "no figures yet");
}

#[test]
fn a_daemon_without_a_plan_and_a_standby_say_so() {
    let site = Site::on_files("dir: policy, poll: 1s", HTTP);
    let leader = site.start();
    assert!(!shows(&leader, "/", "There is no plan yet").contains("standby"));
    site.write("policy/lab.yaml", daemon::weights([7; 4]));
    shows(&leader, "/", "atlher 7 7");
    site.write("spare.yaml", site.read("host.yaml").replace("dir: state", "dir: spare"));
    let spare = site.start_with(site.command("run --config spare.yaml"));
    assert!(words(&shows(&spare, "/", "This instance is a standby")).contains("atlher 7 7"));
}

#[test]
fn hostile_names_and_reasons_stay_text() {
    let site = Site::with_past(PUBLIC, &hostile_policy());
    site.operate(&format!("suspend --reason {HOSTILE}")).exits(0);
    let daemon = site.start();
    let escaped = "&quot;&gt;&lt;/svg&gt;&lt;script&gt;alert(1)&lt;&amp;script&gt;?a=b#c";
    let front = shows(&daemon, "/", &format!("{escaped} 37.5%"));
    assert!(front.contains(&format!("resumed: {escaped}")));
    let (group, explained) = (link(&front, escaped), link(&front, "20.0%"));
    let statement = link(&daemon.get(&group).1, "Statement: who used what");
    let typed =
        ["/group?name=%3Cscript%3E", "/?range=%3Cimg%20", "/?q=%3Cimg", "/history?rule=%3Cimg"];
    let others = [&group, &explained, &statement, "/public", "/history"].into_iter().chain(typed);
    for page in others.map(|path| daemon.get(path).1).chain([front]) {
        assert!(page.contains("&lt;") && !page.contains("<script") && !page.contains("<img"));
    }
    assert_eq!((daemon.get(&group).0, daemon.get(&explained).0), (200, 200));
}

#[test]
fn a_crowd_waits_or_is_turned_away_while_drift_is_repaired() {
    let site = Site::with_past(HTTP, &file_policy(&[FROM_USAGE]));
    let daemon = site.start();
    site.reaches([375, 625, 0, 0]);
    site.await_cycle();
    let (address, turned_away) = (daemon.address(), std::sync::atomic::AtomicBool::new(false));

    std::thread::scope(|scope| {
        // The crowd leaves when this is dropped, also by a failure.
        let lasting = std::sync::Arc::new(());
        for _ in 0..32 {
            let (lasting, address, turned_away) =
                (std::sync::Arc::downgrade(&lasting), &address, &turned_away);
            scope.spawn(move || {
                while lasting.strong_count() > 0 {
                    if request(address, "GET /", &[], "").1.contains("The page is busy") {
                        turned_away.store(true, std::sync::atomic::Ordering::Relaxed);
                        std::thread::sleep(std::time::Duration::from_millis(200));
                    }
                }
            });
        }
        eventually("one is turned away", || turned_away.load(std::sync::atomic::Ordering::Relaxed));
        site.meddle("atlher", "9");
        site.reaches([375, 625, 0, 0]);
    });
    shows(&daemon, "/", "atlher 9 375 applied drift");
}

#[test]
fn shared_nodes_and_cloud_limits_are_shown_and_no_node_is_named_in_public() {
    for (example, group, figures, inner) in [
        ("ihep", "bes", "3,840 2,880 75.0% 960 0", "bws"),
        ("uvic", "atlas", "1,000 240", "cores_softmax"),
    ] {
        let (site, _) = Site::ledger_server("auth: none, public: true");
        let mut planning = site
            .command(&format!("plan --policy . --snapshot snapshot.json --at {AT} --format json"));
        let planned = planning.current_dir(repository().join("examples").join(example)).output();
        let mut plan: fairsync_model::Plan =
            serde_json::from_slice(&planned.unwrap().stdout).unwrap();
        plan.site = "lab".to_owned();
        site.in_ledger(async |ledger| {
            ledger.keep_plan(&plan, 0).await.unwrap();
        });
        let daemon = site.start();
        assert!(shows(&daemon, "/", figures).contains(inner));
        assert!(
            shows(&daemon, &format!("/group?name={group}"), figures).contains("<figcaption>Cores ")
        );
        assert!(!shows(&daemon, "/public", &format!("{group} {figures}")).contains(inner));
    }
}

#[test]
fn every_page_stays_small_with_3000_groups_and_each_group_can_be_reached() {
    // Six plots, each with six lines of 121 points, take the rest of 200 kB.
    const ROOM: usize = 125_000;
    for faculties in [4, 0] {
        let site = Site::with_3000_groups(PUBLIC, faculties);
        let daemon = site.start();
        eventually("there is a plan", || daemon.get("/readyz").0 == 200);
        let top = if faculties > 0 { "faculty-1" } else { "project-0004" };
        let front = shows(&daemon, "/", "Rows 1 to 20 of 3,000.");
        assert_eq!(words(&front).contains("faculty-1 + 750 below 25.0%"), faculties > 0);
        assert!(
            words(&front).contains("Rule fair") && words(&front).contains(" running out early")
        );
        shows(&daemon, "/?q=0012", "project-0012 ✗ spent 0 312 112");
        let group = daemon.get(&format!("/group?name={top}")).1;
        let long = if faculties > 0 { &group } else { &front };
        assert!(words(long).contains("Rows 1 to 40 of "));
        let next = shows(&daemon, &link(long, "Next"), "Rows 41 to 80 of ");
        let found = shows(&daemon, "/?q=JECT-2999", "Found 1 group");
        assert!(words(&found).contains("project-2999 0.056% "), "{}", words(&found));
        let more = ["/?q=project", "/public", &format!("/statement?group={top}")];
        for page in more.map(|path| daemon.get(path).1).iter().chain([&front, &group, &next]) {
            println!("measured: {} bytes", page.len());
            assert!(page.contains("<table") && page.len() < ROOM, "{}", page.len());
        }
        if faculties > 0 {
            daemon.stop();
            site.write("down", "");
            assert!(shows(&site.start(), "/", "settings of this rule fail").len() < ROOM);
        }
    }
}
