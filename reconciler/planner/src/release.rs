//! Settings that fairsync owns, but that no rule covers any more.

use std::cell::LazyCell;
use std::collections::HashSet;

use fairsync_model::{Action, Cause, OnRemove, Owned, PlannedSetting, SettingKey, Value};

use crate::Inputs;
use crate::decide::fail;

pub fn plan(
    inputs: Inputs,
    covered: &[PlannedSetting],
    warnings: &mut Vec<String>,
) -> Vec<PlannedSetting> {
    let keys: HashSet<_> = covered.iter().map(|s| (&s.cluster, &s.setting, &s.object)).collect();
    let real = LazyCell::new(|| -> HashSet<SettingKey> {
        covered.iter().map(|setting| by_identity(inputs, &setting.key())).collect()
    });
    let is_covered = |key: &SettingKey| keys.contains(&(&key.cluster, &key.setting, &key.object));
    let leaving = inputs.state.owned.iter().filter(|(key, _)| !is_covered(key));
    leaving
        .map(|(key, owned)| {
            // A renamed cluster or object must not restore what a rule now sets under the new name.
            let taken_over = real.contains(&by_identity(inputs, key));
            release(inputs, key, owned, taken_over, warnings)
        })
        .collect()
}

fn by_identity(inputs: Inputs, key: &SettingKey) -> SettingKey {
    let identity =
        inputs.snapshot.and_then(|snapshot| snapshot.cluster(key).ok()?.identity.clone());
    let object =
        inputs.snapshot.map_or(&*key.object, |snapshot| snapshot.full_name(key)).to_owned();
    SettingKey { cluster: identity.unwrap_or_else(|| key.cluster.clone()), object, ..key.clone() }
}

fn release(
    inputs: Inputs,
    key: &SettingKey,
    owned: &Owned,
    taken_over: bool,
    warnings: &mut Vec<String>,
) -> PlannedSetting {
    let reason = "no longer in the policy; kept as it is".to_owned();
    let mut setting = PlannedSetting {
        observed: inputs.snapshot.and_then(|snapshot| snapshot.value(key).ok()).cloned(),
        action: Action::Release,
        last_applied: Some(owned.applied.clone()),
        explanation: vec!["no rule covers this setting any more".to_owned()],
        ..PlannedSetting::new(&owned.rule, &owned.group, key, reason).on(owned.kind)
    };
    if let Some(suspension) = inputs.state.suspension(&owned.rule, inputs.at) {
        (setting.action, setting.reason) = (Action::Hold, suspension.describe());
        setting.desired = setting.last_applied.clone();
        return setting;
    }
    let cluster = inputs.snapshot.and_then(|snapshot| snapshot.cluster(key).ok());
    let hosts_choice = cluster.and_then(|cluster| Some(cluster.permit.as_ref()?.on_remove));
    if taken_over || owned.on_remove.or(hosts_choice) != Some(OnRemove::Restore) {
        return setting;
    }
    let original = match (&owned.original, owned.kind.spec(&key.setting)) {
        (Value::Number(number), Some(spec)) => Value::Number(spec.max.min(*number)),
        // A pool-wide default may stand in for a value that was not set.
        (Value::Word(word), _) if word == "unset" => {
            let unlisted = inputs.snapshot.and_then(|all| all.reading(key).ok()?.unlisted.clone());
            unlisted.unwrap_or_else(|| owned.original.clone())
        }
        (other, _) => other.clone(),
    };
    if let Err(refusal) = inputs.permits(key, &original) {
        warnings.push(format!("{key} cannot be restored to {original}: {refusal}"));
        return setting;
    }
    match inputs.snapshot.map(|snapshot| snapshot.reading(key)) {
        Some(Err(error)) => return fail(setting, error),
        Some(Ok(_)) if setting.observed.is_none() => {
            setting.reason = "no longer in the policy, nor on the cluster".to_owned();
            return setting;
        }
        _ => {}
    }
    setting.reason =
        "no longer in the policy; restored to its value before the first write".to_owned();
    setting.cause = (setting.current() != Some(&original)).then_some(Cause::Policy);
    setting.desired = Some(original);
    setting
}
