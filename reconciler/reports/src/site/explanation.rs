//! The page to send to a group. It leaves out authors, operators, and the plan's warnings, which
//! may name records.

use fairsync_model::PlannedSetting;
use fairsync_model::text::short;
use maud::html;

use super::moment::distinct;
use super::words::{amount, figure, of_its_due, percent, when};
use super::{Moment, Share, Visit, chooser, grants, links};
use crate::explain::verdict;
use crate::flow::Flow;
use crate::html::{Markup, list, text, tiles};

/// `moment` holds this group alone. With `only`, one rule is explained.
pub fn body(visit: &Visit, moment: &Moment, group: &str, only: Option<&str>) -> Markup {
    let plan = &moment.plan;
    let shared = moment.shares.iter().map(|share| &*share.rule);
    let rules = distinct(moment.rules().into_iter().chain(shared));
    let only = only.filter(|only| rules.contains(only));
    let funds = grants::summary(moment, group);
    html! {
        nav {
            a href="./" { "← All groups" }
            a href=(links::group(group, &visit.range)) { "This group today" }
            a href=(links::explanation(moment, group, only)) rel="bookmark" { "Link to this explanation" }
            @if only.is_some() && rules.len() > 1 { a href=(links::explanation(moment, group, None)) { "All its rules" } }
        }
        p.dim { "The plan recorded on " (when(plan.at)) ", under revision " (text(short(&plan.revision))) "." }
        @for &rule in rules.iter().filter(|&&rule| only.is_none_or(|only| only == rule)) {
            h2 { "Rule " (text(rule)) @if let Some(rule) = plan.rule(rule) { " (" (text(&rule.kind)) ")" } }
            @if let Some(share) = moment.share(rule, group) { h3 { "Due and delivered" } (list(&shares(moment, share))) }
            @for setting in moment.settings_of(rule) { (steps(setting)) }
        }
        @if !funds.is_empty() { h2 { "Grants" } (list(&funds)) }
        h2 { "Another day" }
        (chooser::day(group, Some(visit.day.unwrap_or(plan.at.date_naive()))))
    }
}

/// A suspension is the one step that names a person.
pub fn impersonal(step: &str) -> String {
    match step.split_once("suspended by ") {
        Some((start, _)) => format!("{start}suspended by an operator"),
        None => step.to_owned(),
    }
}

fn steps(setting: &PlannedSetting) -> Markup {
    let figures = setting.figures.iter();
    let figures: Vec<_> =
        figures.map(|(&f, &n)| (f.label(), figure(f, n), String::new())).collect();
    html! {
        h3 { (text(&setting.setting)) " on " (text(&setting.cluster)) }
        ol { @for step in &setting.explanation { li { (text(&impersonal(step))) } } }
        p.note { strong { (text(&verdict(setting))) } }
        @if !figures.is_empty() { (tiles(&figures)) }
    }
}

fn shares(moment: &Moment, share: &Share) -> Vec<String> {
    let (rule, units) = (moment.plan.rule(&share.rule), moment.units(&share.rule));
    let recorded =
        [rule.and_then(|r| r.contributed.as_ref()), rule.and_then(|r| r.consumed.as_ref())];
    let (sums, percents) =
        ([share.standing.contributed, share.standing.consumed], share.percents());
    let sentence = |flow: Flow| {
        let (title, verb) = flow.of([("Due", "contributed"), ("Delivered", "used")]);
        let (unit, seconds) = flow.of(units.each_ref());
        let window = flow.of(recorded).map(|usage| (usage.from, usage.to)).or(share.watched);
        let half_life = flow.of(recorded).and_then(|usage| usage.half_life);
        let decay = half_life.map(|age| format!(" Usage counts half after {age}."));
        match (flow.of(percents), flow.of(sums).zip(window)) {
            (Some(part), Some((sum, (from, to)))) => format!(
                "{title}: {}. It {verb} {} of the {} {unit} of the rule's groups from {} to {}.{}",
                percent(part),
                amount(sum, *seconds),
                amount(flow.of(share.totals), *seconds),
                when(from),
                when(to),
                decay.unwrap_or_default()
            ),
            (Some(part), None) => {
                format!("{title}: {} of all usage, by the policy.", percent(part))
            }
            (None, Some(_)) => format!("{title}: no group has {verb} anything in that time."),
            (None, None) => {
                format!("{title}: unknown. No usage is on record, or it could not be read.")
            }
        }
    };
    let mut lines = Vec::from(Flow::BOTH.map(sentence));
    lines.extend(of_its_due(percents).map(|part| format!("So it got {part} of its due.")));
    if sums.iter().all(Option::is_some) && units[0] != units[1] {
        lines.push(
            "The two amounts are in different units, so only their percentages compare.".to_owned(),
        );
    }
    if share.watched.is_some() && Flow::Consumed.of(percents).is_some() {
        lines.push("This rule does not act on what is used. That figure is from the records as they are stored today.".to_owned());
    }
    lines
}
