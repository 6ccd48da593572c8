//! Following a local repository or a directory.

use std::os::unix::fs::symlink;

use crate::support::daemon::*;
use crate::support::web::Server;
use crate::support::*;

#[test]
fn a_force_push_is_followed_and_the_lost_commit_can_still_be_explained() {
    let site = Site::on_files(GIT, "");
    let lost = site.push(&weights([4, 3, 2, 1]));
    let _daemon = site.start();
    site.has_applied(&lost);
    let then = mark_time();
    site.write("work/policies/lab.yaml", weights([9, 3, 2, 1]));
    site.has_applied(&site.push_all("--amend"));
    assert_eq!(site.weights(), [9, 3, 2, 1]);
    site.operate("status").says(&format!("history was rewritten by a force-push: {}", &lost[..8]));
    site.operate(&format!("explain atlher --at {then}"))
        .exits(0)
        .says(&lost[..8])
        .says("fixes the value at 4");
    site.has_applied(&site.push(&weights([8, 3, 2, 1])));
    assert!(site.status()["source"]["rewritten"].is_null());
}

#[test]
fn an_empty_missing_or_linked_site_file_is_refused_and_releases_nothing() {
    let site = Site::on_files(GIT, "");
    let good = site.push(&weights([4, 3, 2, 1]));
    let _daemon = site.start();
    site.has_applied(&good);
    let refused = |commit: String, why: &str| {
        site.reports(&format!(
            "revision {} is refused; the last good revision, {}, stays in force",
            &commit[..8],
            &good[..8]
        ));
        site.operate("status").says(why);
    };
    refused(site.push(""), "the file is empty");
    site.git("rm -q policies/lab.yaml");
    refused(
        site.push_all(""),
        "the policy is empty: this commit has no *.yaml or *.yml file in `./policies`; check `policy.path`, or to release a site's settings on purpose",
    );
    refused(site.push(weights([1; 4]).split("rules:").next().unwrap()), "has no `rules`");
    site.git("rm -q policies/lab.yaml");
    site.write("work/policies/other.yaml", weights([1; 4]).replace("site: lab", "site: other"));
    refused(site.push_all(""), "no policy file says `site: lab`");
    site.write("work/elsewhere.yaml", weights([7; 4]));
    symlink("../elsewhere.yaml", site.path("work/policies/lab.yaml")).unwrap();
    refused(site.push_all(""), "symlinks are not followed");
    site.meddle("atlher", "1");
    site.reaches([4, 3, 2, 1]);
    assert!(site.history("").iter().all(|entry| entry["outcome"] != "released"));
}

#[test]
fn a_mistake_in_another_sites_file_does_not_stop_this_one() {
    let site = Site::on_files(GIT, "");
    site.write("work/policies/other.yaml", "site: [other");
    let commit = site.push(&weights([4, 3, 2, 1]));
    let _daemon = site.start();
    site.has_applied(&commit);
    site.operate("status --check").exits(0).says("another site's file is not valid");
}

#[test]
fn a_damaged_clone_heals() {
    let site = Site::on_files(GIT, "");
    site.push(&weights([2; 4]));
    let damage = ["objects/pack", "HEAD", "config", "refs/heads"];
    for (part, value) in damage.into_iter().zip(3..) {
        let daemon = site.start();
        site.has_applied(&site.git("rev-parse HEAD"));
        daemon.stop();
        let path = site.path("state/git/clone").join(part);
        let files: Vec<_> = path
            .read_dir()
            .map_or(vec![path.clone()], |all| all.map(|file| file.unwrap().path()).collect());
        for file in files {
            std::fs::remove_file(&file).unwrap();
            std::fs::write(file, "[ garbage").unwrap();
        }
        site.push(&weights([value; 4]));
    }
    let _daemon = site.start();
    site.reaches([6; 4]);
}

#[test]
fn a_tag_a_pinned_commit_or_the_default_branch_can_be_followed() {
    let site = Site::on_files(GIT, "");
    let first = site.push(&weights([2; 4]));
    site.push(&weights([3; 4]));
    site.git("tag -a -m release v1");
    site.git("push -q origin v1");
    site.push(&weights([4; 4]));
    for (reference, value) in
        [(format!("commit: {first},"), 2), ("tag: v1,".to_owned(), 3), (String::new(), 4)]
    {
        site.configure(&format!("git: remote.git, {reference} path: policies"), FILE_CLUSTER);
        site.operate("apply").exits(0);
        assert_eq!(site.weights(), [value; 4], "{reference}");
    }
}

#[test]
fn only_a_tip_or_tag_signed_by_a_trusted_key_is_applied() {
    let site = Site::on_files(&format!("{GIT}, trusted_keys: signers"), "");
    for (key, kind) in [("trusted", "ed25519"), ("also", "rsa"), ("stranger", "ed25519")] {
        let path = site.path(key).display().to_string();
        assert!(
            std::process::Command::new("ssh-keygen")
                .args(["-q", "-N", "", "-t", kind, "-f", &path])
                .status()
                .unwrap()
                .success()
        );
    }
    site.write(
        "signers",
        format!(
            "# ours\nadmin@example.org namespaces=\"git\" {}{}",
            site.read("trusted.pub"),
            site.read("also.pub")
        ),
    );
    let key = |name| site.path(name).display().to_string();
    site.push(&weights([2; 4]));
    site.operate("apply").exits(1).says("neither the commit nor a tag of it has an SSH signature");
    site.push_all(&format!("-S{}", key("stranger")));
    site.operate("apply").exits(1).says("is not among `trusted_keys`");
    let signed = site.push_all(&format!("-S{}", key("trusted")));
    site.operate("apply").exits(0);

    site.push(&weights([3; 4]));
    let (old, new) =
        (site.git(&format!("rev-parse {signed}^{{tree}}")), site.git("rev-parse HEAD^{tree}"));
    site.write("forged", site.git(&format!("cat-file commit {signed}")).replace(&old, &new) + "\n");
    site.git(&format!("reset -q --hard {}", site.git("hash-object -t commit -w ../forged")));
    site.git("push -q --force origin HEAD");
    site.operate("apply").exits(1).says("does not match its content");
    assert_eq!(site.weights(), [2; 4]);

    site.git(&format!("tag -u {} -m approved v1", key("also")));
    site.git("push -q origin v1");
    site.operate("apply").exits(0);
    assert_eq!(site.weights(), [3; 4]);
    site.write(
        "signers",
        format!("admin@example.org valid-before=\"20200101\" {}", site.read("also.pub")),
    );
    site.operate("apply").exits(1).says("line 1 has the option valid-before");
}

#[test]
fn a_remote_that_refuses_or_never_answers_gives_an_error_and_reconciling_goes_on() {
    let refusing = Server::start(|_| {
        Some(("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"".into(), String::new()))
    });
    let silent = Server::start(|_| None);
    let site = Site::on_files(GIT, "");
    site.push(&weights([4, 3, 2, 1]));
    site.operate("apply").exits(0);
    for (server, why) in
        [(&refusing, "the remote wants credentials"), (&silent, "did not answer within 2s")]
    {
        site.configure(
            &format!("git: 'http://{}/policy.git', poll: 1s, timeout: 2s", server.address),
            FILE_CLUSTER,
        );
        let _daemon = site.start();
        site.reports(why);
        site.meddle("atlher", "1");
        site.reaches([4, 3, 2, 1]);
        site.operate("plan").exits(1).says("--last-good");
        site.operate("plan --last-good --detailed-exitcode").exits(0);
    }
}

#[test]
fn a_remote_that_always_fails_is_asked_less_and_less_often() {
    let failing = Server::start(|_| Some(("500 Broken".into(), String::new())));
    let site =
        Site::on_files(&format!("git: 'http://{}/policy.git', poll: 1s", failing.address), "");
    let _daemon = site.start_with(site.command("run --config host.yaml --verbose"));
    let waits = || -> Vec<f64> {
        let seconds = |text: &str| {
            text.strip_suffix("ms").map_or_else(
                || text.trim_end_matches('s').parse().unwrap(),
                |ms| ms.parse::<f64>().unwrap() / 1e3,
            )
        };
        site.read("log")
            .lines()
            .filter_map(|line| Some(seconds(line.split_once(" wait=")?.1)))
            .collect()
    };
    eventually("it has tried four times", || waits().len() >= 4);
    let waits = waits();
    assert!(waits[..4].is_sorted() && (6.0..=8.0).contains(&waits[3]), "{waits:?}");
    assert!(failing.requests().len() <= waits.len() + 1, "one request a try");
    site.reports("there is no good revision yet, so nothing is written");
}

#[test]
fn a_directory_is_watched_through_renames_and_swapped_links() {
    // Polling would take an hour, so each change below is seen by the watcher.
    let site = Site::on_files("dir: current, poll: 1h", "");
    let rename = |from: &str, to: &str| std::fs::rename(site.path(from), site.path(to)).unwrap();
    site.write("one/lab.yaml", weights([2; 4]));
    symlink("one", site.path("current")).unwrap();
    let _daemon = site.start();
    site.reaches([2; 4]);
    for value in [3, 4] {
        site.write("one/.lab.yaml.tmp", weights([value; 4]));
        rename("one/.lab.yaml.tmp", "one/lab.yaml");
        site.reaches([value; 4]);
    }
    site.write("two/lab.yaml", weights([5; 4]));
    symlink("two", site.path("next")).unwrap();
    rename("next", "current");
    site.reaches([5; 4]);
    site.write("two/lab.yaml", weights([6; 4]));
    site.reaches([6; 4]);
}
