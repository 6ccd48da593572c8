//! The rule kinds. Each gives every member of a rule a weight or a value, and says how it got there.

pub mod balance;
pub mod budget;
pub mod contribution;
pub mod fixed;
pub mod sharing;
pub mod softmax;

use fairsync_policy::Rule;
use num_bigint::BigUint;

use crate::values::Wanted;

/// What a rule arrives at.
pub struct Verdict {
    /// Why some or all members have no value.
    pub held: Option<String>,
    /// A rule that holds still has a value where a limit must be obeyed.
    pub members: Vec<Option<Wanted>>,
}

impl Verdict {
    pub fn new(rule: &Rule, values: Result<Vec<Wanted>, String>) -> Self {
        match values {
            Ok(values) => Self { held: None, members: values.into_iter().map(Some).collect() },
            Err(why) => Self { held: Some(why), members: vec![None; rule.members.len()] },
        }
    }
}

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
}
