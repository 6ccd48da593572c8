//! What a host lets a policy touch.

use serde::{Deserialize, Serialize};

use crate::accounts::AccountPermit;
use crate::{Allotment, Decimal, SettingKey, Value};

/// What happens to a setting when its rule or group leaves the policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnRemove {
    #[default]
    Keep,
    Restore,
}

/// One entry of a host's `allow` list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Permission {
    pub set: String,
    /// Names, in which `*` stands for any text.
    pub objects: Vec<String>,
    pub min: Option<Decimal>,
    pub max: Option<Decimal>,
}

/// Another name for [`Permission`].
pub type Grant = Permission;

/// A host's terms for one cluster. They travel in the snapshot, so that a preview made elsewhere
/// shows what the host would refuse.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Permit {
    pub allow: Vec<Permission>,
    pub on_remove: OnRemove,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accounts: Option<AccountPermit>,
}

impl Permit {
    /// The entries that name `key`, of which there must be one.
    pub(crate) fn permissions(&self, key: &SettingKey) -> Result<Vec<&Permission>, String> {
        let covers = |permission: &&Permission| {
            permission.set == key.setting
                && permission.objects.iter().any(|pattern| glob_matches(pattern, &key.object))
        };
        let permissions: Vec<_> = self.allow.iter().filter(covers).collect();
        if permissions.is_empty() {
            return Err(format!(
                "the host config does not allow {key}; see `clusters.{}.allow`",
                key.cluster
            ));
        }
        Ok(permissions)
    }

    /// Says why `value` may not be written to `key`, if it may not.
    pub fn check(&self, key: &SettingKey, value: &Value) -> Result<(), String> {
        let permissions = self.permissions(key)?;
        if permissions.iter().any(|permission| permission.admits(value)) {
            return Ok(());
        }
        let bounds: Vec<String> = [("min", permissions[0].min), ("max", permissions[0].max)]
            .into_iter()
            .filter_map(|(name, bound)| Some(format!("{name} {}", bound?)))
            .collect();
        Err(format!("the host config does not allow {} ({})", value.brief(), bounds.join(", ")))
    }
}

impl Permission {
    fn admits(&self, value: &Value) -> bool {
        match value.number().or_else(|| Some(Allotment::read(value)?.shared_fraction())) {
            Some(number) => {
                self.min.is_none_or(|min| number >= min) && self.max.is_none_or(|max| number <= max)
            }
            // A word lifts a limit, as `unlimited` and `parent` do.
            None => self.max.is_none(),
        }
    }
}

/// In a pattern, `*` stands for any text.
pub fn glob_matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    name.strip_prefix(head)
        .and_then(|rest| rest.strip_suffix(end))
        .and_then(|rest| {
            middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, name) in [("*", "a"), ("group_*", "group_"), ("a*b*c", "aXbYc"), ("a", "a")] {
            assert!(glob_matches(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [("a", "ab"), ("group_*", "xgroup_a"), ("a*a", "a"), ("a*b*c", "ac")]
        {
            assert!(!glob_matches(pattern, name), "{pattern} {name}");
        }
    }
}
