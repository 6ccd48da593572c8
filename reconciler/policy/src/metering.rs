//! Which usage a rule sums.

use std::sync::Arc;

use fairsync_model::{Decimal, Measure, Span, Time};

use crate::{Matcher, Period, Schedule, Tariff};

/// A cluster as a source of usage.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// `cluster`, or `site/cluster` at another site.
    pub name: String,
    pub matcher: Matcher,
    pub weight: Decimal,
    pub max_open: Span,
    /// In a metering, only if that counts charge.
    pub tariff: Option<Arc<Tariff>>,
    pub is_htcondor: bool,
}

impl Source {
    pub const DEFAULT_MAX_OPEN: Span = Span::days(30);
}

/// Which usage to sum.
#[derive(Clone, Debug, PartialEq)]
pub struct Metering {
    pub sources: Vec<Source>,
    pub window: Window,
    /// A record that is running counts for this much longer.
    pub lookahead: Option<Span>,
    /// What is summed on a cluster without a tariff.
    pub measure: Measure,
    /// The name of the currency, if it counts charge.
    pub currency: Option<String>,
    /// For each factor of the measure.
    pub default_scores: Vec<Option<Decimal>>,
}

impl Metering {
    /// The same, for all usage from `start` on.
    pub fn since(&self, start: Time) -> Self {
        let window = Window::Grant(Schedule::Once { start, end: Time::MAX_UTC });
        Self { window, lookahead: None, ..self.clone() }
    }

    /// Plain core-seconds.
    pub(crate) fn cores(sources: Vec<Source>, window: Window) -> Self {
        let (measure, default_scores) = (Measure::cores(None), vec![None]);
        let sources = sources.into_iter().map(|source| Source { tariff: None, ..source }).collect();
        Self { sources, window, lookahead: None, measure, currency: None, default_scores }
    }

    /// Each cluster's charge, which without prices is its cores.
    pub(crate) fn charge(sources: Vec<Source>, window: Window, unit: Option<&str>) -> Self {
        let is_priced = sources.iter().any(|source| source.tariff.is_some());
        let currency = unit.unwrap_or(if is_priced { "charge" } else { "core" }).to_owned();
        Self { sources, currency: Some(currency), ..Self::cores(Vec::new(), window) }
    }
}

/// How far back usage counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Last(Span),
    /// Since the present period of a grant began.
    Grant(Schedule),
    /// Usage of this age counts half.
    HalfLife(Span),
    /// Since the present period began. One of them begins at `start`.
    Period {
        every: Period,
        start: Time,
    },
}

impl Window {
    /// Older usage counts for nothing.
    const HALF_LIVES: i32 = 10;

    pub fn half_life(self) -> Option<Span> {
        match self {
            Self::HalfLife(half_life) => Some(half_life),
            Self::Last(_) | Self::Grant(_) | Self::Period { .. } => None,
        }
    }

    /// To follow an amount: "in 14d".
    pub fn phrase(self) -> String {
        match self {
            Self::Last(_) | Self::Grant(_) => format!("in {self}"),
            Self::HalfLife(_) => format!("at {self}"),
            Self::Period { .. } => self.to_string(),
        }
    }

    /// Always before `at`, since a ledger answers no empty query.
    pub fn start(self, at: Time) -> Time {
        match self {
            Self::Last(span) => at - span.delta(),
            Self::Grant(schedule) => schedule.period(at).start.min(at - Span::SECOND.delta()),
            Self::HalfLife(span) => at - span.delta() * Self::HALF_LIVES,
            Self::Period { every, start } => {
                every.holding(start, at).start.min(at - Span::SECOND.delta())
            }
        }
    }
}

impl std::fmt::Display for Window {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Last(span) => span.fmt(f),
            Self::Grant(schedule) => schedule.fmt(f),
            Self::HalfLife(span) => write!(f, "half-life {span}"),
            Self::Period { every, .. } => write!(f, "this {every}"),
        }
    }
}
