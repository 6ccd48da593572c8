//! Which usage a rule sums.

use fairsync_model::{Decimal, Measure, Span, Time};

use crate::{Matcher, Schedule};

/// A cluster as a source of usage.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// `cluster`, or `site/cluster` at another site.
    pub name: String,
    pub matcher: Matcher,
    pub weight: Decimal,
    pub max_open: Span,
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
    pub measure: Measure,
    /// For each factor of the measure.
    pub default_scores: Vec<Option<Decimal>>,
}

impl Metering {
    /// Plain core-seconds.
    pub(crate) fn cores(sources: Vec<Source>, window: Window) -> Self {
        let (measure, default_scores) = (Measure::cores(None), vec![None]);
        Self { sources, window, lookahead: None, measure, default_scores }
    }
}

/// How far back usage counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Last(Span),
    /// Since the present period of a grant began.
    Grant(Schedule),
}

impl Window {
    /// Always before `at`, since a ledger answers no empty query.
    pub fn start(self, at: Time) -> Time {
        match self {
            Self::Last(span) => at - span.delta(),
            Self::Grant(schedule) => schedule.period(at).start.min(at - Span::SECOND.delta()),
        }
    }
}

impl std::fmt::Display for Window {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Last(span) => span.fmt(f),
            Self::Grant(schedule) => schedule.fmt(f),
        }
    }
}
