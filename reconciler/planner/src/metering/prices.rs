//! What a cluster charges at one time.

use fairsync_model::{Component, Decimal, Measure, Meta, Span, Time, UsageQuery};
use fairsync_policy::{Metering, Source, Window};

use super::amounts::scored;
use crate::exact::small;
use crate::terms::{Term, terms};

/// A cluster's prices as they stand at one time, before its weight.
pub struct Prices(Vec<Term>);

impl Prices {
    pub fn at(source: &Source, at: Time) -> Self {
        let metering = Metering {
            sources: Vec::new(),
            window: Window::Last(Span::SECOND),
            lookahead: None,
            measure: Measure::cores(None),
            currency: None,
            default_scores: vec![None],
        };
        let (keys, measure) = (Default::default(), metering.measure.clone());
        let query = UsageQuery { keys, measure, from: at, to: at, half_life: None };
        Self(terms(&metering, source, &query))
    }

    /// What a job is charged for each unit of time.
    pub fn rate(&self, meta: &Meta, components: &[Component]) -> Decimal {
        let cost = |term: &Term| {
            let flow = term.query.measure.flow(components, None);
            Some(term.cost(meta, scored(term, flow.lack, flow.per_second)?))
        };
        Decimal::from_millionths(small(&self.0.iter().filter_map(cost).sum()))
    }
}
