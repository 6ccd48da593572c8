//! The page to send to a group. It leaves out authors, operators, and the plan's warnings, which
//! may name records.

use fairsync_model::text::short;
use fairsync_model::{PlannedSetting, stamp};
use maud::html;

use super::words::{amount, figure};
use super::{Moment, Share, links};
use crate::explain::verdict;
use crate::flow::Flow;
use crate::html::{Markup, list, page, text, tiles};
use crate::numbers::points;

/// `moment` holds this group alone. With `only`, one rule is explained.
pub fn explanation(moment: &Moment, group: &str, only: Option<&str>) -> String {
    let plan = &moment.plan;
    let rules = moment.rules();
    let only = only.filter(|only| rules.contains(only));
    let body = html! {
        nav {
            a href="./" { "← All of " (text(&plan.site)) }
            a href=(links::group(group)) { "This group today" }
            a href=(links::explanation(moment, group, only)) rel="bookmark" { "Link to this explanation" }
            @if only.is_some() && rules.len() > 1 { a href=(links::explanation(moment, group, None)) { "All its rules" } }
        }
        p.dim { "The plan recorded at " (stamp(plan.at)) ", under revision " (text(short(&plan.revision))) "." }
        @for &rule in rules.iter().filter(|&&rule| only.is_none_or(|only| only == rule)) {
            h2 { "Rule " (text(rule)) @if let Some(rule) = plan.rule(rule) { " (" (text(&rule.kind)) ")" } }
            @for setting in moment.settings_of(rule) { (steps(setting)) }
            @if let Some(share) = moment.share(rule, group) { h3 { "Shares" } (list(&shares(moment, share))) }
        }
        h2 { "Another day" }
        .chooser { form action="explain" {
            input type="hidden" name="group" value=(group);
            label { "At 00:00 UTC on " input type="date" name="at" value=(plan.at.date_naive()); }
            button { "Explain" }
        } }
    };
    page(&format!("The numbers of {group}"), body)
}

/// A suspension is the one step that names a person.
fn impersonal(step: &str) -> String {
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
        let (verb, (unit, seconds)) = (flow.title(), flow.of(units.each_ref()));
        let window = flow.of(recorded).map(|usage| (usage.from, usage.to)).or(share.watched);
        match (flow.of(percents), flow.of(sums).zip(window)) {
            (Some(percent), Some((sum, (from, to)))) => format!(
                "{verb}: {} of the {} {unit} of the rule's groups from {} to {}, which is {percent:.1}%.",
                amount(sum, *seconds),
                amount(flow.of(share.totals), *seconds),
                stamp(from),
                stamp(to),
            ),
            (Some(percent), None) => format!("The policy declares a share of {percent:.1}%."),
            (None, _) => {
                format!("{verb}: unknown. No usage is on record, or it could not be read.")
            }
        }
    };
    let mut lines = Vec::from(Flow::BOTH.map(sentence));
    if let [Some(gave), Some(got)] = percents {
        lines.push(format!(
            "{got:.1}% − {gave:.1}% is {} points, before rounding.",
            points(got - gave)
        ));
    }
    if share.watched.is_some() && Flow::Consumed.of(percents).is_some() {
        lines.push("This rule does not act on what is consumed. That figure is from the records as they are stored today.".to_owned());
    }
    lines
}
