//! What entitles each member of a rule, before a range or a total makes values of it.

use fairsync_model::text::grouped;
use fairsync_model::{Decimal, MILLION, stamp};
use fairsync_policy::Window;
use num_bigint::BigUint;
use num_traits::Zero;

use crate::exact::{big, percent};
use crate::metering::{Metered, SCALE};

pub struct Weights {
    pub members: Vec<Weight>,
    /// The weight that is shown as 1.
    pub scale: BigUint,
}

pub struct Weight {
    pub amount: BigUint,
    /// One line for the plan.
    pub reason: String,
    pub steps: Vec<String>,
}

impl Weights {
    pub fn sum(&self) -> BigUint {
        self.members.iter().map(|weight| &weight.amount).sum()
    }

    /// What each member gave.
    pub fn contributed(given: &Metered, window: Window) -> Result<Weights, String> {
        if given.total.is_zero() {
            return Err(format!("no group contributed in the last {window}"));
        }
        let total = given.report.show(given.report.total());
        let period = format!("from {} to {}", stamp(given.report.from), stamp(given.report.to));
        let members = given.sums.iter().zip(&given.steps).map(|(sum, parts)| {
            let share = percent(sum, &given.total);
            let mut steps: Vec<_> =
                parts.iter().map(|part| format!("contributed {part}")).collect();
            steps.push(format!("that is {share} of the {total} that all groups gave {period}"));
            Weight { amount: sum.clone(), reason: format!("{share} of {total} in {window}"), steps }
        });
        // Shown in hours, as in the lines above.
        let scale = big(if given.report.cumulative { SCALE } else { SCALE * 3_600 });
        Ok(Weights { members: members.collect(), scale })
    }

    /// Each member's declared share.
    pub fn declared(shares: &[Decimal]) -> Result<Weights, String> {
        let total = Decimal::from_millionths(shares.iter().map(|share| share.millionths()).sum());
        let whole = big(total.millionths());
        if whole.is_zero() {
            return Err("all shares are 0".to_owned());
        }
        let members = shares.iter().map(|&share| {
            let amount = big(share.millionths());
            let reason = format!("{} of {} shares", grouped(share), grouped(total));
            let steps = vec![format!("the policy declares {reason}: {}", percent(&amount, &whole))];
            Weight { amount, reason, steps }
        });
        Ok(Weights { members: members.collect(), scale: big(MILLION) })
    }
}
