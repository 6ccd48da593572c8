//! What each model of a scheduler does.

use fairsync_model::Time;

use super::pool::{Pool, Task};
use super::values::Values;

pub trait Scheduler {
    /// Takes the cluster's values, after each plan.
    fn configure(&mut self, values: &Values, at: Time);

    fn submit(&mut self, task: Task);

    /// Starts what it would start now.
    fn schedule(&mut self, pool: &mut Pool, now: i64);

    /// A job has started, and adds `rate` to its owner's usage, or has stopped and takes it off.
    fn bill(&mut self, _task: &Task, _rate: f64, _now: i64) {}

    /// By group, the usage that it holds against each, if it keeps any: Slurm's RawUsage.
    fn usage(&mut self, _now: i64) -> Vec<f64> {
        Vec::new()
    }
}
