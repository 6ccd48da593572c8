//! The keys that say how far back usage counts.

use fairsync_model::Time;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Checker;
use crate::document::{Duration, Path, Timestamp};
use crate::grant_syntax::PeriodSpec;
use crate::{Period, Window};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WindowKeys {
    /// How far back usage counts, such as 14d.
    window: Option<Duration>,
    /// In place of `window`: the age at which usage counts half, such as 14d.
    #[schemars(extend("x-often-called" = ["decay"]))]
    half_life: Option<Duration>,
    #[serde(flatten)]
    period: PeriodKeys,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PeriodKeys {
    /// In place of `window`: usage counts since the present month, quarter, year, or duration such as 30d, began. A budget is given anew each one.
    period: Option<PeriodSpec>,
    /// When a period, or a budget, begins. Default for a period: 1 January.
    start: Option<Timestamp>,
}

impl PeriodKeys {
    pub fn start(&self, checker: &mut Checker, rule: &Path) -> Option<Time> {
        Timestamp::read(self.start.as_ref(), checker.document, &rule.at("start"))
    }

    pub fn period(&self, checker: &mut Checker, rule: &Path) -> Option<Period> {
        let report =
            |problem| checker.document.error(&rule.at("period"), problem, "choose another");
        self.period.as_ref()?.0.parse().map_err(report).ok()
    }
}

impl WindowKeys {
    pub fn check(&self, checker: &mut Checker, rule: &Path) -> Option<Window> {
        let keys = ["window", "half_life", "period"];
        let key = keys
            .into_iter()
            .find(|key| checker.document.mentions(&rule.at(key)))
            .unwrap_or("window");
        let example = "how far back usage counts, such as `window: 14d`, `half_life: 14d` or `period: quarter`";
        checker.require(rule, key, example);
        let others: Vec<_> = keys.into_iter().filter(|other| *other != key).collect();
        checker.document.forbid(rule, &others, &format!("beside `{key}`"));
        if key != "period" {
            checker.document.forbid(rule, &["start"], "without `period`");
        }
        let mut span = |found| Duration::read(found, checker.document, &rule.at(key));
        match key {
            "window" => span(self.window.as_ref()).map(Window::Last),
            "half_life" => span(self.half_life.as_ref()).map(Window::HalfLife),
            _ => {
                let (every, start) =
                    (self.period.period(checker, rule), self.period.start(checker, rule));
                if matches!(every, Some(Period::Span(_))) {
                    checker.require(
                        rule,
                        "start",
                        "when one period begins, such as `start: 2027-01-01`",
                    );
                }
                Some(Window::Period { every: every?, start: start.unwrap_or(Time::UNIX_EPOCH) })
            }
        }
    }
}
