//! The matches of groups and clusters.

use std::collections::BTreeMap;

use crate::document::{Document, Path};
use crate::group_syntax::{ConditionSpec, MatchSpec};
use crate::{Condition, Matcher};

pub(super) fn matcher(document: &mut Document, path: &Path, spec: &MatchSpec) -> Matcher {
    let mut conditions = BTreeMap::new();
    for (key, condition) in &spec.0 {
        let condition = match condition {
            ConditionSpec::Values(values) => {
                Condition::AnyOf(values.0.iter().map(|value| value.0.clone()).collect())
            }
            ConditionSpec::Pattern { regex: None } => continue,
            ConditionSpec::Pattern { regex: Some(text) } => {
                let Some(pattern) = document.regex(&path.at(key).at("regex"), &text.0) else {
                    continue;
                };
                Condition::Pattern(pattern)
            }
        };
        conditions.insert(key.clone(), condition);
    }
    Matcher(conditions)
}
