//! A cluster that fails on demand, and shows the oracle every call.

use std::sync::Arc;

use async_trait::async_trait;
use fairsync_model::{ClusterSnapshot, Demand, Reading, Value};
use fairsync_targets::{Scope, Target, Write};
use fastrand::Rng;
use tokio::sync::Notify;

use crate::slot::{GROUPS, Key, SLOTS};
use crate::world::{Shared, World};

/// What a call that hangs costs, in seconds. A real target ends it then.
const TIME_LIMIT: i64 = 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Down,
    Hangs,
    /// This key's setting cannot be read, for any object.
    Unreadable(Key),
    Missing(Key),
    RefusesWrites,
    RefusesGroup(&'static str),
    LosesWrites,
    FailsYetWrites,
    /// A write runs into the time limit, and arrives after so many more cycles.
    WritesLate(u8),
    /// It takes the writes, and is down before the read-back.
    DownAfterWrite,
}

impl Fault {
    pub fn random(rng: &mut Rng, key: Key) -> Self {
        match rng.u8(..12) {
            0 => Self::Down,
            1 => Self::Hangs,
            2 => Self::Unreadable(key),
            3 => Self::Missing(key),
            4 => Self::RefusesWrites,
            5 => Self::RefusesGroup(key.group),
            6 => Self::LosesWrites,
            7 => Self::FailsYetWrites,
            8 | 9 => Self::WritesLate(rng.u8(..3)),
            _ => Self::DownAfterWrite,
        }
    }
}

pub struct Straggler {
    cycles_left: u8,
    key: Key,
    value: Value,
}

pub struct Cluster {
    pub name: &'static str,
    pub world: Shared,
    pub killed: Arc<Notify>,
}

impl Cluster {
    /// Lets the other clusters' calls begin, so that a kill finds each at the same point in every
    /// replay, and none in the ledger. A daemon that is killed gets no answer.
    async fn answer(&self, seconds: i64) {
        tokio::task::yield_now().await;
        if self.world.get().is_killed {
            self.killed.notify_one();
            std::future::pending::<()>().await;
        }
        self.world.get().clock.pass(seconds);
    }
}

#[async_trait]
impl Target for Cluster {
    async fn observe(&self, scope: &Scope) -> ClusterSnapshot {
        let fault = self.world.get().begin_observation(self.name);
        self.answer(if fault == Some(Fault::Hangs) { TIME_LIMIT } else { 0 }).await;
        self.world.get().observe(self.name, scope, fault)
    }

    async fn write(&self, _: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), String>> {
        let fault = self.world.get().faults.get(self.name).copied();
        let answers = writes.iter().map(|write| self.world.get().write(write, fault)).collect();
        self.answer(if matches!(fault, Some(Fault::WritesLate(_))) { TIME_LIMIT } else { 0 }).await;
        answers
    }

    async fn check_rights(&self, _: &ClusterSnapshot, _: &str) -> Result<(), String> {
        Ok(())
    }
}

impl World {
    fn begin_observation(&mut self, cluster: &str) -> Option<Fault> {
        if self.oracle.has_planned() && self.kill_after.take().is_some() {
            self.kill("killed before the read-back");
        }
        self.faults.get(cluster).copied()
    }

    fn kill(&mut self, when: &str) {
        self.is_killed = true;
        self.count(when);
        self.tell(format!("    {when}"));
    }

    fn observe(&mut self, cluster: &str, scope: &Scope, fault: Option<Fault>) -> ClusterSnapshot {
        if let Some(fault @ (Fault::Down | Fault::Hangs)) = fault {
            self.count(if fault == Fault::Down { "cluster is down" } else { "observation hangs" });
            return ClusterSnapshot::failed("no answer".to_owned());
        }
        let demand = GROUPS.map(|group| (group.to_owned(), Demand { running: 0, idle: self.idle }));
        let mut snapshot = ClusterSnapshot {
            pool_cores: scope.pool.then_some(self.cores),
            demand: Some(demand.into()),
            ..ClusterSnapshot::default()
        };
        for slot in SLOTS {
            if slot.cluster != cluster || !scope.settings.contains(slot.setting) {
                continue;
            }
            let mut reading = Reading::default();
            for key in slot.keys() {
                match fault {
                    Some(Fault::Unreadable(other)) if other.slot == slot => {
                        self.count("setting is unreadable");
                        reading.error = Some("no answer".to_owned());
                    }
                    Some(Fault::Missing(other)) if other == key => {
                        self.count("object is missing");
                        self.oracle.shown(key, None);
                    }
                    _ => {
                        reading.values.insert(key.group.to_owned(), self.values[&key].clone());
                        self.oracle.shown(key, Some(self.values[&key].clone()));
                    }
                }
            }
            snapshot.settings.insert(slot.setting.to_owned(), reading);
        }
        snapshot
    }

    fn write(&mut self, write: &Write, fault: Option<Fault>) -> Result<(), String> {
        let (key, value) = (Key::find(&write.setting, &write.object), write.value.clone());
        self.oracle.sent(key, &value, self.clock, self.cores);
        if self.kill_after.take_if(|left| *left == 0).is_some() {
            self.kill("killed among the writes");
        }
        self.kill_after = self.kill_after.map(|left| left - 1);
        let (fate, arrives, succeeds) = match fault {
            _ if self.is_killed => ("write is cut off", false, false),
            Some(Fault::RefusesWrites) => ("write is refused", false, false),
            Some(Fault::RefusesGroup(group)) if group == key.group => {
                ("one group's write is refused", false, false)
            }
            Some(Fault::LosesWrites) => ("write is accepted and lost", false, true),
            Some(Fault::FailsYetWrites) => ("write fails and arrives", true, false),
            Some(Fault::WritesLate(cycles_left)) => {
                self.stragglers.push(Straggler { cycles_left, key, value: value.clone() });
                ("write hangs", false, false)
            }
            Some(Fault::DownAfterWrite) => {
                self.faults.insert(key.slot.cluster, Fault::Down);
                ("write cannot be read back", true, true)
            }
            _ => ("write arrives", true, true),
        };
        self.count(fate);
        self.tell(format!("    {fate}"));
        if arrives {
            self.values.insert(key, value);
        }
        if succeeds { Ok(()) } else { Err(fate.to_owned()) }
    }

    /// Between two cycles. With `all`, none stays under way.
    pub fn land_stragglers(&mut self, all: bool) {
        let due: Vec<_> = self.stragglers.extract_if(.., |s| all || s.cycles_left == 0).collect();
        self.stragglers.iter_mut().for_each(|straggler| straggler.cycles_left -= 1);
        for Straggler { key, value, .. } in due {
            self.count("write arrives late");
            self.tell(format!("  {value} arrives late at {key:?}"));
            self.values.insert(key, value);
        }
    }
}
