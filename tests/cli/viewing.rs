//! The role `view`: some groups' pages, and nothing of any other group.

use std::collections::BTreeSet;

use crate::support::daemon::{DIRECTORY, Daemon};
use crate::support::page::*;
use crate::support::web::request;
use crate::support::*;

const TOKENS: &str = "http: {listen: '127.0.0.1:0', auth: {tokens: [
  {name: admin, token: {file: admin}},
  {name: lead, token: {file: lead}, role: view, groups: [phys]},
  {name: sso, token: {file: sso}, role: view, header: X-Remote-User, viewers: {ann@uni.example: phys, dean: [medics]}}]}}";

/// The grants of `faculty`, which is above `phys`, are spent. No two groups have the same figure.
fn campus() -> Site {
    let site = Site::on_files(DIRECTORY, TOKENS);
    let grant = |hours| format!("grants: [{{hours: {hours}, from: {}}}]", date(20));
    let groups = format!(
        "faculty: {{{}, subgroups: {{phys: {{subgroups: {{hep: {{{}}}, astro: {{}}}}}}, chem: {{}}}}}}, medics: {{{}}}",
        grant(7_531),
        grant(4_000),
        grant(86_420)
    );
    site.write("policy/lab.yaml", tree_policy(&groups));
    let mut records = "group_id,user_id,site_id,cores,start_time,stop_time\n".to_owned();
    for (group, cores) in [("hep", 100), ("astro", 50), ("chem", 311), ("medics", 717)] {
        records += &format!("{group},user-of-{group},bfg,{cores},{},{}\n", date(3), date(2));
    }
    site.write("records", records);
    site.operate("import records").exits(0);
    for group in ["faculty", "phys", "hep", "astro", "chem", "medics"] {
        site.meddle(group, "1");
    }
    ["admin", "lead", "sso"].iter().for_each(|name| site.write(name, name));
    site.operate("apply").exits(0);
    site
}

fn get(daemon: &Daemon, token: &str, more: &[&str], path: &str) -> (u16, String) {
    let token = format!("Authorization: Bearer {token}");
    request(&daemon.address(), &format!("GET {path}"), &[&[&*token], more].concat(), "")
}

/// All pages that links lead to, from the front page and from `more`.
fn crawl(daemon: &Daemon, token: &str, more: &[&str]) -> String {
    let mut next: Vec<String> = ["/"].iter().chain(more).map(|&path| path.to_owned()).collect();
    let (mut seen, mut all) = (BTreeSet::new(), String::new());
    while let Some(path) = next.pop() {
        if path.contains("range=") || !seen.insert(path.clone()) {
            continue;
        }
        let (status, page) = get(daemon, token, &[], &path);
        assert_eq!(status, 200, "{path}: {}", words(&page));
        let links = page.split("href=\"").skip(1).filter_map(|rest| rest.split(['"', '#']).next());
        next.extend(
            links.map(|to| format!("/{}", to.trim_start_matches("./").replace("&amp;", "&"))),
        );
        all += page.split_once("<body>").unwrap().1;
    }
    all
}

#[test]
fn a_viewer_sees_their_branch_and_by_no_link_or_address_anything_of_another_group() {
    let site = campus();
    // The cluster's complaint quotes other groups.
    site.script("set", "echo 'cannot reach host-4711 for chem' >&2; exit 1");
    site.meddle("hep", "5");
    let daemon = site.start();
    site.reports("host-4711");
    let more = ["/history", "/?q=e", "/statement?group=phys&rule=bank"];
    let (whole, own) = (crawl(&daemon, "admin", &more), crawl(&daemon, "lead", &more));
    for text in [
        "phys was due 25.0% of all usage, and got 12.7%",
        "hep → ",
        "1,600 2,400 4,000",
        "user-of-astro bfg 1,200",
        "The grants of a group above it are spent",
        "the grants of another group are spent: … of …",
        "✗ failing it could not be written",
    ] {
        assert!(words(&own).contains(text), "no {text:?} in {}", words(&own));
    }
    let figures = ["7,531", "86,420", "7,464", "17,208", "60.9%", "26.4%"];
    for secret in
        ["faculty", "chem", "medics", "tester", "host-4711", "Collectors"].iter().chain(&figures)
    {
        assert!(whole.contains(secret) && !own.contains(secret), "{secret} in {}", words(&own));
    }

    // A group that is not theirs looks like one that is not there.
    for path in ["/group?name=", "/explain?group=", "/statement?group=", "/history?group="] {
        let ask = |group| get(&daemon, "lead", &[], &format!("{path}{group}"));
        let unknown = ask("nobody");
        for other in ["faculty", "chem", "medics"] {
            let (status, page) = ask(other);
            assert_eq!((status, words(&page)), (403, words(&unknown.1)));
        }
    }
    assert!(words(&get(&daemon, "lead", &[], "/?q=chem").1).contains("Found 0 groups"));

    // A subgroup that moves away goes out of sight, with its past.
    let policy = site.read("policy/lab.yaml").replace(", astro: {}", "");
    site.write("policy/lab.yaml", policy.replace("chem: {}", "chem: {}, astro: {}"));
    eventually("astro is out of sight", || get(&daemon, "lead", &[], "/group?name=astro").0 == 403);
    assert!(!get(&daemon, "lead", &[], "/history").1.contains("astro"));
}

#[test]
fn only_a_proxy_may_name_a_viewer() {
    let site = campus();
    let daemon = site.start();
    let (ann, dean) = ("X-Remote-User: ann@uni.example", "x-remote-user: dean");
    for (token, headers, expected) in [
        ("sso", &[ann][..], [200, 403]),
        ("sso", &[dean], [403, 200]),
        ("sso", &[], [403, 403]),
        ("sso", &["X-Remote-User: stranger"], [403, 403]),
        ("sso", &[dean, ann], [403, 403]),
        ("lead", &[dean], [200, 403]),
        ("wrong", &[ann], [401, 401]),
    ] {
        let status = |group| get(&daemon, token, headers, &format!("/group?name={group}")).0;
        assert_eq!(["hep", "medics"].map(status), expected, "{token} {headers:?}");
    }
}

#[test]
fn mistakes_in_a_role_are_named_and_doctor_leads_to_the_narrow_ones() {
    let site = campus();
    let host = site.read("host.yaml");
    for (old, new, complaint) in [
        ("role: view, groups: [phys]", "role: view", "needs either `groups`, or `header`"),
        ("role: view, groups", "groups", "unless the role is `view`"),
        ("role: view, groups", "role: [view, read], groups", "and not `read`"),
        ("header: X-Remote-User, ", "", "needs either `groups`, or `header`"),
        ("header: X", "groups: phys, header: X", "needs either `groups`, or `header`"),
        ("X-Remote-User", "'Remote User'", "the name of a header"),
        ("role: view, header", "role: [view, write], header", "would have its other roles"),
    ] {
        site.write("host.yaml", host.replace(old, new));
        site.operate("status").exits(1).says(complaint);
    }
    site.write("host.yaml", host.replace("[medics]", "[medic]"));
    let daemon = site.start();
    site.await_cycle();
    daemon.stop();
    let ran = site.operate("doctor").says("role of admin").says("a group's leader `view`");
    assert!(!ran.says("has no group `medic`").stdout.contains("role of lead"));
}
