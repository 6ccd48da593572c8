//! Problems, the revision in force, and how fresh the records are.

use fairsync_model::text::{count, excerpt, grouped, short};
use fairsync_model::{Mode, RuleState, Span, Time, stamp};
use maud::html;

use super::Duty;
use crate::html::{Markup, list, prose, table, text, tiles};
use crate::status::{Report, revision};

/// Of problems, warnings or rules.
const MOST: usize = 20;

/// The first few, and how many more there are.
pub fn some(all: &[String]) -> Markup {
    let more = all.len().saturating_sub(MOST);
    let more =
        (more > 0).then(|| format!("and {} more, which `fairsync status` lists", grouped(more)));
    list(&Vec::from_iter(all.iter().take(MOST).map(|one| excerpt(one, 600)).chain(more)))
}

pub fn problems(report: &Report, duty: Duty, has_plan: bool) -> Markup {
    let status = &report.status;
    let mut problems: Vec<_> = report.problems.iter().map(|problem| problem.text.clone()).collect();
    if !report.daemon_running && duty == Duty::StandsBy {
        problems.push("no daemon reconciles this site".to_owned());
    }
    problems.extend(report.undelivered());
    let warnings = report.warnings();
    html! {
        @if problems.is_empty() { p.calm #problems { "✓ No problems" } }
        @else { .alert #problems { strong { "✗ " (count(problems.len(), "problem")) } (some(&problems)) } }
        @match duty {
            Duty::StandsBy => p.note { "This instance is a standby. It shows what the leader has stored in the ledger." },
            Duty::KeepsRecords => p.note { "This daemon follows no policy: it only keeps records." },
            Duty::Reconciles => {}
        }
        @if !has_plan && duty != Duty::KeepsRecords { p.note { "There is no plan yet, so there are no shares or values to show." } }
        @if status.mode == Mode::DryRun { p.note { "This is a dry run: nothing is written." } }
        @for order in &report.suspensions { p.note { (text(&format!("Writes for {} are {}", order.scope(), order.describe()))) } }
        @if !warnings.is_empty() {
            details.note open[warnings.len() <= 3] { summary { (count(warnings.len(), "warning")) } (some(&warnings)) }
        }
    }
}

/// How long ago, and when.
fn age(report: &Report, time: Option<Time>) -> (String, String) {
    time.map_or(("never".to_owned(), String::new()), |time| {
        (format!("{} ago", Span::roughly(time, report.at)), stamp(time))
    })
}

pub fn state(report: &Report) -> Markup {
    let (status, source) = (&report.status, &report.status.source);
    let timed = |label, time| {
        let (ago, when) = age(report, time);
        (label, ago, when)
    };
    let in_force = status.in_force.as_ref().map_or("none", |revision| short(&revision.id));
    let applied = if status.applied == status.in_force { "applied" } else { "not applied in full" };
    let remark = status.in_force.as_ref().map_or("", |_| applied);
    let mut rules: Vec<_> = status.rules.iter().collect();
    rules.sort_by_key(|rule| rule.state == RuleState::InSync);
    let more = rules.len().saturating_sub(MOST);
    let rules = rules.into_iter().take(MOST).map(|rule| {
        let sign = match rule.state {
            RuleState::InSync => "✓",
            RuleState::Converging | RuleState::Pending => "→",
            RuleState::Held | RuleState::Suspended => "‖",
            RuleState::Failing => "✗",
        };
        let state = format!("{sign} {}", rule.state.name()).replace([' ', '_'], "\u{a0}");
        vec![text(&rule.rule), text(&state), prose(&excerpt(&rule.reason, 600))]
    });
    let mut facts = Vec::new();
    if !source.location.is_empty() {
        facts.push(format!(
            "Source: {}, read {}",
            source.location,
            age(report, source.last_read).0
        ));
    }
    if status.in_force.as_ref().is_some_and(|revision| revision.author.is_some()) {
        facts.push(format!("In force: {}", revision(&status.in_force)));
    }
    for (name, other) in [("Wanted", &source.wanted), ("Last applied in full", &status.applied)] {
        facts.extend((*other != status.in_force).then(|| format!("{name}: {}", revision(other))));
    }
    let lost = source.rewritten.iter();
    facts.extend(lost.map(|lost| format!("A force-push took {} out of the history", short(lost))));
    html! {
        (tiles(&[
            ("Revision in force", in_force.to_owned(), remark.to_owned()),
            timed("Last cycle", status.last_cycle),
            timed("Last success", status.last_success),
            timed("Usage last read", status.usage_at),
        ]))
        @for fact in &facts { p.dim.fact { (text(fact)) } }
        @if !status.rules.is_empty() { (table("Rules", "lll", &["Rule", "State", "Why"], &Vec::from_iter(rules))) }
        @if more > 0 { p.dim { "And " (count(more, "more rule")) ", which " code { "fairsync status" } " lists." } }
    }
}

pub fn freshness(report: &Report) -> Markup {
    let records = &report.records;
    let row = |name: &str, time| {
        let (ago, when) = age(report, time);
        vec![text(name), text(&ago), text(&when)]
    };
    let collectors = records
        .collectors
        .iter()
        .map(|beat| row(&format!("{} on {}", beat.collector, beat.site_id), Some(beat.time)));
    let clusters = report.last_seen.iter().map(|(cluster, &seen)| row(cluster, seen));
    html! {
        @if records.collectors.is_empty() { p { "No collector has reported to this ledger." } }
        @else { (table("How far each collector has read", "lrr", &["Collector", "Up to", "Time"], &Vec::from_iter(collectors))) }
        @if !report.last_seen.is_empty() {
            (table("Each cluster's newest record or report, when usage was last read", "lrr", &["Cluster", "Seen", "Time"], &Vec::from_iter(clusters)))
        }
        @if records.spooled_files + records.spool_files_set_aside > 0 {
            p.note { "Spool files that wait for the ledger: " (records.spooled_files) ". Set aside: " (records.spool_files_set_aside) "." }
        }
        @if records.refused_count > 0 {
            p.note { "Refused records: " (grouped(records.refused_count)) ". " code { "fairsync export --refused" } " has them." }
        }
    }
}
