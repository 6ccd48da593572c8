//! The tables of routes, metrics, problems and settings name what exists, and all of it.
//!
//! No one daemon shows every route and metric, so those are read from the source.

use std::collections::BTreeSet;

use fairsync_model::{ClusterKind, Problem};
use regex::Regex;

use crate::page::{Page, assert_none, differences, listed, read, repository, rows};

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
    for call in read("reconciler/daemon/src/http/routes.rs").unwrap().split(".route(").skip(1) {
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

/// Like `usage_seconds{group,rule,side}`.
fn metric(name: &str, labels: &[String]) -> String {
    let mut labels = labels.to_vec();
    labels.sort();
    format!("{name}{{{}}}", labels.join(","))
}

/// The labels of the gauge or counter that is made at `start`: its list, or the last `labels`.
fn labels_at(source: &str, start: usize) -> Vec<String> {
    let (before, call) = source.split_at(start);
    let argument = found(r"&(labels\b|\[[^\]]*\])", call).remove(0);
    let list = match &*argument {
        "labels" => found(r"let labels = (\[[^\]]*\])", before).pop().unwrap(),
        _ => argument,
    };
    found(r#""(\w+)""#, &list)
}

#[test]
fn metrics_and_their_labels() {
    let source = read("reconciler/daemon/src/metrics.rs").unwrap();
    let figures = found(r#"\(\s*"(\w+)",\s*""#, &read("reconciler/model/src/figure.rs").unwrap());
    let making = Regex::new(r#"scrape\s*\.(\w+)\(\s*(?:"(\w+)"|name)"#).unwrap();
    let mut real = Vec::new();
    for call in making.captures_iter(&source) {
        let labels = match &call[1] {
            "single" | "time" => Vec::new(),
            _ => labels_at(&source, call.get(0).unwrap().start()),
        };
        match call.get(2) {
            Some(name) => real.push(metric(name.as_str(), &labels)),
            // One call makes the gauges of all of a rule's figures.
            None => real.extend(figures.iter().map(|name| metric(name, &labels))),
        }
    }
    let rows = rows("metrics");
    let named = rows.iter().flat_map(|row| row[0].iter().map(|name| metric(name, &row[1])));
    assert_lists("metrics", named.collect(), real);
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
    let page = Page::parse(
        "docs/internals/contributing.md",
        &read("docs/internals/contributing.md").unwrap(),
    );
    let locate = |path: &str| ["reconciler", "."].map(|top| repository().join(top).join(path));
    let paths = page.spans.iter().filter(|(_, span)| span.ends_with(".rs") || span.ends_with('/'));
    let gone = paths.filter(|(_, path)| !locate(path).iter().any(|path| path.exists()));
    assert_none(gone.map(|(place, path)| format!("{place}: there is no {path}")));
}
