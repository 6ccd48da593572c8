//! A replayed rule beside its base: the means of each group, and who gains.

use std::collections::BTreeMap;

use fairsync_model::text::grouped;
use fairsync_model::{Backtest, Decimal, Entitlement, ReplayedGroup, ReplayedRule, Standing};

use crate::document::{Line, name, own, some_of};
use crate::entitlement;
use crate::numbers::{percent, rounded};

/// A replay keeps shares in millionths.
const GRAIN: f64 = 1e-6;

/// Pairs are of the base and the head.
pub struct Compared<'a> {
    pub sides: [Option<&'a ReplayedRule>; 2],
    /// The head's, if it has the rule.
    pub newest: &'a ReplayedRule,
    /// Those that move the most come first, and then the largest.
    pub groups: Vec<Means<'a>>,
}

/// One group over all steps. Shares are fractions.
pub struct Means<'a> {
    pub sides: [Option<&'a ReplayedGroup>; 2],
    pub newest: &'a ReplayedGroup,
    pub value: [Option<f64>; 2],
    pub due: [Option<f64>; 2],
    pub consumed: [Option<f64>; 2],
}

pub fn rules(backtest: &Backtest) -> Vec<Compared<'_>> {
    let (heads, mut olds) =
        (&backtest.head.rules, Vec::from_iter(backtest.base.iter().flat_map(|base| &base.rules)));
    let mut all = Vec::new();
    for new in heads {
        let is_renamed = |old: &&ReplayedRule| {
            (&old.cluster, &old.setting) == (&new.cluster, &new.setting)
                && heads.iter().all(|other| other.rule != old.rule)
        };
        let same = olds.iter().position(|old| old.rule == new.rule);
        let old = same.or_else(|| olds.iter().position(is_renamed)).map(|at| olds.remove(at));
        all.push(Compared::new([old, Some(new)], new));
    }
    all.extend(olds.into_iter().map(|old| Compared::new([Some(old), None], old)));
    all.retain(|rule| !rule.groups.is_empty());
    all
}

/// A mean value, as a table shows it.
pub fn number(value: f64) -> String {
    let sign = if value < 0.0 { "-" } else { "" };
    match Decimal::from_f64(value.abs()) {
        Some(size) if size < Decimal::ONE => format!("{value:.4}"),
        Some(size) => format!("{sign}{}", rounded(size)),
        None => grouped(value.round()),
    }
}

pub fn difference([base, head]: [Option<f64>; 2]) -> Option<f64> {
    Some(head? - base?)
}

impl<'a> Means<'a> {
    fn new(sides: [Option<&'a ReplayedGroup>; 2], newest: &'a ReplayedGroup) -> Self {
        // Over the steps at which both know it, or a hold on one side would pass for a move.
        let means = |figure: &dyn Fn(&ReplayedGroup, usize) -> Option<Decimal>| {
            let steps = 0..newest.values.len();
            let knows =
                |group: &&&ReplayedGroup| steps.clone().any(|at| figure(group, at).is_some());
            let known = Vec::from_iter(sides.iter().flatten().filter(knows));
            let common = steps.clone().filter(|&at| known.iter().all(|g| figure(g, at).is_some()));
            let common = Vec::from_iter(common);
            sides.map(|side| {
                let each = common.iter().map(|&at| Some(figure(side?, at)?.to_f64()));
                Some(each.sum::<Option<f64>>()? / common.len() as f64).filter(|mean| !mean.is_nan())
            })
        };
        let share =
            |of: fn(Standing) -> Option<Decimal>| means(&|group, at| of(group.standings[at]));
        Self {
            sides,
            newest,
            value: means(&|group, at| group.values[at]),
            due: share(|standing| standing.contributed_share),
            consumed: share(|standing| standing.consumed_share),
        }
    }

    /// How many points it consumed beyond its due, under the newest side.
    pub fn excess(&self) -> Option<f64> {
        difference([self.due, self.consumed].map(|[base, head]| head.or(base)))
    }
}

impl<'a> Compared<'a> {
    fn new(sides: [Option<&'a ReplayedRule>; 2], newest: &'a ReplayedRule) -> Self {
        let mut by_name = BTreeMap::<&str, [Option<&ReplayedGroup>; 2]>::new();
        for (side, rule) in sides.iter().enumerate() {
            for group in rule.iter().flat_map(|rule| &rule.groups) {
                by_name.entry(&group.group).or_default()[side] = Some(group);
            }
        }
        let means =
            |[old, new]: [Option<&'a ReplayedGroup>; 2]| Some(Means::new([old, new], new.or(old)?));
        let mut all =
            Self { sides, newest, groups: by_name.into_values().filter_map(means).collect() };
        let only_steers = all.only_steers();
        let rank = |one: &Means| {
            let moved = |pair| difference(pair).unwrap_or_default().abs();
            let size = |pairs: &[[Option<f64>; 2]]| {
                pairs.iter().flatten().flatten().copied().fold(0.0, f64::max)
            };
            let by_value = if only_steers { 0.0 } else { moved(one.value) };
            [by_value, moved(one.due), size(&[one.due, one.consumed]), size(&[one.value])]
        };
        all.groups
            .sort_by(|a, b| rank(b).partial_cmp(&rank(a)).unwrap_or(std::cmp::Ordering::Equal));
        all
    }

    pub fn has_both(&self) -> bool {
        self.sides.iter().all(Option::is_some)
    }

    /// Such a value steers towards a due, and says nothing of who gains.
    fn only_steers(&self) -> bool {
        self.sides.iter().flatten().any(|rule| rule.kind == "fairshare")
    }

    /// From the base to the head, or for a rule that has one side, from due to consumed.
    pub fn findings(&self) -> Vec<Line> {
        if !self.has_both() {
            let entry = |one: &Means| {
                let [due, got] = [one.due, one.consumed].map(|[base, head]| head.or(base));
                let words = format!("{} for {}", percent(got?), percent(due?));
                Some((one.excess().filter(|by| by.abs() >= 0.005)?, words))
            };
            return self
                .both_ways(["Consumed more than its due", "Consumed less than its due"], entry);
        }
        let entitlement = |one: &Means| Entitlement {
            group: one.newest.group.clone(),
            parent: one.newest.parent.clone(),
            without: one.due[0],
            with: one.due[1],
        };
        let is_known = |side: usize| self.groups.iter().any(|one| one.due[side].is_some());
        let dues = self.groups.iter().filter(|_| is_known(0) && is_known(1)).map(entitlement);
        let sentences = entitlement::sentences(&Vec::from_iter(dues), GRAIN).into_iter();
        let mut lines =
            Vec::from_iter(sentences.map(|said| [vec![own("Mean entitlement: ")], said].concat()));
        let [old, new] = self.sides.map(|side| side.map(|rule| (&rule.cluster, &rule.setting)));
        if old != new {
            lines.push(vec![own("The two set different things, so their values do not compare.")]);
        } else if !self.only_steers() {
            let entry = |one: &Means| {
                let (old, new) = (number(one.value[0]?), number(one.value[1]?));
                Some((difference(one.value).filter(|_| old != new)?, format!("{old} → {new}")))
            };
            lines.extend(
                self.both_ways(["Gains, by its mean value", "Loses, by its mean value"], entry),
            );
        }
        if lines.is_empty() {
            let what = if self.only_steers() { "entitlement" } else { "entitlement or value" };
            lines.push(vec![own(format!("No group's mean {what} moves."))]);
        }
        lines
    }

    /// Those that go up, and those that go down, each with the largest first.
    fn both_ways(
        &self,
        labels: [&str; 2],
        entry: impl Fn(&Means) -> Option<(f64, String)>,
    ) -> Vec<Line> {
        let mut moves =
            Vec::from_iter(self.groups.iter().filter_map(|one| Some((one, entry(one)?))));
        moves.sort_by(|a, b| b.1.0.abs().total_cmp(&a.1.0.abs()));
        let line = |(label, rises): (&str, bool)| {
            let own_way = moves.iter().filter(|(_, (by, _))| (*by > 0.0) == rises);
            let groups = Vec::from_iter(own_way.map(|(one, (_, words))| {
                vec![name(&one.newest.group), own(format!(" ({words})"))]
            }));
            (!groups.is_empty()).then(|| {
                [vec![own(format!("{label}: "))], some_of(groups), vec![own(".")]].concat()
            })
        };
        labels.into_iter().zip([true, false]).filter_map(line).collect()
    }
}
