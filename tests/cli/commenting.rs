//! The report as Markdown, and on a forge.

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::support::daemon::{file_policy, weights};
use crate::support::forge::{Forge, Kind};
use crate::support::web::Server;
use crate::support::*;

const REVIEW: &str = "plan --policy new --base old --offline --format markdown";

fn change(old: &str, new: &str) -> Site {
    let site = Site::new();
    site.write("old/lab.yaml", old);
    site.write("new/lab.yaml", new);
    site
}

fn comment(site: &Site, forge: &Forge) -> Ran {
    site.command(&format!("{REVIEW} --comment")).envs(forge.variables()).output().unwrap().into()
}

#[test]
fn our_own_comment_is_found_on_a_later_page_and_updated() {
    for kind in [Kind::Gitlab, Kind::Github] {
        let (site, forge) = (change(&weights([1; 4]), &weights([2, 1, 1, 1])), Forge::start(kind));
        forge.thread.lock().unwrap().comments = vec![(1, "Looks good".to_owned()); 250];
        let printed = comment(&site, &forge).exits(0).says("the comment is created").stdout;
        let first = forge.ours().remove(0);
        assert!(first.ends_with(printed.trim_end()));
        // Someone else's copy of it is not ours to edit.
        forge.thread.lock().unwrap().comments[3].1.clone_from(&first);
        site.write("new/lab.yaml", weights([3, 1, 1, 1]));
        comment(&site, &forge).exits(0).says("the comment is updated");
        assert!(
            matches!(&forge.ours()[..], [only] if only.contains("value of atlher 1 → 3")),
            "{kind:?}"
        );
        site.write("new/lab.yaml", "broken");
        comment(&site, &forge).exits(1);
        assert!(
            matches!(&forge.ours()[..], [only] if only.contains("the policy is not valid")),
            "{kind:?}"
        );
    }
}

#[test]
fn the_event_file_names_the_pull_request_unless_it_is_huge() {
    let (site, forge) = (change(&weights([1; 4]), &weights([2; 4])), Forge::start(Kind::Github));
    let on_event = |padding: usize| {
        site.write("event", " ".repeat(padding) + r#"{"pull_request": {"number": 5}}"#);
        let mut plan = site.command(&format!("{REVIEW} --comment"));
        plan.envs(forge.variables()).env("GITHUB_REF", "refs/heads/main");
        Ran::from(plan.env("GITHUB_EVENT_PATH", "event").output().unwrap())
    };
    on_event(25 << 20).exits(1).says("GITHUB_EVENT_PATH within 25 MiB names a pull request");
    on_event(0).exits(0).says("the comment is created");
}

#[test]
fn passing_faults_are_waited_out_and_post_nothing_twice() {
    let (site, forge) = (change(&weights([1; 4]), &weights([2; 4])), Forge::start(Kind::Github));
    forge.thread.lock().unwrap().faults = vec![
        ("403 Forbidden\r\nRetry-After: 1", "secondary rate limit", false),
        ("502 Bad Gateway", "", true),
    ];
    comment(&site, &forge).exits(0).says("this is a rate limit; trying again");
    assert_eq!(forge.ours().len(), 1);
}

#[test]
fn lasting_faults_fail_with_what_to_do_and_the_report_is_still_printed() {
    let site = change(&weights([1; 4]), &weights([2; 4]));
    for (kind, head, advice) in [
        (Kind::Gitlab, "403 Forbidden", "needs the `api` scope"),
        (Kind::Gitlab, "429 Too Many Requests\r\nRetry-After: 3600", "this is a rate limit"),
        (Kind::Github, "404 Not Found", "needs `pull-requests: write`"),
        (
            Kind::Github,
            "403 Forbidden\r\nX-RateLimit-Remaining: 0\r\nX-RateLimit-Reset: 99999999999",
            "this is a rate limit",
        ),
    ] {
        let forge = Forge::start(kind);
        forge.thread.lock().unwrap().faults = vec![(head, "no", false)];
        comment(&site, &forge)
            .exits(1)
            .says(advice)
            .says("## fairsync: this change moves 4 settings");
    }
    let (forge, elsewhere) = (Forge::start(Kind::Gitlab), Server::start(|_| None));
    let wrong = site
        .command(&format!("{REVIEW} --comment"))
        .envs(forge.variables())
        .env("FAIRSYNC_FORGE_TOKEN", "old")
        .output();
    Ran::from(wrong.unwrap()).exits(1).says("the token is wrong or has expired");
    forge.thread.lock().unwrap().comments = vec![(1, String::new()); 101];
    forge.thread.lock().unwrap().link_host = Some(elsewhere.address.clone());
    comment(&site, &forge).exits(1).says("on another host");
    assert!(elsewhere.requests().is_empty());
    site.run(&format!("{REVIEW} --comment"))
        .exits(1)
        .says("--comment works in a merge request's pipeline");
}

#[test]
fn a_huge_change_fits_a_comment_with_its_largest_moves_kept() {
    let policy = |site: u32, factor: u32| {
        let groups: Vec<_> = (1..=400).map(|n| format!("group{n}: {{}}")).collect();
        let values: Vec<_> = (1..=400).map(|n| format!("group{n}: {}", n * factor)).collect();
        let rule = format!(
            "{{name: r, kind: fixed, obs: c, set: qos.priority, values: {{{}}}}}",
            values.join(", ")
        );
        format!(
            "version: 1\nsite: s{site}\ngroups: {{{}}}\nclusters: {{c: {{kind: slurm}}}}\nrules: [{rule}]",
            groups.join(", ")
        )
    };
    let (site, forge) = (Site::new(), Forge::start(Kind::Github));
    for sites in [3, 90] {
        for number in 0..sites {
            site.write(&format!("old/{number}.yaml"), policy(number, 1));
            site.write(&format!("new/{number}.yaml"), policy(number, 2));
        }
        let ran = comment(&site, &forge)
            .exits(0)
            .says("| `group400` | ? | 400 | 800 | +400 |")
            .says("more.");
        assert!(ran.stdout.starts_with("## fairsync: this change moves"));
    }
    assert!(forge.ours()[0].contains("The rest is left out for length"));
}

#[test]
fn hostile_names_and_reasons_stay_text() {
    let hostile = [
        "@all EVIL",
        "<img src=x onerror=EVIL>",
        "[EVIL](http://x)",
        "a|b EVIL",
        "a\\|b EVIL",
        "`` EVIL `",
        "**EVIL**",
        "#1 !2 EVIL",
        "/merge EVIL",
        "www.EVIL.org",
        "EVIL :smile:",
        "--> EVIL <!--",
        "$EVIL$ ~~x~~",
        "%v1 EVIL",
    ];
    for text in hostile {
        let quoted = serde_json::to_string(text).unwrap();
        let policy = |value, more: &str| {
            let rule = format!(
                "kind: fixed, set: queue.weight, groups: [{quoted}, atlher], objects: {{{quoted}: x}}, values: {{{quoted}: {value}, atlher: 5}}"
            );
            file_policy(&[&rule])
                .replace("atlpr: {}", &format!("{quoted}: {{}}"))
                .replace("rule1", &quoted)
                + more
        };
        let reason = serde_json::to_string(&format!("{text}\n/merge\n\n# {text}")).unwrap();
        let overrides = format!(
            "overrides: [{{rule: {quoted}, group: atlher, value: 6, until: 2999-01-01, reason: {reason}}}]"
        );
        let markdown = change(&policy(1, ""), &policy(9, &overrides)).run(REVIEW).exits(0).stdout;
        let (mut in_code, mut cells) = (0, 0);
        for event in Parser::new_ext(
            &markdown,
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH,
        ) {
            match event {
                Event::Code(code) => {
                    in_code += usize::from(code.replace('\u{2060}', "").contains(text))
                }
                Event::Text(plain) => assert!(
                    !plain.contains("EVIL") && !plain.contains(['@', '/']),
                    "{plain:?} in:\n{markdown}"
                ),
                Event::Start(Tag::TableCell) => cells += 1,
                Event::Start(
                    Tag::Heading { .. }
                    | Tag::Paragraph
                    | Tag::List(_)
                    | Tag::Item
                    | Tag::Table(_)
                    | Tag::TableHead
                    | Tag::TableRow,
                )
                | Event::End(_) => {}
                other => panic!("{other:?} in:\n{markdown}"),
            }
        }
        assert!(
            in_code >= 6
                && cells == 21
                && markdown.lines().all(|line| !line.trim_start().starts_with('/')),
            "{markdown}"
        );
    }
}

#[test]
fn the_manual_shows_a_real_comment() {
    let example = repository().join("examples/freiburg");
    let policy = std::fs::read_to_string(example.join("freiburg.yaml")).unwrap();
    let site = change(
        &policy,
        &policy.replace("window: 14d", "window: 7d").replace("max_step: 20000", "max_step: 5000"),
    );
    let data = format!(
        "--records {0}/records.jsonl --snapshot {0}/snapshot.json --at 2026-01-15T00:20:00Z",
        example.display()
    );
    let markdown =
        site.run(&format!("plan --policy new --base old {data} --format markdown")).exits(0).stdout;
    let start = markdown.split_once("\n#### Entitlements").unwrap().0;
    let quoted: String =
        start.lines().map(|line| format!("> {line}").trim_end().to_owned() + "\n").collect();
    assert!(
        std::fs::read_to_string(repository().join("docs/reference/merge-requests.md"))
            .unwrap()
            .contains(&quoted),
        "the manual lacks:\n{quoted}"
    );
}

#[test]
fn validate_writes_what_each_forge_shows_in_a_diff() {
    let site = Site::new();
    site.write("a,b.yaml", weights([1; 4]).replace("nemo: {}", "nemo: {'100%': 1}"));
    let annotation = site.run("validate --format github").exits(1).stdout;
    assert!(annotation.starts_with("::error file=a%2Cb.yaml,line=4,col=19,endColumn=24,title=fairsync::unknown key `100%25`; "), "{annotation}");
    let finding = site.run("validate --format gitlab").exits(1).json()[0].clone();
    assert_eq!(finding["location"], serde_json::json!({"path": "a,b.yaml", "lines": {"begin": 4}}));
    assert!(
        ["description", "check_name", "fingerprint", "severity"]
            .iter()
            .all(|field| finding[field].is_string())
    );
    site.write("a,b.yaml", weights([1; 4]));
    assert_eq!(site.run("validate --format gitlab").exits(0).json(), serde_json::json!([]));
}
