//! `fixed`: weights are declared in the policy.

use fairsync_model::text::grouped;
use fairsync_model::{Decimal, MILLION};
use num_traits::Zero;

use super::{Weight, Weights};
use crate::exact::{big, percent};

pub fn weigh(shares: &[Decimal]) -> Result<Weights, String> {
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

/// For `values`, which are set as they are.
pub fn as_given(values: &[Decimal]) -> Weights {
    let members = values.iter().map(|&value| Weight {
        amount: big(value.millionths()),
        reason: "fixed by the policy".to_owned(),
        steps: vec![format!("the policy fixes the value at {value}")],
    });
    Weights { members: members.collect(), scale: big(MILLION) }
}
