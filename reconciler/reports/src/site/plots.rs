//! Values, shares and figures over time.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use fairsync_model::text::count;
use fairsync_model::{Allotment, Figure, Setting, Value, stamp};
use maud::html;

use super::chooser::chooser;
use super::moment::by_size;
use super::{Moment, Past};
use crate::flow::Flow;
use crate::html::{LineChart, MOST_LINES, Markup, Series, text};

/// A rule's largest groups, and how many it has.
fn largest<'a>(now: &'a Moment, rule: &str) -> (Vec<&'a str>, usize) {
    let mut settings = now.settings_of(rule);
    settings.sort_by_key(|setting| Reverse(setting.desired.as_ref().and_then(Value::number)));
    let by_share = by_size(now.shares_of(rule)).into_iter().map(|share| &*share.group);
    let mut seen = BTreeSet::new();
    let mut groups: Vec<&str> = by_share.chain(settings.iter().map(|s| &*s.group)).collect();
    groups.retain(|&group| seen.insert(group));
    groups.truncate(MOST_LINES);
    (groups, seen.len())
}

/// The groups whose past the front page needs.
pub fn plotted_groups(now: &Moment) -> BTreeSet<&str> {
    now.rules().into_iter().flat_map(|rule| largest(now, rule).0).collect()
}

fn height(value: &Value) -> Option<f64> {
    let nodes = || Some(Allotment::read(value)?.shared.len() as f64);
    value.number().map(|number| number.to_f64()).or_else(nodes)
}

#[derive(Clone, Copy)]
enum Quantity {
    Desired,
    Observed,
    Share(Flow),
    Figure(Figure),
}

impl Quantity {
    fn of(self, moment: &Moment, rule: &str, group: &str) -> Option<f64> {
        let setting = moment.setting(rule, group);
        match self {
            Self::Desired => height(setting?.desired.as_ref()?),
            Self::Observed => height(setting?.standing()?),
            Self::Share(flow) => flow.of(moment.share(rule, group)?.percents()),
            Self::Figure(figure) => Some(setting?.figures.get(&figure)?.to_f64()),
        }
    }
}

impl Past {
    /// Each line is a label, a group and a quantity. Nothing if no line is known.
    fn chart<'a>(
        &self,
        title: &str,
        rule: &str,
        lines: impl IntoIterator<Item = (&'a str, &'a str, Quantity)>,
    ) -> Markup {
        let series = lines.into_iter().map(|(label, group, quantity)| {
            let point = |moment: &Moment| (moment.plan.at, quantity.of(moment, rule, group));
            let points = self.moments.iter().map(point).collect();
            Series { label: label.to_owned(), points, steps: true }
        });
        let (from, to) = (self.range.from, self.range.to);
        LineChart { title, from, to, series: series.collect() }.render_if_known()
    }

    fn introduction(&self, group: Option<&str>) -> Markup {
        html! {
            (chooser(&self.range, group))
            p.dim {
                (stamp(self.range.from)) " to " (stamp(self.range.to)) ": "
                @if self.moments.is_empty() { "no plan was recorded by then." }
                @else { "a sample of " (count(self.moments.len(), "recorded plan")) "." }
            }
            @if self.is_cut_short { p.note { "The ledger is slow, so the earlier part of the range is missing." } }
        }
    }
}

fn what_is_set<'a>(now: &'a Moment, rule: &str) -> &'a str {
    match now.settings_of(rule).first() {
        Some(first) if first.typed() == Setting::SHARED_GROUPS => "shared nodes",
        first => first.map_or("", |first| &first.setting),
    }
}

pub fn all_groups(now: &Moment, past: &Past) -> Markup {
    html! {
        (past.introduction(None))
        @for rule in now.rules().into_iter().filter(|_| !past.moments.is_empty()) {
            @let (groups, all) = largest(now, rule);
            @let chart = |title: &str, quantity| past.chart(title, rule, groups.iter().map(|&group| (group, group, quantity)));
            h3 { "Rule " (text(rule)) }
            @if all > groups.len() { p.dim { "The " (groups.len()) " largest of " (all) " groups. Each group's name in a table leads to its own plots." } }
            .charts {
                (chart(&format!("{} share, in percent", now.basis(rule)), Quantity::Share(Flow::Contributed)))
                (chart("Consumed share, in percent", Quantity::Share(Flow::Consumed)))
                (chart(&format!("Desired {}", what_is_set(now, rule)), Quantity::Desired))
                (chart(&format!("Observed {}", what_is_set(now, rule)), Quantity::Observed))
                (past.chart("Capacity", rule, groups.first().map(|&group| ("cores", group, Quantity::Figure(Figure::CapacityCores)))))
                @for figure in Figure::MAIN { (chart(figure.label(), Quantity::Figure(figure))) }
            }
        }
    }
}

pub fn one_group(group: &str, now: &Moment, past: &Past) -> Markup {
    html! {
        (past.introduction(Some(group)))
        @for rule in now.rules().into_iter().filter(|_| !past.moments.is_empty()) {
            h3 { "Rule " (text(rule)) }
            .charts {
                (past.chart("Share, in percent", rule, [(&*now.basis(rule).to_lowercase(), group, Quantity::Share(Flow::Contributed)), ("consumed", group, Quantity::Share(Flow::Consumed))]))
                (past.chart(what_is_set(now, rule), rule, [("desired", group, Quantity::Desired), ("observed", group, Quantity::Observed)]))
                @for &(title, figures) in Figure::CHARTS {
                    (past.chart(title, rule, figures.iter().map(|&figure| (figure.label(), group, Quantity::Figure(figure)))))
                }
            }
        }
    }
}
