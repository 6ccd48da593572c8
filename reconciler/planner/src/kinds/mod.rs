//! The rule kinds. Each gives every member of a rule a weight or a value, and says how it got there.

pub mod balance;
pub mod contribution;
pub mod fixed;
pub mod sharing;

use num_bigint::BigUint;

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
