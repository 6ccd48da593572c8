//! A backtest as one HTML file.

use std::cmp::Reverse;

use fairsync_model::text::{count, grouped, short};
use fairsync_model::{Backtest, Decimal, ReplayedGroup, ReplayedRule, Standing, Time, stamp};
use maud::html;

use super::{caveats, sides};
use crate::flow::Flow;
use crate::html::{Bar, BarChart, LineChart, MOST_LINES, Markup, Series, list, page, table, text};
use crate::numbers::share_cells;

/// More than a chart is wide.
const MOST_POINTS: usize = 700;

/// Over the whole page, so that it stays small with many groups.
const POINT_BUDGET: usize = 150_000;

/// A rule under each revision that has it.
type Sides<'a> = Vec<(&'static str, &'a ReplayedRule)>;

pub fn html(backtest: &Backtest) -> String {
    let mut rules = Vec::<Sides>::new();
    for (side, replay) in sides(backtest) {
        for rule in &replay.rules {
            match rules.iter_mut().find(|sides| sides[0].1.rule == rule.rule) {
                Some(sides) => sides.push((side, rule)),
                None => rules.push(vec![(side, rule)]),
            }
        }
    }
    let lines = 5 * rules.iter().flatten().map(|(_, rule)| rule.groups.len()).sum::<usize>();
    let points = (POINT_BUDGET / lines.max(1)).clamp(60, MOST_POINTS);
    let plots = Plots {
        times: &backtest.times,
        stride: backtest.times.len().div_ceil(points),
        compares: backtest.base.is_some(),
    };
    let revisions: Vec<_> = sides(backtest)
        .map(|(side, replay)| format!("{} {}", plots.name("Policy", side), short(&replay.revision)))
        .collect();
    let body = html! {
        p {
            (revisions.join(" and ")) ", planned every " (backtest.step) " from " (stamp(plots.from()))
            " to " (stamp(plots.to())) ": " (count(backtest.times.len(), "step")) "."
            @if plots.stride > 1 { " Plots show one step in " (plots.stride) "; the tables count all." }
        }
        (list(&caveats(backtest)))
        nav { @for (index, sides) in rules.iter().enumerate().filter(|_| rules.len() > 1) {
            a href=(format!("#rule-{index}")) { (text(&sides[0].1.rule)) }
        } }
        @for (index, sides) in rules.iter().enumerate() {
            h2 id=(format!("rule-{index}")) { "Rule " (text(&sides[0].1.rule)) }
            (plots.rule(sides))
        }
    };
    page(&format!("Backtest of {}", backtest.site), body)
}

struct Plots<'a> {
    times: &'a [Time],
    stride: usize,
    compares: bool,
}

/// Over the steps at which it is known, in percent.
fn mean(group: &ReplayedGroup, share: fn(&Standing) -> Option<Decimal>) -> Option<f64> {
    let known = || group.standings.iter().filter_map(share);
    let steps = known().count();
    (steps > 0).then(|| 100.0 * known().map(Decimal::to_f64).sum::<f64>() / steps as f64)
}

fn shares(group: &ReplayedGroup) -> [Option<f64>; 2] {
    [mean(group, |at| at.contributed_share), mean(group, |at| at.consumed_share)]
}

/// The greater of its mean shares, and for a rule without shares its highest value.
fn size(group: &ReplayedGroup) -> (Option<Decimal>, Option<Decimal>) {
    let shares = shares(group).into_iter().flatten().filter_map(Decimal::from_f64);
    (shares.max(), group.values.iter().flatten().max().copied())
}

fn among<'a>(rule: &'a ReplayedRule, names: &[&str]) -> impl Iterator<Item = &'a ReplayedGroup> {
    names.iter().filter_map(|&name| rule.groups.iter().find(|group| group.group == name))
}

impl Plots<'_> {
    fn from(&self) -> Time {
        self.times.first().copied().unwrap_or_default()
    }

    fn to(&self) -> Time {
        self.times.last().copied().unwrap_or_default()
    }

    fn name(&self, name: &str, side: &str) -> String {
        if self.compares { format!("{name} ({side})") } else { name.to_owned() }
    }

    fn rule(&self, sides: &Sides) -> Markup {
        let newest = sides[sides.len() - 1].1;
        let mut all: Vec<_> = sides.iter().rev().flat_map(|(_, rule)| &rule.groups).collect();
        all.sort_by_cached_key(|group| Reverse(size(group)));
        let mut groups: Vec<&str> = Vec::new();
        for group in all {
            groups.extend((!groups.contains(&&*group.group)).then_some(&*group.group));
        }
        let bar = |group: &ReplayedGroup| Bar {
            label: group.group.clone(),
            values: shares(group).into(),
        };
        let largest = &groups[..groups.len().min(MOST_LINES)];
        let bars: Vec<Bar> = among(newest, largest).map(bar).collect();
        let has_shares = bars.iter().any(|bar| bar.values.iter().any(Option::is_some));
        html! {
            @for (side, rule) in sides {
                p.dim { (text(&format!("{}: sets {} on {}.", self.name(&rule.kind, side), rule.setting, rule.cluster))) }
            }
            (self.summary(sides, &groups))
            @if groups.len() > largest.len() { p.dim { "The charts show the " (largest.len()) " largest of " (groups.len()) " groups. Each group has its own below." } }
            @if has_shares { (BarChart { title: "Contributed against consumed share, in percent, on average", series: &["contributed", "consumed"], bars }.render()) }
            .charts { (self.together(sides, largest)) }
            h3 { "Each group" }
            .folds { @for group in &groups {
                details { summary { (text(group)) } .charts { (self.alone(sides, group)) } }
            } }
        }
    }

    fn summary(&self, sides: &Sides, groups: &[&str]) -> Markup {
        let mut rows = Vec::new();
        for (side, _, group) in groups.iter().flat_map(|name| members(sides, name)) {
            let [gave, got, apart] = share_cells(shares(group));
            let values = || group.values.iter().flatten();
            let cells = [
                Some(self.name(&group.group, side)),
                gave,
                got,
                apart,
                values().min().map(grouped),
                values().max().map(grouped),
                values().next_back().map(grouped),
                Some(grouped(group.changes)),
            ];
            rows.push(cells.map(|cell| text(cell.as_deref().unwrap_or("unknown"))).into());
        }
        let header = [
            "Group",
            "Contributed",
            "Consumed",
            "Points apart",
            "Lowest value",
            "Highest",
            "Last",
            "Changes",
        ];
        table("Mean shares, and how the values moved", "lrrrrrrr", &header, &rows)
    }

    /// These groups in each chart.
    fn together(&self, sides: &Sides, groups: &[&str]) -> Markup {
        html! {
            @for (side, rule) in sides {
                (self.chart(&self.name(&rule.setting, side), among(rule, groups).map(|group| self.values(&group.group, group))))
            }
            @for flow in Flow::BOTH {
                @for (side, rule) in sides {
                    @if let Some((unit, _)) = flow.of(rule.units.each_ref()) {
                        @let series = among(rule, groups).map(|group| self.usage(&group.group, rule, group, flow));
                        (self.chart(&self.name(&format!("{} {unit} in the window", flow.title()), side), series))
                    }
                }
            }
        }
    }

    /// One group, with the revisions in the same charts.
    fn alone(&self, sides: &Sides, name: &str) -> Markup {
        let (mut values, mut shares, mut usage) = (Vec::new(), Vec::new(), Vec::new());
        for (side, rule, group) in members(sides, name) {
            values.push(self.values(&self.name("value", side), group));
            for flow in Flow::BOTH {
                let verb = flow.title().to_lowercase();
                let share = |step: usize| {
                    let at = group.standings[step];
                    Some(flow.of([at.contributed_share, at.consumed_share])?.to_f64() * 100.0)
                };
                shares.push(self.series(&self.name(&verb, side), false, share));
                if let Some((unit, _)) = flow.of(rule.units.each_ref()) {
                    let label = self.name(&format!("{verb} {unit}"), side);
                    usage.push(self.usage(&label, rule, group, flow));
                }
            }
        }
        html! {
            (self.chart("Value", values))
            (self.chart("Share, in percent", shares))
            (self.chart("Usage in the window", usage))
        }
    }

    fn values(&self, label: &str, group: &ReplayedGroup) -> Series {
        self.series(label, true, |step| group.values[step].map(Decimal::to_f64))
    }

    fn usage(&self, label: &str, rule: &ReplayedRule, group: &ReplayedGroup, flow: Flow) -> Series {
        self.series(label, false, |step| {
            let at = group.standings[step];
            let (_, seconds) = flow.of(rule.units.each_ref()).as_ref()?;
            Some(flow.of([at.contributed, at.consumed])?.to_f64() / *seconds as f64)
        })
    }

    fn series(&self, label: &str, steps: bool, value: impl Fn(usize) -> Option<f64>) -> Series {
        let shown = (0..self.times.len()).rev().step_by(self.stride).rev();
        Series {
            label: label.to_owned(),
            points: shown.map(|step| (self.times[step], value(step))).collect(),
            steps,
        }
    }

    fn chart(&self, title: &str, series: impl IntoIterator<Item = Series>) -> Markup {
        let series = Vec::from_iter(series);
        LineChart { title, from: self.from(), to: self.to(), series }.render_if_known()
    }
}

fn members<'a>(
    sides: &'a Sides,
    name: &'a str,
) -> impl Iterator<Item = (&'static str, &'a ReplayedRule, &'a ReplayedGroup)> {
    sides.iter().filter_map(move |&(side, rule)| {
        Some((side, rule, rule.groups.iter().find(|group| group.group == name)?))
    })
}
