//! Values, shares and figures over time. A line follows a setting of a cluster, whatever its rule
//! was called then.

use std::collections::BTreeSet;

use fairsync_model::text::count;
use fairsync_model::{Allotment, Balance, Figure, Plan, PlannedSetting, Setting, Value};
use maud::html;

use super::grants::urgency;
use super::moment::{Alike, distinct, goal};
use super::words::when;
use super::{Moment, Past, Visit, chooser};
use crate::flow::Flow;
use crate::html::{LineChart, MOST_LINES, Markup, Series};

const MOST_CHARTS_OF_ALL: usize = 6;
const MOST_CHARTS_OF_ONE: usize = 16;

/// A cluster, and one of its settings.
type Track<'a> = (&'a str, &'a str);

fn track(setting: &PlannedSetting) -> Track<'_> {
    (&setting.cluster, &setting.setting)
}

/// The groups whose past the front page needs.
pub fn plotted_groups(now: &Moment) -> BTreeSet<&str> {
    let of_rules = now.rules().into_iter().flat_map(|rule| largest(now, rule));
    of_rules.chain(soonest(now).map(|balance| &*balance.group)).collect()
}

/// From the top of the tree down.
fn largest<'a>(now: &'a Moment, rule: &str) -> Vec<&'a str> {
    let mut groups = now.groups_of(rule);
    if now.shares_of(rule).is_empty() {
        let mut settings = now.settings_of(rule);
        settings.sort_by_key(|one| std::cmp::Reverse(one.desired.as_ref().and_then(Value::number)));
        groups = distinct(settings.into_iter().map(|one| &*one.group));
    }
    let parents = now.plan.rule(rule).map(|rule| &rule.parents);
    let above = |group: &&'a str| parents?.get(*group).map(String::as_str);
    let depth = |&group: &&'a str| std::iter::successors(Some(group), above).take(32).count();
    groups.sort_by_cached_key(depth);
    // A few of a long level would only distract from the whole level above it.
    let cut = groups.get(MOST_LINES).map(depth);
    let whole = groups.iter().take_while(|group| Some(depth(group)) != cut).count();
    groups.truncate(if whole > 1 { whole } else { MOST_LINES });
    groups
}

/// Of the first grants rule, the balances that run out first.
fn soonest(now: &Moment) -> impl Iterator<Item = &Balance> {
    let all = &now.plan.balances;
    let mut own = Vec::from_iter(all.iter().filter(|one| one.rule == all[0].rule));
    own.sort_by_key(|balance| urgency(balance));
    own.into_iter().take(MOST_LINES)
}

fn height(value: &Value) -> Option<f64> {
    let nodes = || Some(Allotment::read(value)?.shared.len() as f64);
    value.number().map(|number| number.to_f64()).or_else(nodes)
}

#[derive(Clone, Copy)]
enum Quantity<'a> {
    Desired(Track<'a>),
    Observed(Track<'a>),
    Figure(Track<'a>, Figure),
    /// Under the rule of this name in this plan. Before it had that name, under the one that had its
    /// setting, or else under one on its cluster that is gone.
    Share(&'a Plan, &'a str, Option<Track<'a>>, Flow),
    /// Of the grants of the rule of this name, or else of the group's only ones.
    Left(&'a str),
}

impl Quantity<'_> {
    fn of(self, moment: &Moment, group: &str) -> Option<f64> {
        let setting = |wanted: Track| {
            moment.plan.settings.iter().find(|one| one.group == group && track(one) == wanted)
        };
        match self {
            Self::Desired(track) => height(&goal(setting(track)?)?),
            Self::Observed(track) => height(setting(track)?.standing()?),
            Self::Figure(track, figure) => Some(setting(track)?.figures.get(&figure)?.to_f64()),
            Self::Share(now, rule, track, flow) => {
                let renamed = || moment.share(&setting(track?)?.rule, group);
                let replaced = || {
                    let is_near = |one: &&PlannedSetting| Some(&*one.cluster) == track.map(|t| t.0);
                    let near = moment.plan.settings.iter().filter(is_near);
                    let mut gone = near.filter(|one| now.rule(&one.rule).is_none());
                    gone.find_map(|one| moment.share(&one.rule, group))
                };
                flow.of(moment.share(rule, group).or_else(renamed).or_else(replaced)?.percents())
            }
            Self::Left(rule) => {
                let own = || moment.plan.balances.iter().filter(|one| one.group == group);
                let only = || own().next().filter(|_| own().count() == 1);
                Some(
                    own()
                        .find(|one| one.rule == rule)
                        .or_else(only)?
                        .amounts
                        .as_ref()?
                        .left
                        .to_f64(),
                )
            }
        }
    }
}

/// A title, and for each line a label, a group and a quantity.
type Chart<'a> = (String, Vec<(&'a str, &'a str, Quantity<'a>)>);

impl Past {
    /// Nothing if no line is known. Of too many lines, those that rise highest are drawn.
    fn draw(&self, (title, lines): Chart) -> Markup {
        let series = lines.into_iter().filter_map(|(label, group, quantity)| {
            let point = |moment: &Moment| (moment.plan.at, quantity.of(moment, group));
            let points: Vec<_> = self.moments.iter().map(point).collect();
            let peak = points.iter().filter_map(|point| point.1).reduce(f64::max)?;
            Some((peak, Series { label: label.to_owned(), points, steps: true }))
        });
        let mut series: Vec<_> = series.collect();
        let mut peaks: Vec<f64> = series.iter().map(|one| -one.0).collect();
        peaks.sort_by(f64::total_cmp);
        series.retain(|one| peaks.get(MOST_LINES - 1).is_none_or(|&least| one.0 >= -least));
        let series = series.into_iter().take(MOST_LINES).map(|one| one.1).collect();
        LineChart { title: &title, from: self.range.from, to: self.range.to, series }
            .render_if_known()
    }

    /// Today's settings, and then those that were set earlier in the range. Each has its title.
    fn tracks<'a>(&'a self, now: &'a Moment) -> Vec<(Track<'a>, String)> {
        let moments = [now].into_iter().chain(self.moments.iter().rev());
        let settings = moments.flat_map(|moment| &moment.plan.settings);
        let all = distinct(settings.map(|one| (track(one), one.typed() == Setting::SHARED_GROUPS)));
        let titled = |((cluster, setting), is_nodes): (Track<'a>, bool)| {
            let name = if is_nodes { "shared nodes" } else { setting };
            ((cluster, setting), format!("{name} on {cluster}"))
        };
        all.into_iter().map(titled).collect()
    }

    fn section(&self, visit: &Visit, remark: &str, charts: Vec<Chart>, most: usize) -> Markup {
        let drawn = charts.into_iter().map(|chart| self.draw(chart));
        let drawn: Vec<_> = drawn.filter(|chart| !chart.0.is_empty()).take(most + 1).collect();
        html! {
            (chooser::range(visit, "plots"))
            p.dim {
                "From " (when(self.range.from)) " to " (when(self.range.to)) ": "
                @if self.moments.is_empty() { "no plan was recorded by then." }
                @else { "a sample of " (count(self.moments.len(), "recorded plan")) ". " (remark) }
                @if self.is_cut_short { " There was no time to read more; a shorter range shows more detail." }
            }
            .charts { @for chart in drawn.iter().take(most) { (chart) } }
            @if drawn.len() > most { p.dim { "These are the first " (most) " plots." } }
        }
    }
}

/// For each set of rules with the same shares: the first, the end of a title, and what is due and
/// delivered.
fn shares<'a>(now: &'a Moment) -> Vec<(&'a str, String, [Quantity<'a>; 2])> {
    let all = now.alike();
    let one = |alike: &Alike<'a>| {
        let rule = alike.rules[0];
        let track = now.settings_of(rule).first().map(|&setting| track(setting));
        let whose = if all.len() > 1 { format!(". {}", alike.title()) } else { String::new() };
        (rule, whose, Flow::BOTH.map(|flow| Quantity::Share(&now.plan, rule, track, flow)))
    };
    all.iter().map(one).collect()
}

pub fn all_groups(visit: &Visit, now: &Moment, past: &Past) -> Markup {
    let present = now.groups();
    // A group that has left the policy keeps its past.
    let gone = past.moments.iter().flat_map(plotted_groups).filter(|one| !present.contains(one));
    let gone = distinct(gone);
    let chart = |title: String, groups: &[_], quantity| -> Chart {
        (title, groups.iter().chain(&gone).map(|&group| (group, group, quantity)).collect())
    };
    let mut charts = Vec::new();
    for (rule, whose, [due, got]) in shares(now) {
        charts.push(chart(format!("Due, in percent{whose}"), &largest(now, rule), due));
        charts.push(chart(format!("Delivered, in percent{whose}"), &largest(now, rule), got));
    }
    charts.extend(soonest(now).next().map(|first| {
        let groups = Vec::from_iter(soonest(now).map(|balance| &*balance.group));
        chart(
            format!("Left of the grants, in {}", first.unit),
            &groups,
            Quantity::Left(&first.rule),
        )
    }));
    for (track, name) in past.tracks(now) {
        let moments = [now].into_iter().chain(past.moments.iter().rev());
        let mut settings = moments.flat_map(|moment| &moment.plan.settings);
        let Some(setting) = settings.find(|one| self::track(one) == track) else { continue };
        // Such values only serve to bring about what the plots above show.
        let kind = now.plan.rule(&setting.rule).map(|rule| &*rule.kind);
        if setting.figures.contains_key(&Figure::Due) || kind == Some("grants") {
            continue;
        }
        let mut groups = largest(now, &setting.rule);
        if groups.is_empty() {
            groups.extend(plotted_groups(now));
        }
        charts.push(chart(format!("Desired {name}"), &groups, Quantity::Desired(track)));
        let capacity = Quantity::Figure(track, Figure::CapacityCores);
        let line = groups.first().map(|&group| ("cores", group, capacity));
        charts.push((format!("Capacity of {}", track.0), Vec::from_iter(line)));
        charts.extend(Figure::MAIN.map(|figure| {
            let title = format!("{} on {}", figure.label(), track.0);
            chart(title, &groups, Quantity::Figure(track, figure))
        }));
    }
    let remark = match present.len() {
        ..=MOST_LINES => String::new(),
        all => format!(
            "Of {}, only the largest are drawn. Each group's page has its own plots.",
            count(all, "group")
        ),
    };
    past.section(visit, &remark, charts, MOST_CHARTS_OF_ALL)
}

/// The past holds this group alone.
pub fn one_group(visit: &Visit, group: &str, now: &Moment, past: &Past) -> Markup {
    let mut charts = Vec::<Chart>::new();
    let shared = past.moments.iter().rev().find(|moment| !moment.shares.is_empty());
    for (_, whose, [due, got]) in shares(shared.filter(|_| now.shares.is_empty()).unwrap_or(now)) {
        let lines = vec![("due", group, due), ("delivered", group, got)];
        charts.push((format!("Due and delivered, in percent{whose}"), lines));
    }
    for balance in now.plan.balances.iter().filter(|balance| balance.group == group) {
        let lines = vec![(&*balance.rule, group, Quantity::Left(&balance.rule))];
        charts.push((format!("Left of its grants, in {}", balance.unit), lines));
    }
    for (track, name) in past.tracks(now) {
        let (desired, observed) = (Quantity::Desired(track), Quantity::Observed(track));
        charts.push((name, vec![("desired", group, desired), ("observed", group, observed)]));
        for &(title, figures) in Figure::CHARTS.iter().filter(|chart| chart.1[0] != Figure::Due) {
            let line = |&figure: &Figure| (figure.label(), group, Quantity::Figure(track, figure));
            charts.push((format!("{title}: {}", track.0), figures.iter().map(line).collect()));
        }
    }
    past.section(visit, "", charts, MOST_CHARTS_OF_ONE)
}
