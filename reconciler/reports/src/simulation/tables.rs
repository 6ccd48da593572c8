//! The figures by group and by cluster. An error is the replay's figure less the recorded one.

use fairsync_model::text::grouped;
use fairsync_simulator::{GroupOutcome, Miss, Report};

use super::cells::{signed_duration, size, wait};
use crate::document::{Block, Inline, name, own};
use crate::numbers::{percent, points};

/// What is known of one group.
struct Row<'a> {
    forecast: &'a GroupOutcome,
    /// Nothing without a base, and nothing inside where the base lacks the group.
    base: Option<Option<&'a GroupOutcome>>,
    miss: Miss,
}

fn line(first: &str, cells: impl IntoIterator<Item = Option<String>>) -> Vec<Inline> {
    let cells = cells.into_iter().map(|cell| own(cell.unwrap_or_else(|| "-".to_owned())));
    [name(first)].into_iter().chain(cells).collect()
}

/// `headers` are for a report without a base, and with one.
fn table(report: &Report, headers: [&'static [&'static str]; 2], rows: Vec<Vec<Inline>>) -> Block {
    let header = headers[usize::from(report.base.is_some())];
    Block::Table { alignment: &"lrrrrrrr"[..header.len()], header, rows }
}

/// The `most` largest, in the order of the tree.
fn by_group(
    report: &Report,
    most: usize,
    cells: impl Fn(Row) -> Vec<Option<String>>,
) -> Vec<Vec<Inline>> {
    let groups = &report.forecast.groups;
    let row = |(group, forecast): (&String, &GroupOutcome)| {
        let above =
            std::iter::successors(forecast.parent.as_ref(), |g| groups.get(*g)?.parent.as_ref());
        let base = report.base.as_ref().map(|base| base.groups.get(group));
        let miss = report.error.as_ref().and_then(|error| error.groups.get(group).copied());
        let cells = cells(Row { forecast, base, miss: miss.unwrap_or_default() });
        line(&("  ".repeat(above.count()) + group), cells)
    };
    let mut largest = Vec::from_iter(groups.iter().enumerate());
    largest.sort_by(|a, b| size(b.1.1).total_cmp(&size(a.1.1)));
    largest.truncate(most);
    largest.sort_by_key(|&(position, _)| position);
    largest.into_iter().map(|(_, group)| row(group)).collect()
}

pub fn shares(report: &Report, most: usize) -> Block {
    let rows = by_group(report, most, |Row { forecast, base, miss }| {
        let mut cells = vec![forecast.due.map(percent)];
        cells.extend(base.map(|base| base?.delivered.map(percent)));
        cells.push(forecast.delivered.map(percent));
        cells.push(miss.delivered.map(|miss| points(miss * 100.0)));
        cells.push(forecast.utilization.map(percent));
        cells
    });
    let plain = &["Group", "Due", "Delivered", "Own error", "Utilization"];
    table(report, [plain, &["Group", "Due", "Base", "Delivered", "Own error", "Utilization"]], rows)
}

pub fn waits(report: &Report, most: usize) -> Block {
    let rows = by_group(report, most, |Row { forecast, base, miss }| {
        let mut cells = vec![Some(grouped(forecast.jobs))];
        let mut add = |figure: fn(&GroupOutcome) -> Option<i64>, miss: Option<i64>| {
            let shown = |group: &GroupOutcome| Some(wait(group, figure(group)?));
            cells.extend(base.map(|base| shown(base?)));
            cells.extend([shown(forecast), miss.map(signed_duration)]);
        };
        add(|group| group.wait_median_seconds, miss.wait_median_seconds);
        add(|group| group.wait_p95_seconds, miss.wait_p95_seconds);
        cells
    });
    let plain = &["Group", "Jobs", "Median", "Own error", "95th percentile", "Own error"];
    let compared =
        &["Group", "Jobs", "Base", "Median", "Own error", "Base", "95th percentile", "Own error"];
    table(report, [plain, compared], rows)
}

pub fn clusters(report: &Report) -> Block {
    let rows = report.forecast.clusters.iter().map(|(cluster, forecast)| {
        let of = |outcome: &fairsync_simulator::Outcome| {
            outcome.clusters.get(cluster)?.utilization.map(percent)
        };
        let mut cells = vec![Some(grouped(forecast.capacity.cores))];
        cells.extend(report.base.as_ref().map(of));
        cells.push(of(&report.forecast));
        cells.push(report.error.as_ref().and_then(|error| of(&error.recorded)));
        line(cluster, cells)
    });
    let plain = &["Cluster", "Cores", "Utilization", "Recorded"];
    table(report, [plain, &["Cluster", "Cores", "Base", "Utilization", "Recorded"]], rows.collect())
}
