//! `contribution`: a group's weight is what it gave.

use fairsync_policy::Metering;

use crate::case::{Case, Settled};
use crate::weights::Weights;

pub fn plan(case: &mut Case, metering: &Metering) -> Settled {
    let weighed = case.weighed(&|family, _| {
        Ok(Weights::contributed(case.rule, family, case.contributed.trusted()?, metering.window))
    });
    case.settle_weighed(weighed)
}
