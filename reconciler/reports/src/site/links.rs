//! Addresses of the pages. They are relative, so a proxy may serve them under any path.
//! Names go in the query, where not even `..` means anything.

use fairsync_model::{JournalEntry, stamp};

use super::{Moment, Range};

fn address<'a>(path: &str, query: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    format!("{path}?{}", query.replace("%3A", ":"))
}

pub fn front(range: &Range) -> String {
    address("./", range.query())
}

pub fn group(name: &str) -> String {
    address("group", [("name", name.to_owned())])
}

/// The plan's number tells apart plans of the same second.
pub fn explanation(moment: &Moment, group: &str, rule: Option<&str>) -> String {
    let plan = [("at", stamp(moment.plan.at)), ("plan", moment.id.to_string())];
    let rule = rule.map(|rule| ("rule", rule.to_owned()));
    address("explain", [("group", group.to_owned())].into_iter().chain(rule).chain(plan))
}

/// Of the plans of one second, a later one only confirms the first's writes.
pub fn change(entry: &JournalEntry) -> String {
    let (group, rule) = (entry.group.clone(), entry.rule.clone());
    let pinned = [("at", stamp(entry.time)), ("plan", "first".to_owned())];
    address("explain", [("group", group), ("rule", rule)].into_iter().chain(pinned))
}

/// The page of a group, or the front page, over another range.
pub fn plots(group: Option<&str>, range: &str) -> String {
    let query = group.map(|name| ("name", name.to_owned())).into_iter();
    address(if group.is_some() { "group" } else { "./" }, query.chain([("range", range.into())]))
        + "#plots"
}
