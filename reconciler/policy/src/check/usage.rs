//! The keys that say which usage a rule counts.

use fairsync_model::{Factor, Measure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::window::WindowKeys;
use super::{Checker, Draft};
use crate::document::{Name, Number, OneOrMany, Path, WordOr};
use crate::{Metering, Source, Window};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SourceKeys {
    /// The clusters on which groups contribute.
    contributed_on: Option<OneOrMany<Name>>,
    #[serde(flatten)]
    short: ShortKeys,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SpentKeys {
    /// The clusters on which groups spend what they are granted.
    spent_on: Option<OneOrMany<Name>>,
    #[serde(flatten)]
    short: ShortKeys,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
struct ShortKeys {
    /// Another word for `contributed_on`, or for a budget's `spent_on`.
    ubs: Option<OneOrMany<Name>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConsumedKeys {
    /// For balance and fairshare: the clusters on which groups consume. Default: `target`.
    consumed_on: Option<OneOrMany<Name>>,
    /// For balance and fairshare: what is summed on `consumed_on`. Default: `measure`.
    pub consumed_measure: Option<MeasureSpec>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct UsageKeys {
    #[serde(flatten)]
    pub window: WindowKeys,
    #[serde(flatten)]
    pub measure: MeasureKeys,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MeasureKeys {
    /// What is summed over time: `charge`, or a component. The entries of a list multiply. Default: Cores, unscored; for fairshare and grants, charge.
    measure: Option<MeasureSpec>,
    /// The score of a record that has none.
    default_score: Option<Number>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(extend(
    "maxItems" = 8, "pattern" = "^charge$",
    "x-expects" = "`charge`, a map such as {component: Cores}, or a list of maps"
))]
pub struct MeasureSpec(WordOr<OneOrMany<FactorSpec>>);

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

impl MeasureSpec {
    pub const CHARGE: Self = Self(WordOr::Word);

    fn factors(&self) -> &[FactorSpec] {
        match &self.0 {
            WordOr::Word => &[],
            WordOr::Other(factors) => &factors.0,
        }
    }
}

impl ShortKeys {
    fn names<'a>(&'a self, plain: &'a Option<OneOrMany<Name>>) -> &'a [Name] {
        plain.as_ref().or(self.ubs.as_ref()).map_or(&[], |names| &names.0)
    }
}

/// The clusters under a key that may also be spelt `ubs`.
fn sources(checker: &mut Checker, rule: &Path, plain: &str, names: &[Name]) -> Option<Vec<Source>> {
    let key = checker.spelling(rule, [plain, "ubs"]);
    checker.sources(&rule.at(key), names).filter(|sources| !sources.is_empty())
}

impl SourceKeys {
    pub const SPELLINGS: [&str; 2] = ["contributed_on", "ubs"];

    pub fn names(&self) -> &[Name] {
        self.short.names(&self.contributed_on)
    }

    pub fn is_given(checker: &Checker, rule: &Draft) -> bool {
        Self::SPELLINGS.iter().any(|key| checker.document.mentions(&rule.path.at(key)))
    }

    pub fn check(&self, checker: &mut Checker, rule: &Draft) -> Option<Vec<Source>> {
        sources(checker, rule.path, "contributed_on", self.names())
    }
}

impl SpentKeys {
    pub fn names(&self) -> &[Name] {
        self.short.names(&self.spent_on)
    }

    /// The clusters, and where they are written.
    pub fn check(&self, checker: &mut Checker, rule: &Draft) -> (Option<Vec<Source>>, Path) {
        let key = checker.spelling(rule.path, ["spent_on", "ubs"]);
        checker.require(
            rule.path,
            key,
            "the clusters on which the grant is spent: `spent_on: [NAME]`",
        );
        (sources(checker, rule.path, "spent_on", self.names()), rule.path.at(key))
    }
}

impl ConsumedKeys {
    pub fn names(&self) -> &[Name] {
        self.consumed_on.as_ref().map_or(&[], |names| &names.0)
    }

    /// `targets` stand in for `consumed_on`; a mistake in them has been reported.
    pub fn sources(
        &self,
        checker: &mut Checker,
        rule: &Draft,
        targets: &[&str],
    ) -> Option<Vec<Source>> {
        match &self.consumed_on {
            Some(names) => checker.sources(&rule.path.at("consumed_on"), &names.0),
            None => targets.iter().map(|target| checker.own_source(target)).collect(),
        }
    }
}

impl UsageKeys {
    /// What groups contribute, for a rule that counts nothing else.
    pub fn contributed(
        &self,
        checker: &mut Checker,
        rule: &Draft,
        keys: &SourceKeys,
    ) -> Option<Metering> {
        let sources = keys.check(checker, rule);
        let key = checker.spelling(rule.path, SourceKeys::SPELLINGS);
        checker.require(
            rule.path,
            key,
            "the clusters on which groups contribute: `contributed_on: [NAME]`",
        );
        let window = self.window.check(checker, rule.path);
        self.measure.check(checker, rule.path, None);
        self.measure.metering(checker, sources?, window?, None, None)
    }
}

impl MeasureKeys {
    /// `consumed` is the rule's second measure, if it has two.
    pub fn check(&self, checker: &mut Checker, rule: &Path, consumed: Option<&MeasureSpec>) {
        let measures = [("measure", self.measure.as_ref()), ("consumed_measure", consumed)];
        let mut is_scored = false;
        for (key, measure) in measures {
            for (index, factor) in measure.into_iter().flat_map(MeasureSpec::factors).enumerate() {
                is_scored |= factor.score.is_some();
                if factor.score.is_none() && factor.default_score.is_some() {
                    let hint = "name the `score` that it stands in for, or remove it";
                    checker.document.error(
                        &rule.at(key).at(index),
                        "`default_score` without a `score`",
                        hint,
                    );
                }
            }
        }
        if self.default_score.is_some() && !is_scored {
            let hint = "name a `score` under `measure`, or remove it";
            checker.document.key_error(&rule.at("default_score"), "no score is measured", hint);
        }
    }

    /// Sums `preferred`, else `measure`, else `fallback`, else cores.
    pub fn metering(
        &self,
        checker: &Checker,
        sources: Vec<Source>,
        window: Window,
        preferred: Option<&MeasureSpec>,
        fallback: Option<&MeasureSpec>,
    ) -> Option<Metering> {
        let given = match preferred.or(self.measure.as_ref()).or(fallback) {
            None => return Some(Metering::cores(sources, window)),
            Some(MeasureSpec(WordOr::Word)) => {
                return Some(Metering::charge(sources, window, checker.unit));
            }
            Some(MeasureSpec(WordOr::Other(factors))) => &factors.0,
        };
        let factor = |given: &FactorSpec| {
            let held = Factor::held(given.component.as_deref()?, given.score.as_deref());
            Some(Factor { cumulative: given.cumulative, ..held })
        };
        let default =
            |given: &FactorSpec| given.default_score.or(self.default_score).map(|score| score.0);
        Some(Metering {
            measure: Measure(given.iter().map(factor).collect::<Option<_>>()?),
            default_scores: given.iter().map(default).collect(),
            ..Metering::cores(sources, window)
        })
    }
}
