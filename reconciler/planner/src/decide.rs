//! From the value that a rule arrived at to what is done about it.

use std::collections::HashMap;

use fairsync_model::text::grouped;
use fairsync_model::{
    Action, Cause, ClusterSnapshot, Owned, PARENT, PlannedSetting, SettingKey, Snapshot, Time,
    Value,
};
use fairsync_policy::{Member, Policy, Rule};

use crate::Inputs;
use crate::goal::Goal;

pub fn decide(
    inputs: Inputs,
    rule: &Rule,
    member: &Member,
    goal: Goal<impl Into<Value>>,
    overrides_digest: String,
    warnings: &mut Vec<String>,
) -> PlannedSetting {
    let key = rule.key(member);
    let owned = inputs.state.owned.get(&key);
    let last_applied = owned.map(|owned| owned.applied.clone());
    let observed = inputs
        .snapshot
        .map(|snapshot| one_name(inputs.policy, snapshot, &key.cluster)?.value(&key))
        .transpose();
    let mut setting = PlannedSetting {
        observed: observed.clone().unwrap_or_default().cloned(),
        desired: last_applied.clone(),
        last_applied,
        wanted: goal.wanted,
        delayed: goal.delayed,
        explanation: goal.steps,
        figures: goal.figures,
        ..PlannedSetting::new(&rule.name, &member.group, &key, goal.reason).on(rule.cluster_kind)
    };
    if member.only_divides {
        let part = goal.value.map(|part| format!("; its subgroups divide {}", part.into()));
        setting.reason.extend(part);
        setting.reason = setting.reason.trim_start_matches("; ").to_owned();
        setting.explanation.push("a group with subgroups has no quota of its own here".to_owned());
        let observed = Some(Value::Word("none".to_owned()));
        return PlannedSetting { action: Action::None, observed, desired: None, ..setting };
    }
    // Renaming a rule does not free its settings from a suspension.
    let mut names = [&rule.name].into_iter().chain(owned.map(|owned| &owned.rule));
    if let Some(suspension) = names.find_map(|name| inputs.state.suspension(name, inputs.at)) {
        setting.reason = suspension.describe();
        setting.explanation.push(format!("nothing is written: {}", setting.reason));
        return setting;
    }
    if let Err(error) = observed {
        // An account may be made when its group begins, and removed when it has ended.
        let is_absent = !inputs.policy.groups[member.position].lifetime.holds(inputs.at);
        if is_absent
            && inputs.snapshot.is_some_and(|snapshot| {
                snapshot.reading(&key).is_ok_and(|all| !all.values.contains_key(&key.object))
            })
        {
            setting.explanation.push("it does not exist on the cluster, and need not".to_owned());
            return PlannedSetting { action: Action::None, desired: None, ..setting };
        }
        return fail(setting, error);
    }
    let value =
        if member.passes_through { Some(Value::parse(PARENT)) } else { goal.value.map(Into::into) };
    let holds = value.is_none();
    let Some(desired) = value.or(setting.last_applied.clone()) else {
        return setting;
    };
    if let Some(note) =
        rule.hard_quota().and_then(|_| rule.explain(|| below_use(inputs, &key, &desired)))
    {
        setting.reason += &format!("; {note}");
        setting.explanation.push(format!("{desired} is {note}"));
    }
    let differs = setting.current() != Some(&desired);
    match inputs.permits(&key, &desired) {
        Err(refusal) if differs => return fail(setting, refusal),
        Err(refusal) => {
            warnings.push(format!("{key} is in line, but could not be mended: {refusal}"))
        }
        Ok(()) => {}
    }
    if differs {
        let cause = cause(rule, inputs.at, owned, &desired, goal.overridden, &overrides_digest);
        if cause == Cause::Drift {
            setting.reason = format!("drift; {}", setting.reason);
            setting
                .explanation
                .push(format!("something else changed the value; {desired} is put back"));
        }
        (setting.action, setting.cause) = (Action::Update, Some(cause));
    } else if !holds {
        setting.action = Action::None;
    }
    // Until the value has arrived, each further step answers to the same change.
    let unsettled = goal.delayed || holds;
    let (rule_digest, overrides_digest) = match owned {
        Some(owned) if unsettled => (owned.rule_digest.clone(), owned.overrides_digest.clone()),
        None if unsettled => (String::new(), overrides_digest),
        _ => (rule.digest_at(inputs.at), overrides_digest),
    };
    let original = owned
        .or_else(|| under_other_name(inputs, &key))
        .map(|owned| &owned.original)
        .or(setting.observed.as_ref().filter(|found| !found.is_new()));
    setting.next = Some(Owned {
        rule: rule.name.clone(),
        group: member.group.clone(),
        kind: rule.cluster_kind,
        on_remove: rule.on_remove,
        original: original.unwrap_or(&desired).clone(),
        applied: desired.clone(),
        rule_digest,
        overrides_digest,
        memory: goal.memory,
    });
    setting.desired = Some(desired);
    setting
}

/// Words for a quota that is below what is in use.
fn below_use(inputs: Inputs, key: &SettingKey, quota: &Value) -> Option<String> {
    let used = *inputs.snapshot?.reading(key).ok()?.usage.get(&key.object)?;
    (quota.number()? < used).then(|| {
        format!("below the {} in use: nothing is ended, and new work is refused", grouped(used))
    })
}

/// What is known of the same object from before the policy spelt it differently.
fn under_other_name<'a>(inputs: Inputs<'a>, key: &SettingKey) -> Option<&'a Owned> {
    let snapshot = inputs.snapshot?;
    let (names, full) = (&snapshot.reading(key).ok()?.full_names, snapshot.full_name(key));
    let short = names.iter().filter(|(_, own)| *own == full).map(|(short, _)| short.as_str());
    short.chain([full]).find_map(|object| {
        inputs.state.owned.get(&SettingKey { object: object.to_owned(), ..key.clone() })
    })
}

/// Fails the settings that reach one object by two names, which only the cluster knows to be one.
pub fn refuse_twins(snapshot: &Snapshot, settings: &mut [PlannedSetting]) {
    let mut readings = snapshot.clusters.values().flat_map(|cluster| cluster.settings.values());
    if readings.all(|reading| reading.full_names.is_empty()) {
        return;
    }
    let mut first = HashMap::new();
    for index in 0..settings.len() {
        let key = settings[index].key();
        let full = SettingKey { object: snapshot.full_name(&key).to_owned(), ..key.clone() };
        let other = *first.entry(full).or_insert(index);
        if other != index {
            let error = format!(
                "`{}` and `{}` are the same object; give each group its own",
                settings[other].object, key.object
            );
            for twin in [other, index] {
                settings[twin] = fail(
                    PlannedSetting { cause: None, next: None, ..settings[twin].clone() },
                    error.clone(),
                );
            }
        }
    }
}

/// Turns a setting into a hold that says what went wrong.
pub fn fail(mut setting: PlannedSetting, error: String) -> PlannedSetting {
    setting.explanation.push(format!("nothing is written: {error}"));
    setting.action = Action::Hold;
    setting.desired = setting.last_applied.clone();
    setting.reason = error.clone();
    setting.error = Some(error);
    setting
}

/// The cluster of this name. If two names lead to one system, at most one of them can be right.
pub fn one_name<'a>(
    policy: &Policy,
    snapshot: &'a Snapshot,
    name: &str,
) -> Result<&'a ClusterSnapshot, String> {
    let cluster = snapshot.named(name)?;
    if let Some(identity) = cluster.identity.as_ref().filter(|&identity| identity != name) {
        let same = |rule: &&Rule| {
            let other =
                snapshot.clusters.get(&rule.cluster).and_then(|other| other.identity.as_ref());
            rule.cluster != name && other == Some(identity)
        };
        if let Some(other) = policy.rules.iter().find(same) {
            return Err(format!(
                "the clusters {name} and {} both lead to `{identity}`; give each its own connection in the host config",
                other.cluster
            ));
        }
    }
    Ok(cluster)
}

fn cause(
    rule: &Rule,
    at: Time,
    owned: Option<&Owned>,
    desired: &Value,
    overridden: bool,
    overrides: &str,
) -> Cause {
    let follows_policy_alone = rule.kind.meterings().next().is_none() && !rule.follows_cluster();
    match owned {
        Some(owned) if owned.applied == *desired => Cause::Drift,
        _ if overridden => Cause::Override,
        None => Cause::Policy,
        Some(owned) if rule.has_changed_by(at, &owned.rule_digest) => Cause::Policy,
        Some(owned) if owned.overrides_digest != overrides => Cause::Override,
        Some(_) if follows_policy_alone => Cause::Policy,
        Some(_) => Cause::Usage,
    }
}
