//! How a Slurm cluster weighs the parts of a job's priority.

use serde::{Deserialize, Serialize};

use crate::Span;

/// Slurm's `PriorityWeight…` options, and those that go with them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Multifactor {
    pub age: u32,
    pub association: u32,
    pub fairshare: u32,
    pub partition: u32,
    pub qos: u32,
    pub max_age: Span,
    /// Without one, usage never decays.
    pub half_life: Option<Span>,
    pub calc_period: Span,
}

/// Slurm's own defaults, under which jobs start in the order of their submission.
impl Default for Multifactor {
    fn default() -> Self {
        Self {
            age: 0,
            association: 0,
            fairshare: 0,
            partition: 0,
            qos: 0,
            max_age: Span::days(7),
            half_life: Some(Span::days(7)),
            calc_period: Span::from_seconds(300),
        }
    }
}
