//! What has failed lately, and is left alone for a while so that the rest can go on.

use std::collections::BTreeMap;
use std::time::Duration;

use fairsync_model::accounts::{ObjectAction, ObjectKind, PlannedObject};
use fairsync_model::{Action, Fault, FaultKind, Outcome, Plan, SettingKey, Snapshot, Time};

use crate::Backoff;

const FIRST_WAIT: Duration = Duration::from_secs(5);

struct Failing {
    backoff: Backoff,
    since: Time,
    until: Time,
    fault: Fault,
}

/// Clusters that cannot be observed, and writes that do not take.
#[derive(Default)]
pub struct Retries {
    /// The usual time between cycles. Without one, nothing ever waits.
    pace: Duration,
    clusters: BTreeMap<String, Failing>,
    writes: BTreeMap<SettingKey, Failing>,
}

impl Failing {
    /// A clock that was set back ends the wait.
    fn waits(&self, at: Time) -> bool {
        (self.since..self.until).contains(&at)
    }
}

fn note<K: Ord>(all: &mut BTreeMap<K, Failing>, key: K, fault: Fault, at: Time, first: Backoff) {
    let mut backoff = all.remove(&key).map_or(first, |failing| failing.backoff);
    let until = at + backoff.next_wait();
    all.insert(key, Failing { backoff, since: at, until, fault });
}

impl Retries {
    pub fn new(pace: Duration) -> Self {
        Self { pace, ..Self::default() }
    }

    /// The last fault of a cluster that is not to be called yet.
    pub fn resting(&self, cluster: &str, at: Time) -> Option<&Fault> {
        self.clusters.get(cluster).filter(|failing| failing.waits(at)).map(|failing| &failing.fault)
    }

    pub(crate) fn observed(&mut self, snapshot: &Snapshot) {
        let at = snapshot.taken_at;
        self.clusters.retain(|name, _| snapshot.clusters.contains_key(name));
        for (name, cluster) in &snapshot.clusters {
            match cluster.outage() {
                _ if self.resting(name, at).is_some() => {}
                // The cap is low, since a controller that comes back has forgotten its values.
                Some(fault) => note(
                    &mut self.clusters,
                    name.clone(),
                    fault,
                    at,
                    Backoff::new(FIRST_WAIT.min(self.pace), self.pace * 4),
                ),
                None => drop(self.clusters.remove(name)),
            }
        }
    }

    /// Takes the writes out of a plan that failed a moment ago.
    pub(crate) fn defer(&mut self, plan: &mut Plan) {
        for object in plan.objects.iter_mut().filter(|object| object.error.is_none()) {
            let failing = self.writes.get(&object.setting_key()).filter(|one| one.waits(plan.at));
            object.error = failing.map(|failing| failing.fault.message.clone());
        }
        // A removal counts on what was to be moved out of its way.
        let is_clearing =
            |one: &&PlannedObject| one.action == ObjectAction::Move || one.kind == ObjectKind::User;
        let deferred = plan
            .objects
            .iter()
            .filter(is_clearing)
            .filter(|one| self.writes.contains_key(&one.setting_key()));
        let in_the_way: BTreeMap<_, _> =
            deferred.filter_map(|one| Some((one.cluster.clone(), one.error.clone()?))).collect();
        for object in plan
            .objects
            .iter_mut()
            .filter(|one| matches!(one.action, ObjectAction::Close | ObjectAction::Delete))
        {
            let why =
                in_the_way.get(&object.cluster).map(|why| format!("not tried, because {why}"));
            object.error = object.error.take().or(why);
        }
        for setting in &mut plan.settings {
            let key = setting.key();
            match self.writes.get(&key) {
                Some(_) if setting.write().is_none() && setting.error.is_none() => {
                    drop(self.writes.remove(&key))
                }
                Some(failing) if setting.write().is_some() && failing.waits(plan.at) => {
                    (setting.action, setting.cause, setting.next) = (Action::Hold, None, None);
                    setting.error = Some(failing.fault.message.clone());
                    setting.fault = Some(failing.fault.kind);
                }
                _ => {}
            }
        }
    }

    pub(crate) fn written(&mut self, plan: &Plan) {
        let settings =
            plan.settings.iter().map(|one| (one.key(), one.outcome, &one.error, one.fault));
        let objects =
            plan.objects.iter().map(|one| (one.setting_key(), one.outcome, &one.error, None));
        for (key, outcome, error, kind) in settings.chain(objects) {
            match (outcome, error) {
                (Some(Outcome::Failed), Some(error)) => {
                    let fault =
                        Fault { kind: kind.unwrap_or(FaultKind::Refused), message: error.clone() };
                    let first = Backoff::new(FIRST_WAIT.min(self.pace), self.pace * 16);
                    note(&mut self.writes, key, fault, plan.at, first);
                }
                (Some(Outcome::Applied | Outcome::Released), _) => drop(self.writes.remove(&key)),
                _ => {}
            }
        }
    }

    /// When the next of the present waits ends.
    pub fn next_due(&self, at: Time) -> Option<Time> {
        let all = self.clusters.values().chain(self.writes.values());
        all.filter(|failing| failing.waits(at)).map(|failing| failing.until).min()
    }
}
