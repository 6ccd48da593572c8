//! All that a plan is made from.

use fairsync_model::{ClusterSnapshot, Decimal, SettingKey, Snapshot, State, Time, Usage, Value};
use fairsync_policy::{Policy, Rule};

/// All that a plan is made from.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub policy: &'a Policy,
    /// The answers to [`queries`].
    pub usage: &'a Usage,
    /// Absent when planning offline.
    pub snapshot: Option<&'a Snapshot>,
    pub state: &'a State,
    pub at: Time,
    /// Lifts `max_step`, `min_change` and `decrease_after`. Stale data still holds a rule.
    pub ignore_guards: bool,
}

impl<'a> Inputs<'a> {
    /// What was observed of the cluster that a rule writes to.
    pub(crate) fn cluster(&self, rule: &Rule) -> Option<&'a ClusterSnapshot> {
        self.snapshot?.clusters.get(&rule.cluster)
    }

    /// Whether the value could be written. Offline, nothing speaks against it.
    pub(crate) fn permits(&self, key: &SettingKey, value: &Value) -> Result<(), String> {
        self.snapshot.map_or(Ok(()), |snapshot| snapshot.permits(key, value))
    }

    /// The last applied value, else the observed one.
    pub(crate) fn standing_value(&self, key: &SettingKey) -> Option<&Value> {
        let applied = self.state.owned.get(key).map(|owned| &owned.applied);
        applied.or_else(|| self.snapshot?.value(key).ok())
    }

    /// The number that a move starts from. One that no 64-bit scheduler holds could overflow a sum.
    pub(crate) fn standing(&self, key: &SettingKey) -> Option<Decimal> {
        let is_plausible = |number: &Decimal| number.rounded().abs() <= 10_i128.pow(20);
        self.standing_value(key)?.number().filter(is_plausible)
    }
}
