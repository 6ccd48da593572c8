//! The difference between two policies, in words.

use crate::Policy;
use crate::facts::{Facts, facts};
use crate::notes::Properties;

/// Sentences such as "rule share: window 14d → 7d". What has no effect, like a comment or another
/// spelling of the same duration, is no change.
pub fn changes(old: &Policy, new: &Policy) -> Vec<String> {
    let (before, after) = (facts(old), facts(new));
    let mut changes = Vec::new();
    for (subject, now) in &after {
        match before.get(subject) {
            Some(then) => {
                changes.extend(differences(then, now).map(|what| format!("{subject}: {what}")))
            }
            None => changes.push(format!("{subject} is new: {}", brief(now))),
        }
    }
    let removed = before.keys().filter(|subject| !after.contains_key(*subject));
    changes.extend(removed.map(|subject| format!("{subject} is removed")));
    if !groups_also_in(old, &after).eq(groups_also_in(new, &before)) {
        changes.push(
            "the groups are in another order, which decides between overlapping matches".to_owned(),
        );
    }
    changes
}

fn differences(then: &Properties, now: &Properties) -> impl Iterator<Item = String> {
    let present = now.iter().filter_map(|(name, new)| match then.get(name) {
        Some(old) => (old != new).then(|| format!("{name} {old} → {new}")),
        None => Some(format!("{name} {new} is added")),
    });
    let gone = then.iter().filter(|(name, _)| !now.contains_key(*name));
    present.chain(gone.map(|(name, old)| format!("{name} {old} is removed")))
}

/// Without those of single groups, which may be thousands.
fn brief(properties: &Properties) -> String {
    let general = properties.iter().filter(|(name, _)| !name.contains(" of "));
    general.map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>().join(", ")
}

fn groups_also_in<'a>(policy: &'a Policy, other: &Facts) -> impl Iterator<Item = &'a String> {
    let names = policy.groups.iter().map(|group| &group.name);
    names.filter(|name| other.contains_key(&format!("group {name}")))
}
