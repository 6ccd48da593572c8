//! `contribution`: a group's weight is what it gave.

use fairsync_policy::Metering;

use crate::case::{Case, Settled};
use crate::weights::Weights;

pub fn plan(case: &mut Case, metering: &Metering) -> Settled {
    let given = case.contributed.trusted();
    case.settle_weights(given.and_then(|given| Weights::contributed(given, metering.window)))
}
