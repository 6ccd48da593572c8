//! The key that limits how a rule's values move.

use fairsync_model::Decimal;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Checker, Draft};
use crate::Guards;
use crate::document::{Duration, Number};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GuardKeys {
    /// Limits on how values move. All are off by default.
    pub guards: GuardSpec,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct GuardSpec {
    /// The most that a value may move within any hour.
    pub max_step: Option<Number>,
    /// Smaller moves are ignored.
    pub min_change: Option<Number>,
    /// A lower value waits until it has been wanted for this long.
    pub decrease_after: Option<Duration>,
    /// The rule holds when one of its clusters has shown no life for this long.
    pub stale_after: Option<Duration>,
}

impl GuardKeys {
    /// Gives the rule its guards.
    pub fn check(&self, checker: &mut Checker, rule: &mut Draft, reads_usage: bool) {
        let (path, guards, spec) = (rule.path.at("guards"), &self.guards, rule.spec);
        let mut amount = |key, found: Option<Number>| {
            found
                .map(|number| number.0)
                .inspect(|&value| checker.check_step(&path.at(key), value, spec))
        };
        let max_step = amount("max_step", guards.max_step);
        let min_change = amount("min_change", guards.min_change);
        if max_step == Some(Decimal::ZERO) {
            let hint = "raise it; to stop all moves, use `fairsync suspend`";
            checker.document.error(
                &path.at("max_step"),
                "with `max_step: 0` no value could move",
                hint,
            );
        }
        if guards.stale_after.is_some() && !reads_usage {
            let message = "this rule reads no usage, so `stale_after` has no effect";
            checker.document.warn(&path.at("stale_after"), message, "remove it");
        }
        let mut span = |key, found| Duration::read(found, checker.document, &path.at(key));
        rule.guards = Guards {
            max_step,
            min_change,
            decrease_after: span("decrease_after", guards.decrease_after.as_ref()),
            stale_after: span("stale_after", guards.stale_after.as_ref()),
        };
    }
}
