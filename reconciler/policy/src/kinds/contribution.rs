//! `contribution`: a group's weight is what it gave.

use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::{KindKeys, Terms};
use crate::Metering;
use crate::check::{Checker, Draft, FormKeys, GuardKeys, SourceKeys, UsageKeys};
use crate::digest::DigestText;
use crate::document::Name;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keys {
    #[serde(flatten)]
    sources: SourceKeys,
    #[serde(flatten)]
    usage: UsageKeys,
    #[serde(flatten)]
    form: FormKeys,
    #[serde(flatten)]
    guards: GuardKeys,
}

impl KindKeys for Keys {
    type Checked = Metering;

    fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Metering> {
        let contributed = self.usage.contributed(checker, rule, &self.sources);
        self.form.check(checker, rule);
        self.guards.check(checker, rule, true);
        contributed
    }

    fn clusters(&self) -> Vec<&Name> {
        self.sources.names().iter().collect()
    }
}

impl<'a> Terms<'a> for &'a Metering {
    fn digest(&self, text: &mut DigestText) {
        text.tuple("Contribution", &[self]);
    }

    fn contributed(&self) -> Option<&'a Metering> {
        Some(self)
    }
}

pub fn meterings_mut(contributed: &mut Metering) -> Vec<&mut Metering> {
    vec![contributed]
}
