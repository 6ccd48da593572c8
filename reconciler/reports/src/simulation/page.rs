//! A simulation as one HTML file.

use fairsync_simulator::{GroupOutcome, Outcome, Report};
use maud::html;

use super::cells::size;
use crate::document::Block;
use crate::document_html::blocks;
use crate::html::{self, Bar, BarChart, LineChart, Markup, Series, on_common_axes};

const MOST_PLOTTED: usize = 8;
pub const MOST_ROWS: usize = 200;

pub fn page(report: &Report, summary: &[Block], details: &[Block]) -> String {
    let body = html! {
        (blocks(summary))
        @if report.forecast.jobs > 0 { (plots(report)) h2 { "Figures" } }
        @if report.forecast.jobs > 0 && report.forecast.groups.len() > MOST_ROWS {
            p.dim { "The tables have the " (MOST_ROWS) " largest groups. The text and the JSON have all." }
        }
        (blocks(details))
    };
    html::page(&format!("Forecast for {}", report.site), body)
}

/// The forecast, and what it is set against.
fn runs(report: &Report) -> Vec<(&'static str, &Outcome)> {
    let base = report.base.iter().map(|base| ("base", base));
    let recorded = report.error.iter().map(|error| ("recorded", &error.recorded));
    [("forecast", &report.forecast)].into_iter().chain(base).chain(recorded).collect()
}

fn plots(report: &Report) -> Markup {
    let mut groups: Vec<_> = report.forecast.groups.iter().collect();
    groups.sort_by(|a, b| size(b.1).total_cmp(&size(a.1)));
    let (all, runs) = (groups.len(), runs(report));
    groups.truncate(MOST_PLOTTED);
    let bars = |title: &str, series: &[(&str, &Outcome, Figure)]| {
        let bar = |&(name, _): &(&String, _)| Bar {
            label: name.clone(),
            values: series.iter().map(|(_, run, figure)| figure(run.groups.get(name)?)).collect(),
        };
        let series: Vec<_> = series.iter().map(|one| one.0).collect();
        BarChart { title, series: &series, bars: groups.iter().map(bar).collect() }.render()
    };
    let due: Figure = |group| Some(group.due? * 100.0);
    let delivered: Figure = |group| Some(group.delivered? * 100.0);
    let waited: Figure = |group| Some(group.wait_median_seconds? as f64 / 3_600.0);
    let shares = runs.iter().take(2).map(|&(label, run)| (label, run, delivered));
    let shares: Vec<_> = shares.chain([("due", &report.forecast, due)]).collect();
    let waits: Vec<_> = runs.iter().map(|&(label, run)| (label, run, waited)).collect();
    let of_groups = groups.iter().map(|&(name, group)| {
        let mut chart =
            over_time(report, name, |run| Some(&run.groups.get(name)?.delivered_over_time));
        let points = vec![(report.from, due(group))];
        chart.series.push(Series { label: "due, as a mean".to_owned(), points, steps: true });
        chart
    });
    let of_clusters = report.forecast.clusters.keys().map(|name| {
        over_time(report, name, |run| Some(&run.clusters.get(name)?.utilization_over_time))
    });
    html! {
        @if all > groups.len() { p.dim { "The plots show the " (groups.len()) " largest of " (all) " groups." } }
        .charts { (bars("Share of all charge, in percent", &shares)) (bars("Median wait up to the end, in hours", &waits)) }
        h2 { "Shares over time, in percent" }
        (on_common_axes(of_groups.collect()))
        h2 { "Utilization over time, in percent" }
        (on_common_axes(of_clusters.collect()))
    }
}

type Figure = fn(&GroupOutcome) -> Option<f64>;

/// A line for each run, from its fractions for the equal parts of the span.
fn over_time<'a>(
    report: &'a Report,
    title: &'a str,
    fractions: impl Fn(&'a Outcome) -> Option<&'a Vec<Option<f64>>>,
) -> LineChart<'a> {
    let Report { from, to, .. } = *report;
    let line = |(label, run): (&str, &'a Outcome)| {
        let parts = fractions(run)?;
        let times = (0..).map(|part| from + (to - from) / parts.len().max(1) as i32 * part);
        let points = times.zip(parts.iter().map(|part| Some((*part)? * 100.0))).collect();
        Some(Series { label: label.to_owned(), points, steps: true })
    };
    LineChart { title, from, to, series: runs(report).into_iter().filter_map(line).collect() }
}
