//! What a policy has scheduled.

use fairsync_model::{Scheduled, Time};

use crate::{Group, Policy, Rule, Source, Window};

impl Policy {
    /// What changes after `at` without a commit, in the order of time.
    pub fn scheduled(&self, at: Time) -> Vec<Scheduled> {
        let meterings = self.rules.iter().flat_map(|rule| rule.kind.meterings());
        let sources = meterings.flat_map(|metering| &metering.sources);
        let of_groups = self.groups.iter().flat_map(|group| of_group(group, &self.groups));
        let all =
            of_groups.chain(sources.flat_map(of_source)).chain(self.rules.iter().flat_map(of_rule));
        let mut later: Vec<_> = all.filter(|&(date, _)| date > at).collect();
        later.sort();
        later.dedup();
        later.into_iter().map(|(at, change)| Scheduled { at, change }).collect()
    }

    /// The first time after `at` at which a plan may differ although nothing else has changed.
    pub fn next_date(&self, at: Time) -> Option<Time> {
        let meterings = self.rules.iter().flat_map(|rule| rule.kind.meterings());
        let periods = meterings.flat_map(|metering| match metering.window {
            Window::Period { every, start } => vec![every.holding(start, at).end],
            Window::Grant(schedule) => vec![schedule.period(at).start, schedule.period(at).end],
            Window::Last(_) | Window::HalfLife(_) => Vec::new(),
        });
        let of_rules = self.rules.iter().flat_map(|rule| {
            let overrides = rule.members.iter().flat_map(|member| member.overrides());
            rule.dates.iter().copied().chain(overrides.flat_map(|given| given.lifetime().dates()))
        });
        let grants = self
            .groups
            .iter()
            .flat_map(|group| group.grants.iter())
            .filter_map(|grant| grant.next_date(at));
        of_rules.chain(periods).chain(grants).filter(|&date| date > at).min()
    }
}

fn of_group(group: &Group, groups: &[Group]) -> Vec<(Time, String)> {
    let name = &group.name;
    let mut changes = Vec::new();
    for (what, number) in [("share", &group.due.share), ("pledge", &group.due.pledge)] {
        let steps = number.iter().filter(|_| !group.due.passes_through).flat_map(|n| n.changes());
        changes.extend(steps.map(|(at, to)| (at, format!("the {what} of {name} becomes {to}"))));
    }
    for grant in group.grants.iter() {
        changes.push((grant.from, format!("{name} is granted {grant}")));
        changes.extend(grant.until.map(|at| (at, format!("a grant of {name} ends"))));
    }
    // A date that it has from its parent is listed there.
    let above = group.parent.map(|parent| groups[parent].lifetime).unwrap_or_default();
    let (from, until) = (group.lifetime.from, group.lifetime.until);
    changes.extend(from.filter(|_| from != above.from).map(|at| (at, format!("{name} begins"))));
    changes.extend(until.filter(|_| until != above.until).map(|at| (at, format!("{name} ends"))));
    changes
}

fn of_source(source: &Source) -> Vec<(Time, String)> {
    let mut changes = Vec::new();
    for (what, number) in source.tariff.iter().flat_map(|tariff| tariff.numbers()) {
        let describe = |(at, to)| (at, format!("on {}, the {what} becomes {to}", source.name));
        changes.extend(number.changes().skip(1).map(describe));
    }
    changes
}

fn of_rule(rule: &Rule) -> Vec<(Time, String)> {
    let mut changes = Vec::new();
    for member in &rule.members {
        let of = || format!("{} in rule {}", member.group, rule.name);
        let shares = member.dated_share.iter().flat_map(|share| share.changes());
        changes.extend(shares.map(|(at, to)| (at, format!("the share of {} becomes {to}", of()))));
        for given in member.overrides() {
            let event =
                |at, verb| (at, format!("the override to {} for {} {verb}", given.value, of()));
            changes.extend(given.from.map(|at| event(at, "begins")));
            changes.extend(given.until.map(|at| event(at, "ends")));
        }
    }
    changes
}
