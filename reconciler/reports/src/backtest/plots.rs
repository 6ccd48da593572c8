//! A replayed rule over time. The base and the head always share an axis.

use fairsync_model::text::grouped;
use fairsync_model::{Decimal, ReplayedGroup, ReplayedRule, Time};
use maud::html;

use super::compared::{Compared, Means};
use crate::flow::Flow;
use crate::html::{LineChart, MOST_LINES, Markup, Series, on_common_axes};

/// More than a chart is wide.
const MOST_POINTS: usize = 500;

pub struct Plots<'a> {
    pub times: &'a [Time],
}

impl Plots<'_> {
    /// One step in so many is drawn.
    pub fn stride(&self) -> usize {
        self.times.len().div_ceil(MOST_POINTS).max(1)
    }

    pub fn rule(&self, rule: &Compared) -> Markup {
        let groups = &rule.groups[..rule.groups.len().min(MOST_LINES)];
        let label = |name: &str, side: usize| match rule.has_both() {
            true => format!("{name} ({})", ["base", "head"][side]),
            false => name.to_owned(),
        };
        let values = groups.iter().map(|one| {
            let line = |(side, group): (usize, &ReplayedGroup)| {
                self.series(label("value", side), true, |at| group.values[at].map(Decimal::to_f64))
            };
            self.chart(&one.newest.group, sides(one).map(line))
        });
        let shares = groups.iter().map(|one| {
            let percent = |share: Option<Decimal>| Some(share?.to_f64() * 100.0);
            let due = |(side, group): (usize, &ReplayedGroup)| {
                let share = |at: usize| percent(group.standings[at].contributed_share);
                self.series(label("due", side), false, share)
            };
            let got = |at: usize| percent(one.newest.standings[at].consumed_share);
            let got = self.series("consumed".to_owned(), false, got);
            self.chart(&one.newest.group, sides(one).map(due).chain([got]))
        });
        let usage = Flow::BOTH.map(|flow| self.usage(rule, groups, flow, label));
        let which = if rule.has_both() { "groups that move most" } else { "largest groups" };
        html! {
            @if rule.groups.len() > groups.len() { p.dim {
                "The plots show the " (groups.len()) " " (which) ", of " (grouped(rule.groups.len())) "."
            } }
            (section(&rule.newest.setting, values.collect()))
            details {
                summary { "Shares and usage over time" }
                (section("Due and consumed, in percent", shares.collect()))
                @for sides in &usage {
                    (on_common_axes(sides.iter().map(|(title, lines)| self.chart(title, lines.clone())).collect()))
                }
            }
        }
    }

    /// A title and lines for each side, or only once if both count the same.
    fn usage(
        &self,
        rule: &Compared,
        groups: &[Means],
        flow: Flow,
        label: impl Fn(&str, usize) -> String,
    ) -> Vec<(String, Vec<Series>)> {
        let of_side = |(side, replayed): (usize, &Option<&ReplayedRule>)| {
            let (unit, seconds) = flow.of((*replayed)?.units.each_ref()).as_ref()?;
            let line = |one: &Means| {
                self.series(one.newest.group.clone(), false, |at| {
                    let standing = one.sides[side]?.standings[at];
                    Some(
                        flow.of([standing.contributed, standing.consumed])?.to_f64()
                            / *seconds as f64,
                    )
                })
            };
            let title = format!("{} {unit} in the window", flow.title());
            Some((side, title, Vec::from_iter(groups.iter().map(line))))
        };
        let mut all = Vec::from_iter(rule.sides.iter().enumerate().filter_map(of_side));
        all.dedup_by(|a, b| (&a.1, &a.2) == (&b.1, &b.2));
        let differs = all.len() > 1;
        let titled = |(side, title, lines): (_, String, _)| {
            (if differs { label(&title, side) } else { title }, lines)
        };
        all.into_iter().map(titled).collect()
    }

    fn series(&self, label: String, steps: bool, value: impl Fn(usize) -> Option<f64>) -> Series {
        let shown = (0..self.times.len()).rev().step_by(self.stride()).rev();
        Series { label, points: shown.map(|at| (self.times[at], value(at))).collect(), steps }
    }

    fn chart<'t>(&self, title: &'t str, lines: impl IntoIterator<Item = Series>) -> LineChart<'t> {
        let [from, to] =
            [self.times.first(), self.times.last()].map(|end| end.copied().unwrap_or_default());
        LineChart { title, from, to, series: lines.into_iter().collect() }
    }
}

fn sides<'a>(one: &Means<'a>) -> impl Iterator<Item = (usize, &'a ReplayedGroup)> + use<'a> {
    one.sides.into_iter().enumerate().filter_map(|(side, group)| Some((side, group?)))
}

fn section(title: &str, mut charts: Vec<LineChart>) -> Markup {
    for chart in &mut charts {
        chart.series.retain(|line| line.points.iter().any(|point| point.1.is_some()));
    }
    charts.retain(|chart| !chart.series.is_empty());
    html! { @if !charts.is_empty() {
        h3 { (crate::html::text(title)) }
        .charts { @for chart in &charts { (chart.render()) } }
    } }
}
