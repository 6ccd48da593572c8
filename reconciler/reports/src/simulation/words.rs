//! Who gains and who loses, in a few sentences.

use fairsync_model::text::count;
use fairsync_simulator::{GroupOutcome, Outcome, OwnError, Report};

use super::cells::{duration, wait};
use crate::document::{Line, name, own, some_of, text};
use crate::numbers::percent;

/// Smaller moves go without a word: half a point of all charge, and a tenth of a wait or a minute.
const LEAST_MOVE: f64 = 0.005;
const LEAST_SECONDS: i64 = 60;

/// A group, how far it moves, and that in words.
type Move<'a> = (&'a str, f64, String);

pub fn points(report: &Report) -> Vec<Line> {
    let mut points = Vec::new();
    if !report.what_if.is_empty() {
        points.push(vec![own("What if "), text(report.what_if.join(", and ")), own(":")]);
    }
    match &report.base {
        _ if report.forecast.jobs == 0 => {}
        Some(base) if base.jobs > 0 => points.extend(against_base(&report.forecast, base)),
        _ => points.extend(against_due(&report.forecast)),
    }
    let groups = report.forecast.groups.iter().filter(|(_, group)| group.too_large > 0);
    let dropped = groups
        .map(|(name, group)| (&**name, group.too_large as f64, count(group.too_large, "job")));
    points.extend(both_ways(dropped.collect(), ["Left out, as too large: ", ""], None));
    points.extend(report.error.as_ref().and_then(own_error));
    points
}

fn against_base(forecast: &Outcome, base: &Outcome) -> Vec<Line> {
    let pairs = || {
        let groups = forecast.groups.iter();
        groups.filter_map(|(name, new)| Some((&**name, base.groups.get(name)?, new)))
    };
    let shares = pairs().filter_map(|(name, old, new)| {
        let (old, new) = (old.delivered?, new.delivered?);
        let words = format!("{} → {} of all charge", percent(old), percent(new));
        ((new - old).abs() >= LEAST_MOVE).then_some((name, new - old, words))
    });
    // The waits of other jobs say nothing.
    let alike = pairs().filter(|(_, old, new)| old.too_large == new.too_large);
    let waits = alike.filter_map(|(name, old, new)| {
        let moved = |what: &str, figure: fn(&GroupOutcome) -> Option<i64>| {
            let (from, to) = (figure(old)?, figure(new)?);
            let words = format!("{what} {} → {}", wait(old, from), wait(new, to));
            let counts = (to - from).abs() >= LEAST_SECONDS.max(from / 10);
            counts.then_some((name, (from - to) as f64, words))
        };
        moved("median", |group| group.wait_median_seconds)
            .or_else(|| moved("95th percentile", |group| group.wait_p95_seconds))
    });
    let shares = both_ways(
        shares.collect(),
        ["Gains: ", "Loses: "],
        Some("No group's share moves by half a point."),
    );
    let labels = ["Gains time: ", "Loses time: "];
    [shares, both_ways(waits.collect(), labels, Some("No group's wait moves by a tenth."))].concat()
}

fn against_due(forecast: &Outcome) -> Vec<Line> {
    let (mut moves, mut modest, mut known) = (Vec::new(), Vec::new(), 0);
    for (group, figures) in &forecast.groups {
        let Some((due, got)) = figures.due.zip(figures.delivered) else { continue };
        known += 1;
        let is_dropped = figures.too_large > 0;
        let idle = if figures.jobs == 0 && !is_dropped { ", with no new job" } else { "" };
        let entry = (&**group, got - due, format!("{} for {}{idle}", percent(got), percent(due)));
        let waits = figures.wait_p95_seconds.is_some_and(|wait| wait >= LEAST_SECONDS);
        if (got - due).abs() >= LEAST_MOVE {
            if got > due || waits || is_dropped { moves.push(entry) } else { modest.push(entry) }
        }
    }
    let all_is_well =
        (known > 0 && modest.is_empty()).then_some("Each group gets its due, to half a point.");
    let moves = both_ways(moves, ["More than its due: ", "Less than its due: "], all_is_well);
    [moves, both_ways(modest, ["", "Less, but its jobs hardly wait: "], None)].concat()
}

/// Those that go up, and those that go down, each with the largest first.
fn both_ways(mut moves: Vec<Move>, labels: [&str; 2], if_none: Option<&str>) -> Vec<Line> {
    if moves.is_empty() {
        return if_none.into_iter().map(|words| vec![own(words)]).collect();
    }
    moves.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let line = |(label, rises): (&str, bool)| {
        let own_way = moves.iter().filter(|(_, by, _)| (*by > 0.0) == rises);
        let groups = own_way.map(|(group, _, words)| vec![name(group), own(format!(" ({words})"))]);
        let groups: Vec<Line> = groups.collect();
        (!groups.is_empty()).then(|| [vec![own(label)], some_of(groups), vec![own(".")]].concat())
    };
    labels.into_iter().zip([true, false]).filter_map(line).collect()
}

fn own_error(error: &OwnError) -> Option<Line> {
    let misses = || error.groups.values();
    let points = misses().filter_map(|miss| miss.delivered).map(f64::abs).reduce(f64::max)? * 100.0;
    let wait = duration(misses().filter_map(|miss| miss.wait_median_seconds).map(i64::abs).max()?);
    Some(vec![own(format!(
        "Own error: a replay of the policy in force misses the records by up to {points:.1} points of a share, and {wait} of a median wait."
    ))])
}
