//! Random policies. They are plain values, which the oracle reads, and fairsync gets only their text.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use fairsync_model::{Time, stamp};
use fastrand::Rng;

use crate::host::{Host, entries, on_remove};
use crate::slot::*;
use crate::world::{DAY, HOUR, SETTLING, later};

#[derive(Clone, Default)]
pub struct Policy {
    pub rules: BTreeMap<Slot, Rule>,
    /// By owner, the quarters of its nodes that it shares. Without any number, those that it can spare.
    pub rates: BTreeMap<&'static str, Option<usize>>,
    /// Each with its faculty and its members.
    pub projects: BTreeMap<&'static str, (&'static str, BTreeSet<&'static str>)>,
}

/// How far back a rule reads usage.
#[derive(Clone, Copy)]
enum Reach {
    Seconds(i64),
    Since(Time),
}

#[derive(Clone)]
pub struct Rule {
    pub kind: &'static str,
    /// The keys of its kind that the oracle has no use for.
    keys: String,
    /// The clusters whose usage it reads.
    pub sources: Vec<&'static str>,
    reach: Reach,
    pub groups: Vec<&'static str>,
    pub form: Form,
    pub guards: Guards,
    /// By group, the value and its end.
    overrides: BTreeMap<&'static str, (i64, Option<Time>)>,
}

#[derive(Clone)]
pub enum Form {
    Range {
        min: i64,
        max: i64,
    },
    /// Without a number, the total is `pool`.
    Total {
        total: Option<i64>,
        limits: BTreeMap<&'static str, (i64, i64)>,
    },
    Values(BTreeMap<&'static str, i64>),
    Softmax {
        floor: i64,
        capacity: i64,
    },
    /// A short grant may run out within the history.
    Budget {
        max_cores: i64,
        is_short: bool,
    },
}

/// Times are in minutes.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Guards {
    pub max_step: Option<i64>,
    pub min_change: Option<i64>,
    pub decrease_after: Option<i64>,
    pub stale_after: Option<i64>,
}

impl Policy {
    pub fn random(rng: &mut Rng, host: &Host, now: Time) -> Self {
        let rule = |&slot: &Slot| (slot, Rule::random(rng, slot, now));
        Self { rules: host.slots.iter().map(rule).collect(), ..Self::default() }.reshuffled(rng, 1)
    }

    /// Draws each rate and each project anew, with a chance of one in `odds`.
    fn reshuffled(mut self, rng: &mut Rng, odds: u32) -> Self {
        for owner in OWNERS {
            if one_in(rng, odds) {
                self.rates.insert(owner, rng.bool().then(|| rng.usize(..=4)));
            }
        }
        for project in PROJECTS {
            if one_in(rng, odds) {
                let members = USERS.into_iter().filter(|_| rng.bool()).collect();
                self.projects.insert(project, (pick(rng, &FACULTIES), members));
                if one_in(rng, 3) {
                    self.projects.remove(project);
                }
            }
        }
        self
    }

    /// The earliest time whose usage some rule reads at `now`.
    pub fn reads_since(&self, now: Time) -> Option<Time> {
        let since = |rule: &Rule| match rule.reach {
            Reach::Seconds(window) => later(now, -window),
            Reach::Since(start) => start,
        };
        self.rules.values().filter(|rule| !rule.sources.is_empty()).map(since).min()
    }

    /// A copy with one change to a rule, and its name. Rates and projects may change beside it.
    pub fn edited(&self, rng: &mut Rng, host: &Host, now: Time) -> (Self, &'static str) {
        let mut rules = self.rules.clone();
        let slot = pick(rng, &host.slots);
        let change = match (rules.get_mut(&slot), rng.u8(..12)) {
            (None, _) => {
                rules.insert(slot, Rule::random(rng, slot, now));
                "commit adds a rule"
            }
            (Some(rule), 0..4) => {
                *rule = Rule { guards: rule.guards, ..Rule::random(rng, slot, now) };
                "commit rewrites a rule"
            }
            (Some(rule), 4) => {
                rule.guards = Guards::random(rng);
                "commit changes guards"
            }
            (Some(_), 5..7) => {
                rules.remove(&slot);
                "commit removes a rule"
            }
            (Some(rule), 7..10) if !rule.overrides.is_empty() => {
                rule.overrides.pop_first();
                "commit removes an override"
            }
            (Some(rule), _) => {
                let most = match rule.form {
                    Form::Total { total: Some(total), .. } => total,
                    _ => 1200,
                };
                let until = (!one_in(rng, 3)).then(|| later(now, rng.i64(60..SETTLING)));
                rule.overrides.insert(pick(rng, &rule.groups), (rng.i64(0..=most), until));
                "commit adds an override"
            }
        };
        (Self { rules, ..self.clone() }.reshuffled(rng, 3), change)
    }

    pub fn rule(&self, key: Key) -> Option<&Rule> {
        self.rules.get(&key.slot).filter(|rule| rule.groups.contains(&key.group))
    }

    pub fn yaml(&self, host: &Host) -> String {
        let (mut rules, mut overrides) = (String::new(), String::new());
        for (&slot, rule) in &self.rules {
            rules += &format!("  {{{}}},\n", rule.yaml(slot, host));
            for (group, (value, until)) in &rule.overrides {
                let until = until.map(|end| format!(", until: {}", stamp(end))).unwrap_or_default();
                overrides +=
                    &format!("{{rule: {}, group: {group}, value: {value}{until}}}, ", slot.rule);
            }
        }
        let mut groups = "a: {}, b: {}, c: {}".to_owned();
        if host.shares_nodes {
            let owner = |(owner, quarters): (_, &Option<usize>)| match quarters {
                Some(quarters) => {
                    format!("{owner}: {{nodes: '{owner}*', rate: {}}}", *quarters as f64 / 4.0)
                }
                None => format!("{owner}: {{nodes: '{owner}*', dynamic: {{min: 0, max: 1}}}}"),
            };
            rules += &format!(
                "  {{name: {LEND}, kind: sharing, obs: {FARM}, set: node.shared_groups, groups: [a, b], owners: {{{}}}}},\n",
                Vec::from_iter(self.rates.iter().map(owner)).join(", ")
            );
        }
        if host.manages_accounts {
            for faculty in FACULTIES {
                let own = self.projects.iter().filter(|(_, (above, _))| *above == faculty);
                let own = own.map(|(name, (_, users))| {
                    format!("{name}: {{members: {:?}}}", Vec::from_iter(users))
                });
                groups +=
                    &format!(", {faculty}: {{subgroups: {{{}}}}}", Vec::from_iter(own).join(", "));
            }
            rules += &format!("  {{name: {TEAMS}, kind: accounts, target: {HPC}}},\n");
        }
        format!(
            "version: 1\nsite: {SITE}\n\
             clusters: {{lender: {{}}, slurm: {{kind: slurm}}, cloud: {{kind: command}}, pool: {{kind: cobald}}, \
             {FARM}: {{kind: htcondor}}, {HPC}: {{kind: slurm}}}}\n\
             groups: {{{groups}}}\nrules: [\n{rules}  ]\noverrides: [{overrides}]\n"
        )
    }
}

impl Guards {
    fn random(rng: &mut Rng) -> Self {
        Self {
            max_step: (!one_in(rng, 3)).then(|| rng.i64(100..350)),
            min_change: one_in(rng, 3).then(|| rng.i64(5..120)),
            decrease_after: one_in(rng, 3).then(|| rng.i64(10..120)),
            stale_after: one_in(rng, 3).then(|| rng.i64(20..120)),
        }
    }
}

fn by_group<T>(groups: &[&'static str], mut each: impl FnMut() -> T) -> BTreeMap<&'static str, T> {
    groups.iter().map(|&group| (group, each())).collect()
}

impl Form {
    fn random(rng: &mut Rng, slot: Slot, groups: &[&'static str]) -> Self {
        if slot == RANK || one_in(rng, 3) {
            return Self::Range { min: rng.i64(0..300), max: rng.i64(300..=1000) };
        }
        let total = (slot == QUOTA || !one_in(rng, 3)).then(|| rng.i64(400..=1200));
        let limited = &groups[..rng.usize(..=groups.len())];
        Self::Total { total, limits: by_group(limited, || (rng.i64(0..130), rng.i64(200..800))) }
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Range { .. } => "range",
            Self::Total { total: None, .. } => "pool",
            Self::Total { .. } => "total",
            Self::Values(_) => "values",
            Self::Softmax { .. } | Self::Budget { .. } => "cores",
        }
    }

    fn yaml(&self) -> String {
        match self {
            Self::Range { min, max } => format!("p_min: {min}, p_max: {max}"),
            Self::Total { total, limits } => {
                let limit = |(group, (min, max)): (_, &(_, _))| {
                    format!("{group}: {{min: {min}, max: {max}}}")
                };
                let limits: Vec<_> = limits.iter().map(limit).collect();
                let total = total.map_or("pool".to_owned(), |total| total.to_string());
                format!("total: {total}, limits: {{{}}}", limits.join(", "))
            }
            Self::Values(values) => format!("values: {values:?}"),
            Self::Softmax { floor, capacity } => format!("capacity: {capacity}, floor: {floor}"),
            Self::Budget { max_cores, .. } => format!("max_cores: {max_cores}"),
        }
    }
}

impl Rule {
    fn random(rng: &mut Rng, slot: Slot, now: Time) -> Self {
        let groups: Vec<_> = GROUPS.into_iter().take(if one_in(rng, 5) { 2 } else { 3 }).collect();
        // A long window keeps all of a history's jobs, and a short one none once it has settled.
        let seconds = pick(rng, &[SETTLING, 60 * DAY, 90 * DAY]);
        let (window, mut reach) = (format!("window: {seconds}s"), Reach::Seconds(seconds));
        let shares = format!("shares: {:?}", by_group(&groups, || rng.i64(0..10)));
        let weighed = Form::random(rng, slot, &groups);
        let spread = match weighed {
            Form::Range { .. } if rng.bool() => ", spread: full",
            _ => "",
        };
        let lent = format!("ubs: lender, {window}");
        let consumed = "consumed_on: slurm, lookahead: 5m";
        let (kind, keys, sources, form) = match rng.u8(..8) {
            _ if slot == TURNS => {
                let headroom = pick(rng, &["150", "400", "{min: 50, max: 300}"]);
                let form = Form::Softmax { floor: rng.i64(0..200), capacity: rng.i64(300..=1000) };
                let keys = format!("order: contribution, {lent}, headroom: {headroom}");
                ("softmax", keys, vec!["lender"], form)
            }
            roll if slot == DRONES || (slot == LIMIT && roll < 5) => {
                let (is_short, max_cores) = (rng.bool(), rng.i64(300..=1000));
                let (keys, start) = grant(rng, &groups, is_short, now);
                reach = Reach::Since(start);
                ("budget", keys, vec!["slurm"], Form::Budget { max_cores, is_short })
            }
            0 => {
                let values = by_group(&groups, || rng.i64(0..=1000));
                ("fixed", String::new(), vec![], Form::Values(values))
            }
            1 => ("fixed", format!("{shares}{spread}"), vec![], weighed),
            2 => {
                let keys = format!("{shares}, {window}, {consumed}{spread}");
                ("balance", keys, vec!["slurm"], weighed)
            }
            3 | 5 => {
                ("balance", format!("{lent}, {consumed}{spread}"), vec!["lender", "slurm"], weighed)
            }
            _ => ("contribution", format!("{lent}{spread}"), vec!["lender"], weighed),
        };
        let guards = Guards::random(rng);
        Self { kind, keys, sources, reach, groups, form, guards, overrides: BTreeMap::new() }
    }

    pub fn is_total(&self) -> bool {
        matches!(self.form, Form::Total { .. })
    }

    pub fn overridden(&self, group: &str, now: Time) -> Option<i64> {
        let &(value, until) = self.overrides.get(group)?;
        until.is_none_or(|until| now < until).then_some(value)
    }

    /// The values that the rule itself may want for a group.
    pub fn range(&self, group: &str, pool: i64, now: Time) -> RangeInclusive<i64> {
        match &self.form {
            &Form::Range { min, max } => min..=max,
            Form::Total { total, limits } => {
                let total = total.unwrap_or(pool);
                let taken: i64 = GROUPS.iter().filter_map(|g| self.overridden(g, now)).sum();
                let minimums: i64 = limits.values().map(|(min, _)| min).sum();
                let (min, max) = limits.get(group).copied().unwrap_or((0, total));
                (if taken + minimums > total { 0 } else { min })..=max.min((total - taken).max(0))
            }
            Form::Values(values) => values[group]..=values[group],
            &Form::Softmax { floor, capacity } => floor..=capacity,
            &Form::Budget { max_cores, .. } => 0..=max_cores,
        }
    }

    fn yaml(&self, slot: Slot, host: &Host) -> String {
        let Guards { max_step, min_change, decrease_after, stale_after } = self.guards;
        let guards = [
            entries([("max_step", max_step), ("min_change", min_change)], ""),
            entries([("decrease_after", decrease_after), ("stale_after", stale_after)], "m"),
        ];
        let Slot { rule, cluster, setting } = slot;
        let mut keys = vec![
            format!("name: {rule}, kind: {}, obs: {cluster}, set: {setting}", self.kind),
            format!("groups: [{}]", self.groups.join(", ")),
            self.keys.clone(),
            self.form.yaml(),
            format!("guards: {{{}}}", guards.concat().join(", ")),
        ];
        let restores = host.rule_restores.get(&slot);
        keys.extend(restores.map(|&restores| format!("on_remove: {}", on_remove(restores))));
        keys.retain(|key| !key.is_empty());
        keys.join(", ")
    }
}

/// A long grant's pace lies halfway between two steps, so that it stands still for weeks.
fn grant(rng: &mut Rng, groups: &[&'static str], is_short: bool, now: Time) -> (String, Time) {
    let (past, hours) = if is_short { (HOUR, SETTLING / HOUR) } else { (240 * HOUR, 400_000) };
    let core_hours = by_group(groups, || (rng.i64(0..20) * 50 + 25) * hours);
    let burst = if is_short && rng.bool() { ", burst: 100" } else { "" };
    let start = later(now, -past);
    let keys = format!(
        "ubs: slurm, step: 50, core_hours: {core_hours:?}, start: {}, end: {}{burst}",
        stamp(start),
        stamp(later(now, hours * HOUR))
    );
    (keys, start)
}
