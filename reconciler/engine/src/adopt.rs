//! A policy that says what a live cluster has now, so that its first plan is empty.

use std::collections::BTreeSet;
use std::fmt::Write;

use fairsync_model::{
    ClusterKind, ClusterSnapshot, Decimal, Setting, SettingSpec, SlurmSetting, Value, now,
};

pub use fairsync_yaml::scalar;

use crate::survey::Survey;
use crate::{Clusters, Error, Result};

pub struct Adopted {
    /// The system's own name for the cluster.
    pub cluster: String,
    /// The policy's `groups`, `clusters` and `rules`.
    pub yaml: String,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

/// The settings that a fixed rule can take over. Who owns a node is for its site to say.
pub fn adoptable(
    kind: ClusterKind,
) -> impl Iterator<Item = &'static (&'static str, SettingSpec)> + Clone {
    kind.settings()
        .iter()
        .filter(move |(name, _)| kind.setting(name) != Some(Setting::SHARED_GROUPS))
}

/// Reads these settings, or all, from the cluster that this shell's clients reach.
pub async fn adopt(kind: ClusterKind, settings: &[String]) -> Result<Adopted> {
    if let Some(foreign) = settings.iter().find(|setting| kind.spec(setting).is_none()) {
        return Err(Error::Other(format!("a {kind} cluster has no setting {foreign}")));
    }
    let chosen = adoptable(kind)
        .filter(|(name, _)| settings.is_empty() || settings.iter().any(|wanted| wanted == name));
    let mut survey = Survey::default();
    for (name, _) in chosen.clone() {
        survey.add("", kind, name);
    }
    let snapshot =
        Clusters::AtKeyboard.observe(&survey, now()).await.clusters.remove("").unwrap_or_default();
    if let Some(error) = &snapshot.error {
        return Err(Error::Other(format!("cannot observe the cluster: {error}")));
    }
    let identity = snapshot.identity.as_deref().unwrap_or_default();
    // A pool is known by its list of collectors, each perhaps with a port.
    let mut hosts = identity.split([',', ' ', ':', '?']);
    let cluster = hosts.next().filter(|host| !host.is_empty()).unwrap_or("pool").to_owned();
    let (mut groups, mut rules, mut notes) = (BTreeSet::new(), String::new(), Vec::new());
    for &(setting, spec) in chosen.clone() {
        let values = usable(&snapshot, kind, setting, spec, &mut notes);
        if !values.is_empty() {
            groups.extend(values.iter().map(|(name, _)| name.clone()));
            rules += &rule(&cluster, setting, &values);
        }
    }
    if rules.is_empty() {
        if notes.is_empty() {
            let names = Vec::from_iter(chosen.map(|(name, _)| *name)).join(", ");
            notes.push(format!(
                "It answers, but no group has a value for {names}; start from the example, with a plain `fairsync init`"
            ));
        }
        return Err(Error::Other(format!(
            "the cluster has no value to take over. {}",
            notes.join("; ")
        )));
    }
    let groups: String = groups.iter().map(|group| format!("  {group}: {{}}\n")).collect();
    let yaml = format!(
        "groups:\n{groups}\nclusters:\n  {}: {{kind: {kind}}}\n\nrules:{rules}",
        scalar(&cluster)
    );
    Ok(Adopted { cluster, yaml, notes })
}

fn usable(
    snapshot: &ClusterSnapshot,
    kind: ClusterKind,
    setting: &str,
    spec: SettingSpec,
    notes: &mut Vec<String>,
) -> Vec<(String, Decimal)> {
    let Some(reading) = snapshot.settings.get(setting) else { return Vec::new() };
    notes.extend(reading.error.iter().map(|error| format!("{setting} is left out: {error}")));
    let mut values = Vec::new();
    let of_accounts = [SlurmSetting::Fairshare, SlurmSetting::MaxCores]
        .into_iter()
        .any(|own| kind.setting(setting) == Some(Setting::Slurm(own)));
    // The top of the account tree competes with nothing.
    for (name, value) in reading.values.iter().filter(|(name, _)| !(of_accounts && *name == "root"))
    {
        match value {
            Value::Number(number) if spec.accepts(*number) && kind.check_object(name).is_ok() => {
                values.push((scalar(name), *number))
            }
            Value::Word(_) if value.is_unlimited() => {}
            _ => notes.push(format!(
                "{setting} of {name} is left out: a rule cannot set that name to {value}"
            )),
        }
    }
    values
}

fn rule(cluster: &str, setting: &str, values: &[(String, Decimal)]) -> String {
    let names: Vec<&str> = values.iter().map(|(name, _)| name.as_str()).collect();
    let (name, cluster, names) =
        (setting.replace(['.', '_'], "-"), scalar(cluster), names.join(", "));
    let head = format!(
        "\n  - name: {name}\n    kind: fixed\n    obs: {cluster}\n    set: {setting}\n    groups: [{names}]\n    values:\n"
    );
    values.iter().fold(head, |mut text, (name, value)| {
        // Writing to a string cannot fail.
        let _ = writeln!(text, "      {name}: {value}");
        text
    })
}

#[cfg(test)]
mod tests {
    use fairsync_model::Reading;

    use super::*;

    #[test]
    fn only_values_that_a_rule_can_set_are_taken_over() {
        let (kind, setting, mut notes) = (ClusterKind::Htcondor, "group.quota", Vec::new());
        let found = [("a", "-5"), ("b", "2.5"), ("c", "3000000000"), ("d", "0")];
        let values = found.map(|(name, value)| (name.to_owned(), Value::parse(value))).into();
        let settings = [(setting.to_owned(), Reading { values, ..Reading::default() })].into();
        let snapshot = ClusterSnapshot { settings, ..ClusterSnapshot::default() };
        let taken = usable(&snapshot, kind, setting, kind.spec(setting).unwrap(), &mut notes);
        assert_eq!((taken, notes.len()), (vec![("d".to_owned(), Decimal::ZERO)], 3));
    }
}
