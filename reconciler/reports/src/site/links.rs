//! Addresses of the pages. They are relative, so a proxy may serve them under any path.
//! Names go in the query, where not even `..` means anything.

use fairsync_model::{JournalEntry, stamp};

use super::{Moment, Place, Range, Visit};

pub type Query = Vec<(&'static str, String)>;

pub fn path(place: Place) -> &'static str {
    match place {
        Place::Front => "./",
        Place::Group => "group",
        Place::Explanation => "explain",
        Place::History => "history",
        Place::Statement => "statement",
    }
}

pub fn address(place: Place, query: Query) -> String {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    let mark = if query.is_empty() { "" } else { "?" };
    format!("{}{mark}{}", path(place), query.replace("%3A", ":"))
}

/// What a visit is about, whatever its range and its page.
pub fn subject(visit: &Visit) -> Query {
    let group = if visit.place == Place::Group { "name" } else { "group" };
    let filter = &visit.filter;
    let all = [
        (group, visit.group.as_deref()),
        ("q", visit.search.as_deref()),
        ("rule", filter.rule.as_deref()),
        ("cause", filter.cause.map(|cause| cause.name())),
        ("outcome", filter.outcome.map(|outcome| outcome.name())),
    ];
    all.into_iter().filter_map(|(key, value)| Some((key, value?.to_owned()))).collect()
}

/// The same page over the same range, with more to its query.
pub fn again(visit: &Visit, more: Query) -> String {
    address(visit.place, [subject(visit), visit.range.query(), more].concat())
}

pub fn front(range: &Range) -> String {
    address(Place::Front, range.query())
}

pub fn group(name: &str, range: &Range) -> String {
    address(Place::Group, [vec![("name", name.to_owned())], range.query()].concat())
}

pub fn statement(group: &str, rule: Option<&str>) -> String {
    let rule = rule.map(|rule| ("rule", rule.to_owned()));
    address(Place::Statement, [("group", group.to_owned())].into_iter().chain(rule).collect())
}

/// The plan's number tells apart plans of the same second.
pub fn explanation(moment: &Moment, group: &str, rule: Option<&str>) -> String {
    let plan = [("at", stamp(moment.plan.at)), ("plan", moment.id.to_string())];
    let rule = rule.map(|rule| ("rule", rule.to_owned()));
    let query = [("group", group.to_owned())].into_iter().chain(rule).chain(plan);
    address(Place::Explanation, query.collect())
}

/// Of the plans of one second, a later one only confirms the first's writes.
pub fn change(entry: &JournalEntry) -> String {
    let (group, rule) = (entry.group.clone(), entry.rule.clone());
    let pinned = [("at", stamp(entry.time)), ("plan", "first".to_owned())];
    address(Place::Explanation, [[("group", group), ("rule", rule)], pinned].concat())
}
