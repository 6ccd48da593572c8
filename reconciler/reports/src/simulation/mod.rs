//! What a policy will deliver: who gains and who loses first, then the figures.

mod cells;
mod page;
mod tables;
mod words;

use fairsync_model::day_or_stamp;
use fairsync_model::text::count;
use fairsync_simulator::Report;

use crate::document::{self, Block, name, own, text};

pub fn terminal(report: &Report) -> String {
    document::terminal(&titled(report))
}

pub fn markdown(report: &Report) -> String {
    document::markdown(&titled(report), usize::MAX)
}

/// One file, with no script and no outside asset.
pub fn html(report: &Report) -> String {
    page::page(report, &summary(report), &details(report, page::MOST_ROWS))
}

/// A few lines for a merge request's comment.
pub(crate) fn brief(site: &str, report: &Result<Report, String>) -> Vec<Block> {
    let heading = Block::Heading(3, vec![own("What the groups of "), name(site), own(" will get")]);
    let body = match report {
        Ok(report) => {
            let notes =
                report.forecast.notes.iter().take(3).map(|note| vec![own("Note: "), text(note)]);
            let scope = vec![own(scope(report))];
            Block::List(words::points(report).into_iter().chain([scope]).chain(notes).collect())
        }
        Err(why) => Block::Paragraph(vec![own("It could not be simulated: "), text(why)]),
    };
    vec![heading, body]
}

fn titled(report: &Report) -> Vec<Block> {
    let title = Block::Heading(2, vec![own("Forecast for "), name(&report.site)]);
    [vec![title], summary(report), details(report, usize::MAX)].concat()
}

fn summary(report: &Report) -> Vec<Block> {
    let points = Some(words::points(report)).filter(|points| !points.is_empty());
    let scope = Block::Paragraph(vec![own(scope(report))]);
    // They say what the figures leave out, so they come before them.
    let notes = section("Notes", list(&report.forecast.notes));
    points.map(Block::List).into_iter().chain([scope]).chain(notes).collect()
}

fn scope(report: &Report) -> String {
    let (from, to) = (day_or_stamp(report.from), day_or_stamp(report.to));
    let (jobs, interval) = (count(report.forecast.jobs, "job"), report.interval);
    format!("Simulated: {jobs} from {from} to {to}, with a plan every {interval}.")
}

/// With the `most` largest groups.
fn details(report: &Report, most: usize) -> Vec<Block> {
    if report.forecast.jobs == 0 {
        return section("Assumed", list(&report.assumptions));
    }
    let sections = [
        section("Shares of all charge", tables::shares(report, most)),
        section("Waits", tables::waits(report, most)),
        section("Clusters", tables::clusters(report)),
        section("Assumed", list(&report.assumptions)),
    ];
    sections.concat()
}

fn list(lines: &[String]) -> Block {
    Block::List(lines.iter().map(|line| vec![text(line)]).collect())
}

fn section(title: &str, block: Block) -> Vec<Block> {
    if block.is_empty() { Vec::new() } else { vec![Block::Heading(3, vec![own(title)]), block] }
}
