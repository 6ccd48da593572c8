//! The commands in each example's README work as they stand.

use crate::support::{Ran, Site, repository};

/// What the README's `fairsync` commands print.
fn session(example: &str) -> String {
    let directory = repository().join("examples").join(example);
    let readme = std::fs::read_to_string(directory.join("README.md")).unwrap();
    let run = |line: &str| {
        let output = Site::new().command(line).current_dir(&directory).output().unwrap();
        format!("$ fairsync {line}\n{}", Ran::from(output).exits(0).stdout)
    };
    readme.lines().filter_map(|line| line.strip_prefix("fairsync ")).map(run).collect()
}

#[test]
fn ihep() {
    insta::assert_snapshot!(session("ihep"));
}

#[test]
fn uvic() {
    insta::assert_snapshot!(session("uvic"));
}

#[test]
fn aachen() {
    insta::assert_snapshot!(session("aachen"));
}

#[test]
fn campus() {
    insta::assert_snapshot!(session("campus"));
}

#[test]
fn wlcg() {
    insta::assert_snapshot!(session("wlcg"));
}

#[test]
fn lending() {
    insta::assert_snapshot!(session("lending"));
}
