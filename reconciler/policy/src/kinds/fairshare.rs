//! `fairshare`: each group gets its due over all clusters, as far as demand and placement allow.

use fairsync_model::{Decimal, HtcondorSetting, Setting, SlurmSetting};
use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::{KindKeys, Terms};
use crate::check::{
    Checker, ConsumedKeys, Draft, FormKeys, GuardKeys, MeasureSpec, SourceKeys, UsageKeys,
};
use crate::digest::DigestText;
use crate::document::Name;
use crate::{Form, Metering, Total};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keys {
    #[serde(flatten)]
    sources: SourceKeys,
    #[serde(flatten)]
    consumed: ConsumedKeys,
    #[serde(flatten)]
    usage: UsageKeys,
    #[serde(flatten)]
    form: FormKeys,
    #[serde(flatten)]
    guards: GuardKeys,
}

/// The terms of a `fairshare` rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Fairshare {
    /// What each group gave, if that is what it is due. Else the tree says.
    pub contributed: Option<Metering>,
    pub consumed: Metering,
}

impl KindKeys for Keys {
    type Checked = Fairshare;

    fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Fairshare> {
        let (measure, own_measure) = (&self.usage.measure, self.consumed.consumed_measure.as_ref());
        let contributed_on = self.sources.check(checker, rule);
        let targets: Vec<&str> = rule.all_targets.iter().map(|name| &**name).collect();
        let consumed_on = self.consumed.sources(checker, rule, &targets);
        let window = self.usage.window.check(checker, rule.path);
        measure.check(checker, rule.path, own_measure);
        rule.takes_tree_shares = !SourceKeys::is_given(checker, rule);
        self.form.check_or(checker, rule, default_form(rule));
        self.guards.check(checker, rule, true);
        let charge = Some(&MeasureSpec::CHARGE);
        let contributed = match rule.takes_tree_shares {
            true => None,
            false => Some(measure.metering(checker, contributed_on?, window?, None, charge)?),
        };
        let consumed = measure.metering(checker, consumed_on?, window?, own_measure, charge)?;
        Some(Fairshare { contributed, consumed })
    }

    fn clusters(&self) -> Vec<&Name> {
        self.sources.names().iter().chain(self.consumed.names()).collect()
    }
}

fn default_form(rule: &Draft) -> Option<Form> {
    let range =
        |max| Form::Range { min: Decimal::ONE, max: Decimal::whole(max), full_spread: false };
    Some(match rule.cluster_kind?.setting(rule.set?)? {
        Setting::Slurm(SlurmSetting::Fairshare) => range(1_000_000),
        Setting::Htcondor(HtcondorSetting::DynamicQuota) => {
            Form::Split(Total::Number(Decimal::ONE))
        }
        setting if setting.spec().is_rank => range(10_000),
        Setting::Custom => return None,
        _ => Form::Split(Total::Pool),
    })
}

impl<'a> Terms<'a> for &'a Fairshare {
    fn digest(&self, text: &mut DigestText) {
        text.tuple("Fairshare", &[&self.contributed, &self.consumed]);
    }

    fn contributed(&self) -> Option<&'a Metering> {
        self.contributed.as_ref()
    }

    fn consumed(&self) -> Option<&'a Metering> {
        Some(&self.consumed)
    }
}

pub fn meterings_mut(terms: &mut Fairshare) -> Vec<&mut Metering> {
    terms.contributed.iter_mut().chain([&mut terms.consumed]).collect()
}
