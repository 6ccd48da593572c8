//! The tables of routes, metrics, problems and settings name what exists, and all of it.
//!
//! No one daemon shows every route and metric, so those are read from the source.

use std::collections::BTreeSet;

use fairsync_model::{ClusterKind, Problem};
use regex::Regex;

use crate::page::{Page, assert_none, differences, listed, read, repository};

#[track_caller]
fn assert_lists(label: &str, named: BTreeSet<String>, real: impl IntoIterator<Item = String>) {
    let table = format!("the table under <!-- {label} -->");
    assert_none(differences(&table, &named, &real.into_iter().collect()));
}

fn spans(label: &str) -> BTreeSet<String> {
    listed(label).into_iter().flatten().collect()
}

fn found(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

#[test]
fn routes() {
    let parameter = Regex::new(r"/(\{\w+\}|[A-Z]+)").unwrap();
    let route = |method: &str, path: &str| {
        let path = parameter.replace_all(path.split('?').next().unwrap(), "/*");
        format!("{} {path}", method.to_uppercase())
    };
    let mut served = Vec::new();
    for call in read("reconciler/daemon/src/http/mod.rs").unwrap().split(".route(").skip(1) {
        let call = call.split(';').next().unwrap();
        let methods = found(r"\b(get|post|put|patch|delete)\(", call);
        served.extend(methods.iter().map(|method| route(method, call.split('"').nth(1).unwrap())));
    }
    let named = spans("routes").into_iter().map(|span| {
        let (method, path) = span.split_once(' ').unwrap_or(("", &span));
        route(method, path)
    });
    assert_lists("routes", named.collect(), served);
}

#[test]
fn metrics() {
    let fixed = read("reconciler/daemon/src/metrics.rs").unwrap();
    let of_rules = read("reconciler/model/src/figure.rs").unwrap();
    let real =
        [found(r#"scrape\s*\.\w+\(\s*"(\w+)""#, &fixed), found(r#"\(\s*"(\w+)",\s*""#, &of_rules)];
    assert_lists("metrics", spans("metrics"), real.concat());
}

#[test]
fn problems() {
    assert_lists("problems", spans("problems"), Problem::KINDS.map(String::from));
}

#[test]
fn settings() {
    let all = ClusterKind::ALL.into_iter().flat_map(ClusterKind::settings);
    assert_lists("settings", spans("settings"), all.map(|(name, _)| name.to_string()));
}

/// Those in the steps for contributors.
#[test]
fn source_files() {
    let page = Page::parse("docs/contributing.md", &read("docs/contributing.md").unwrap());
    let locate = |path: &str| ["reconciler", "."].map(|top| repository().join(top).join(path));
    let paths = page.spans.iter().filter(|(_, span)| span.ends_with(".rs") || span.ends_with('/'));
    let gone = paths.filter(|(_, path)| !locate(path).iter().any(|path| path.exists()));
    assert_none(gone.map(|(place, path)| format!("{place}: there is no {path}")));
}
