//! `fixed`: weights or values are declared in the policy.

use fairsync_model::{Decimal, MILLION};
use fairsync_policy::Form;

use crate::case::{Case, Settled};
use crate::exact::big;
use crate::weights::{Weight, Weights};

pub fn plan(case: &mut Case, numbers: &[Decimal]) -> Settled {
    let are_values = case.rule.form == Form::AsGiven;
    case.settle_weights(if are_values { Ok(as_given(numbers)) } else { Weights::declared(numbers) })
}

/// For `values`, which are set as they are.
fn as_given(values: &[Decimal]) -> Weights {
    let members = values.iter().map(|&value| Weight {
        amount: big(value.millionths()),
        reason: "fixed by the policy".to_owned(),
        steps: vec![format!("the policy fixes the value at {value}")],
    });
    Weights { members: members.collect(), scale: big(MILLION) }
}
