//! `grants`: balances, and the values that a group gets while its grants are spent.
//!
//! Such a value wins over any other rule's. Where one has the setting, it acts as an override there.
//! Elsewhere the grants rule owns the setting for that time, and then puts back what it found.

mod balances;
mod book;
mod taper;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use fairsync_model::HtcondorSetting::{DynamicQuota, Quota};
use fairsync_model::{
    ACCEPT_SURPLUS, Action, Amounts, Balance, Cause, Decimal, Memory, OnRemove, Plan,
    PlannedSetting, SettingKey, Value,
};
use fairsync_policy::{Grants, Member, Override, Rule, Sanction};

use crate::Inputs;
use crate::case::{Case, Settled};
use crate::decide::{decide, fail};
use crate::goal::Goal;
use crate::metering::meter;

/// Its settings come from [`Sanctions`].
pub fn plan(case: &mut Case) -> Settled {
    Settled { held: case.consumed.trusted().err(), settings: Vec::new(), heading: None }
}

struct Imposed<'a> {
    rule: &'a Rule,
    member: &'a Member,
    value: Value,
    reason: String,
    /// It is only the most that the group may have.
    is_cap: bool,
}

#[derive(Default)]
pub struct Sanctions<'a> {
    balances: Vec<Balance>,
    imposed: BTreeMap<SettingKey, Imposed<'a>>,
    /// For settings that a grants rule owns and gives back: why.
    lifted: BTreeMap<SettingKey, String>,
}

/// How a group stands, by its own balance and those above it. The later one wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Funded,
    Unknown,
    Spent,
}

fn standing(balance: &Balance) -> Standing {
    match &balance.amounts {
        // Records that are missing can only add to what is used.
        Some(amounts) if amounts.is_spent() => Standing::Spent,
        Some(_) if balance.doubt.is_none() => Standing::Funded,
        _ => Standing::Unknown,
    }
}

impl<'a> Sanctions<'a> {
    pub fn new(inputs: Inputs<'a>, warnings: &mut Vec<String>) -> Self {
        let mut all = Self::default();
        for targets in inputs.policy.rules.chunk_by(|a, b| a.name == b.name) {
            let Some((first, terms)) =
                targets.first().and_then(|rule| Some((rule, rule.grants()?)))
            else {
                continue;
            };
            let recent = meter(inputs.policy, first, &terms.spent, inputs.usage, &mut Vec::new());
            let doubt = recent.map_or_else(Some, |recent| recent.doubt);
            let balances = balances::balances(inputs, first, terms, doubt.as_ref());
            for (rule, terms) in targets.iter().filter_map(|rule| Some((rule, rule.grants()?))) {
                all.judge(inputs, rule, terms, &balances, warnings);
            }
            for balance in balances.iter().flatten() {
                let short = balance
                    .amounts
                    .as_ref()
                    .map(|own| own.not_withdrawn)
                    .filter(|&short| short > Decimal::ZERO);
                warnings.extend(short.map(|short| {
                    format!("rule {}: a withdrawal takes {} more than {} had left; if it is a transfer, lower both sides", first.name, balance.show(short), balance.group)
                }));
            }
            all.balances.extend(balances.into_iter().flatten());
        }
        all
    }

    fn judge(
        &mut self,
        inputs: Inputs<'a>,
        rule: &'a Rule,
        terms: &Grants,
        balances: &[Option<Balance>],
        warnings: &mut Vec<String>,
    ) {
        let is_suspended = inputs.state.suspension(&rule.name, inputs.at).is_some();
        let others = inputs.policy.rules.iter().filter(|other| other.cluster == rule.cluster);
        let dynamic = others
            .filter(|other| other.setting == DynamicQuota.name())
            .flat_map(|other| &other.members);
        let dynamic: HashSet<_> = dynamic.map(|member| &member.object).collect();
        for (index, member) in rule.members.iter().enumerate().filter(|(_, one)| !one.only_divides)
        {
            for Sanction { setting, value, reaches_subgroups } in &terms.sanctions {
                let upwards = std::iter::successors(Some(index), |&at| {
                    rule.members[at].parent.filter(|_| *reaches_subgroups)
                });
                let Some(balance) =
                    upwards.filter_map(|at| balances[at].as_ref()).min_by_key(|one| {
                        let is_near_end = one.amounts.as_ref().is_some_and(taper::is_near_end);
                        (
                            std::cmp::Reverse((standing(one), is_near_end)),
                            one.amounts.as_ref().map(Amounts::free),
                        )
                    })
                else {
                    continue;
                };
                let is_dynamic = setting == Quota.name()
                    && *value == Value::whole(0)
                    && dynamic.contains(&member.object);
                let key = SettingKey {
                    setting: if is_dynamic { DynamicQuota.name() } else { setting }.to_owned(),
                    ..rule.key(member)
                };
                let owned = inputs.state.owned.get(&key);
                let whose = if balance.group == member.group {
                    String::new()
                } else {
                    format!(" of {}", balance.group)
                };
                let standing = if is_suspended { Standing::Unknown } else { standing(balance) };
                let near_end = balance.amounts.as_ref().filter(|amounts| {
                    // A dynamic quota is no number of cores.
                    standing == Standing::Funded
                        && !dynamic.contains(&member.object)
                        && terms.tapers(rule.cluster_kind)
                        && taper::is_near_end(amounts)
                });
                if let Some((cores, how)) =
                    near_end.and_then(|amounts| taper::cores(rule, terms, amounts, inputs.at))
                {
                    let found =
                        owned.map(|owned| &owned.original).or_else(|| inputs.standing_value(&key));
                    let lower = found.and_then(Value::number).filter(|_| !is_ruled(inputs, &key));
                    let is_cap = *setting != ACCEPT_SURPLUS;
                    let most = if is_cap { cores } else { Decimal::ZERO };
                    let value = lower.map_or(most, |lower| lower.min(most)).into();
                    let reason = format!(
                        "the grants{whose} are nearly spent: {}; {how}",
                        balance.in_words()
                    );
                    self.imposed.entry(key).or_insert(Imposed {
                        rule,
                        member,
                        value,
                        reason,
                        is_cap,
                    });
                    continue;
                }
                let (value, state) = match standing {
                    Standing::Spent => (value, "are spent"),
                    Standing::Unknown => {
                        match owned.filter(|own| own.rule == rule.name || own.applied == *value) {
                            Some(owned) => (&owned.applied, "were spent when that was last known"),
                            None => continue,
                        }
                    }
                    Standing::Funded if owned.is_some() => {
                        self.lifted.insert(
                            key,
                            format!("the grants{whose} have hours again: {}", balance.in_words()),
                        );
                        continue;
                    }
                    Standing::Funded => {
                        if *setting == rule.setting
                            && inputs.snapshot.is_some_and(|all| all.value(&key) == Ok(value))
                            && !is_ruled(inputs, &key)
                        {
                            warnings.push(format!("rule {}: {key} is {value} although hours are left; this ledger does not know it as fairsync's, so undo it by hand", rule.name));
                        }
                        continue;
                    }
                };
                let reason = format!("the grants{whose} {state}: {}", balance.in_words());
                self.imposed.entry(key).or_insert(Imposed {
                    rule,
                    member,
                    value: value.clone(),
                    reason,
                    is_cap: false,
                });
            }
        }
    }

    /// Another rule, with an override wherever a sanction takes its setting. One that the policy
    /// itself gives comes first.
    pub fn over<'r>(&mut self, rule: &'r Rule) -> Cow<'r, Rule> {
        let mut changed = Cow::Borrowed(rule);
        if self.imposed.is_empty() || rule.grants().is_some() {
            return changed;
        }
        for (index, member) in rule.members.iter().enumerate() {
            let Some(Imposed { value, reason, is_cap, .. }) =
                self.imposed.remove(&rule.key(member))
            else {
                continue;
            };
            if is_cap {
                let limits = &mut changed.to_mut().members[index].limits;
                limits.max = limits.max.into_iter().chain(value.number()).min();
                limits.min = limits.min.min(limits.max);
                continue;
            }
            let given = value.number().filter(|_| !member.passes_through);
            let given = given.map(|value| Override {
                value,
                from: None,
                until: None,
                reason: Some(reason),
            });
            if given.is_some() {
                changed.to_mut().members[index].more_overrides.extend(given);
            }
        }
        changed
    }

    /// Those that no other rule has taken.
    pub fn settings(&mut self, inputs: Inputs, warnings: &mut Vec<String>) -> Vec<PlannedSetting> {
        let mut imposed = Vec::from_iter(std::mem::take(&mut self.imposed));
        // Slurm refuses a QOS list that takes away the default of an account below.
        imposed.sort_by_key(|(key, one)| {
            (
                key.cluster.clone(),
                key.setting.clone(),
                one.rule.name.clone(),
                std::cmp::Reverse(one.member.position),
            )
        });
        let mut settings = Vec::new();
        for block in imposed.chunk_by(|(a, one), (b, other)| {
            a.setting == b.setting && std::ptr::eq(one.rule, other.rule)
        }) {
            let (key, Imposed { rule, .. }) = &block[0];
            let rule = Rule {
                setting: key.setting.clone(),
                on_remove: Some(OnRemove::Restore),
                ..(*rule).clone()
            };
            settings.extend(
                block.iter().filter_map(|(key, one)| impose(inputs, &rule, key, one, warnings)),
            );
        }
        settings
    }

    /// Gives a plan its balances, and its releases their true reason.
    pub fn join(self, plan: &mut Plan) {
        for setting in plan
            .settings
            .iter_mut()
            .filter(|one| one.action == Action::Release && one.error.is_none())
        {
            if let Some(reason) = self.lifted.get(&setting.key()) {
                (setting.reason, setting.explanation) = (reason.clone(), vec![reason.clone()]);
            }
        }
        for rule in &mut plan.rules {
            let own = || self.balances.iter().filter(|balance| balance.rule == rule.rule);
            let unknown = own().find(|balance| balance.amounts.is_none());
            rule.held = rule
                .held
                .take()
                .or(unknown.map(|one| format!("for {}, {}", one.group, one.in_words())));
            if own().next().is_some() {
                plan.warnings
                    .extend(rule.held.iter().map(|why| format!("rule {} holds: {why}", rule.rule)));
            }
        }
        plan.balances = self.balances;
    }
}

fn is_ruled(inputs: Inputs, key: &SettingKey) -> bool {
    let mut others = inputs.policy.rules.iter().filter(|rule| rule.grants().is_none());
    others.any(|rule| {
        rule.members.iter().any(|member| member.object == key.object)
            && (&rule.cluster, &rule.setting) == (&key.cluster, &key.setting)
    })
}

fn impose(
    inputs: Inputs,
    rule: &Rule,
    key: &SettingKey,
    one: &Imposed,
    warnings: &mut Vec<String>,
) -> Option<PlannedSetting> {
    if inputs.snapshot.is_some_and(|all| all.reading(key).is_ok() && all.value(key).is_err()) {
        let is_in_force = inputs.policy.groups[one.member.position].lifetime.holds(inputs.at);
        warnings.extend(is_in_force.then(|| {
            format!(
                "rule {}: {} is not held back on {}, which has no `{}`",
                rule.name, one.member.group, key.cluster, key.object
            )
        }));
        return None;
    }
    let goal = Goal {
        value: Some(one.value.clone()),
        wanted: None,
        reason: one.reason.clone(),
        steps: vec![
            one.reason.clone(),
            format!("until there are hours again, {} is {}", key.setting, one.value),
        ],
        memory: Memory::default(),
        overridden: false,
        falls_at_once: true,
        delayed: false,
        figures: Default::default(),
    };
    let mut setting = decide(inputs, rule, one.member, goal, String::new(), warnings);
    setting.cause =
        setting.cause.map(|cause| if cause == Cause::Drift { cause } else { Cause::Usage });
    // What could not be put back must not be taken away.
    let found = setting
        .observed
        .as_ref()
        .filter(|_| setting.last_applied.is_none() && setting.write().is_some());
    let obstacle = found.and_then(|found| match found.qos() {
        Some((list, _)) if list.split(',').any(|name| name.starts_with(['+', '-'])) => {
            Some(format!("its QOS, {list}, change those of the account above, which could not be put back; list them in full"))
        }
        _ => inputs.permits(key, found).err().map(|why| format!("its present value could not be put back: {why}")),
    });
    Some(match obstacle {
        Some(error) => fail(PlannedSetting { cause: None, next: None, ..setting }, error),
        None => setting,
    })
}
