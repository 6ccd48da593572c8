//! A rule whose `kind` is missing or misspelt. The keys that many kinds share are still checked.

use std::convert::Infallible;

use serde::Deserialize;

use super::kind::KindKeys;
use crate::check::{Checker, Draft, FormKeys, GuardKeys, SourceKeys};
use crate::document::Name;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Keys {
    #[serde(flatten)]
    sources: SourceKeys,
    #[serde(flatten)]
    form: FormKeys,
    #[serde(flatten)]
    guards: GuardKeys,
}

impl KindKeys for Keys {
    type Checked = Infallible;

    fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Infallible> {
        self.sources.check(checker, rule);
        if ["total", "p_min", "p_max"]
            .iter()
            .any(|key| checker.document.mentions(&rule.path.at(key)))
        {
            self.form.check(checker, rule);
        }
        self.guards.check(checker, rule, true);
        None
    }

    fn clusters(&self) -> Vec<&Name> {
        self.sources.names().iter().collect()
    }
}
