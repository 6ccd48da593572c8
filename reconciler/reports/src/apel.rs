//! What a run of `fairsync apel` found and did.

use anstyle::Style;
use fairsync_apel::{Outcome, Report, Totals};
use fairsync_model::Decimal;
use fairsync_model::text::{count, grouped, hours};

use crate::table::Table;
use crate::{BAD, BOLD, GOOD, NOTICE, paint};

pub fn text(reports: &[Report]) -> String {
    match reports {
        [] => "Nothing to report: `publish_since` has not come.\n".to_owned(),
        _ => reports.iter().map(month).collect::<Vec<_>>().join("\n"),
    }
}

/// Seconds as hours.
pub(crate) fn in_hours(seconds: i128) -> String {
    hours(Decimal::from_millionths(seconds.saturating_mul(fairsync_model::MILLION)))
}

fn month(report: &Report) -> String {
    let zeroed = match report.zeroed {
        0 => String::new(),
        rows => format!(", with {} set to 0", count(rows, "old row")),
    };
    let (style, outcome) = match &report.outcome {
        Outcome::Published => {
            (GOOD, format!("queued in {}{zeroed}", count(report.messages, "message")))
        }
        Outcome::Pending => (NOTICE, format!("would be published{zeroed}")),
        Outcome::Unchanged => (Style::new(), "nothing new to send".to_owned()),
        Outcome::Skipped(why) => (Style::new(), format!("skipped: {why}")),
        Outcome::Refused(why) => (BAD, format!("refused: {why}")),
    };
    let mut out =
        format!("{} {}\n", paint(BOLD, &format!("{}:", report.month)), paint(style, &outcome));
    if report.totals.values().any(|by_vo| !by_vo.is_empty()) {
        out += &totals(report);
    }
    for (site, &records) in &report.excluded {
        out +=
            &format!("  Excluded: {} of {}\n", count(records, "record"), paint(Style::new(), site));
    }
    out += &unreported(report);
    out.extend(report.notes.iter().map(|note| format!("  Note: {}\n", paint(Style::new(), note))));
    out
}

fn totals(report: &Report) -> String {
    let mut table = Table::new("llrrrrr");
    table
        .row(BOLD, ["Site", "VO", "Jobs", "Wall hours", "CPU hours", "Normalised wall", "× cores"]);
    for (site, by_vo) in &report.totals {
        for (vo, &Totals { jobs, wall, cpu, normalised_wall, work, .. }) in by_vo {
            let start = [site.clone(), vo.clone(), grouped(jobs)];
            let durations = [wall, cpu, normalised_wall, work].map(in_hours);
            table.row(Style::new(), start.into_iter().chain(durations));
        }
    }
    table.render("  ")
}

fn unreported(report: &Report) -> String {
    let mut out = String::new();
    for (site, reasons) in &report.unreported {
        for (why, some) in reasons {
            let head = format!("Not reported: {} of {site}; {why}", count(some.count, "record"));
            out += &format!("  {}\n", paint(NOTICE, &head));
            let more = some.count - some.record_ids.len() as u64;
            let rest =
                (more > 0).then(|| format!("and {} more, which --list shows", grouped(more)));
            for line in some.record_ids.iter().chain(&rest) {
                out += &format!("    {}\n", paint(Style::new(), line));
            }
        }
    }
    out
}
