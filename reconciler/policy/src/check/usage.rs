//! The keys that say which usage a rule counts.

use fairsync_model::{Factor, Measure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Checker, Draft};
use crate::document::{Duration, Name, Number, OneOrMany};
use crate::{Metering, Source, Window};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SourceKeys {
    /// The clusters on which groups contribute, or spend a budget.
    pub ubs: Option<OneOrMany<Name>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UsageKeys {
    /// How far back usage counts, such as 14d.
    pub window: Option<Duration>,
    /// What is summed over time. The entries of a list multiply. Default: Cores, unscored.
    #[schemars(extend("maxItems" = 8))]
    pub measure: Option<OneOrMany<FactorSpec>>,
    /// The score of a record that has none.
    pub default_score: Option<Number>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["component"]))]
pub struct FactorSpec {
    /// The component whose amount counts, such as Cores.
    pub component: Option<Name>,
    /// The score that multiplies it, such as HEPscore23.
    pub score: Option<Name>,
    /// The score of a record that has none.
    pub default_score: Option<Number>,
    /// The amount is a total for the whole run, such as CPU time.
    pub cumulative: bool,
}

type MeasureSpec = OneOrMany<FactorSpec>;

impl SourceKeys {
    pub fn names(&self) -> &[Name] {
        self.ubs.as_ref().map_or(&[], |ubs| &ubs.0)
    }

    pub fn check(&self, checker: &mut Checker, rule: &Draft) -> Option<Vec<Source>> {
        checker.sources(&rule.path.at("ubs"), &self.ubs.as_ref()?.0)
    }
}

impl UsageKeys {
    /// What groups contribute on the clusters of `ubs`.
    pub fn contributed(
        &self,
        checker: &mut Checker,
        rule: &Draft,
        ubs: &SourceKeys,
    ) -> Option<Metering> {
        let sources = ubs.check(checker, rule);
        checker.require(rule.path, "ubs", "the clusters on which groups contribute: `ubs: [NAME]`");
        self.metering(checker, rule, sources, ("measure", self.measure.as_ref()), None)
    }

    /// Sums the measure `given`, which stands under `measure_key`. `other_measure` is the rule's
    /// second one, if it has two.
    pub fn metering(
        &self,
        checker: &mut Checker,
        rule: &Draft,
        sources: Option<Vec<Source>>,
        (measure_key, given): (&str, Option<&MeasureSpec>),
        other_measure: Option<&MeasureSpec>,
    ) -> Option<Metering> {
        let path = rule.path;
        checker.require(path, "window", "how far back usage counts, such as `window: 14d`");
        let window = Duration::read(self.window.as_ref(), checker.document, &path.at("window"));
        let all = self.measure.iter().chain(other_measure);
        if self.default_score.is_some() && all.flat_map(|m| &m.0).all(|f| f.score.is_none()) {
            let hint = "name a `score` under `measure`, or remove it";
            checker.document.key_error(&path.at("default_score"), "no score is measured", hint);
        }
        let (mut factors, mut default_scores) = (Vec::new(), Vec::new());
        for (index, factor) in given.into_iter().flat_map(|list| &list.0).enumerate() {
            if factor.score.is_none() && factor.default_score.is_some() {
                let hint = "name the `score` that it stands in for, or remove it";
                let path = path.at(measure_key).at(index);
                checker.document.error(&path, "`default_score` without a `score`", hint);
            }
            factors.push(Factor {
                prices: Vec::new(),
                component: factor.component.as_ref()?.0.clone(),
                score: factor.score.as_ref().map(|name| name.0.clone()),
                cumulative: factor.cumulative,
            });
            default_scores.push(factor.default_score.or(self.default_score).map(|number| number.0));
        }
        let measure = if factors.is_empty() { Measure::cores(None) } else { Measure(factors) };
        default_scores.resize(measure.0.len(), None);
        Some(Metering {
            sources: sources?,
            lookahead: None,
            window: Window::Last(window?),
            measure,
            default_scores,
        })
    }
}
