//! A cluster that fails on demand, and shows the oracle every call.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use fairsync_engine::Halt;
use fairsync_model::accounts::PlannedObject;
use fairsync_model::{ClusterSnapshot, Demand, Reading, Value};
use fairsync_targets::{Scope, Target, Write};
use fastrand::Rng;
use tokio::sync::Notify;

use crate::event::Order;
use crate::slot::{FARM, GROUPS, HPC, Key, SLOTS};
use crate::story::Invariant;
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
    pub signals: Arc<Signals>,
}

/// What reaches the daemon from outside, in the middle of a cycle.
#[derive(Default)]
pub struct Signals {
    pub kill: Notify,
    pub stop: Notify,
    pub suspend: Notify,
}

impl Cluster {
    /// Lets the other clusters' calls begin, so that a kill finds each at the same point in every
    /// replay, and none in the ledger. A daemon that is killed gets no answer.
    async fn answer(&self, seconds: i64) {
        tokio::task::yield_now().await;
        if self.world.get().is_killed {
            self.signals.kill.notify_one();
            std::future::pending::<()>().await;
        }
        self.world.get().clock.pass(seconds);
    }

    /// After an order, a command stays in flight until the cycle has heard of it.
    async fn heed(&self) -> Result<(), String> {
        if self.world.get().order.is_some() {
            let heard = async {
                while Halt::check().is_ok() {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
            };
            let is_heard = tokio::time::timeout(Duration::from_secs(60), heard).await.is_ok();
            let why = || "the cycle never heard of the order".to_owned();
            self.world.get().oracle.story.require(Invariant::Suspension, is_heard, why);
        }
        Halt::check().map_err(String::from)
    }

    /// One command after another, as the real targets send them. `send` is told of those that are not.
    async fn send_each<T>(
        &self,
        commands: &[T],
        send: impl Fn(&mut World, &T, Option<Fault>, bool) -> Result<(), String>,
    ) -> Vec<Result<(), String>> {
        let fault = self.world.get().faults.get(self.name).copied();
        let mut answers = Vec::new();
        for command in commands {
            let leave = self.heed().await;
            let mut world = self.world.get();
            let answer = send(&mut world, command, fault, leave.is_ok());
            if leave.is_err() {
                world.count("write is withheld after an order");
            } else if let Some(order) = world.order_is_due() {
                let is_stop = order == Order::Stop;
                if is_stop { &self.signals.stop } else { &self.signals.suspend }.notify_one();
            }
            answers.push(leave.and(answer));
        }
        self.heed().await.ok();
        self.answer(if matches!(fault, Some(Fault::WritesLate(_))) { TIME_LIMIT } else { 0 }).await;
        answers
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
        let send = |world: &mut World, write: &Write, fault, is_sent| match (self.name, is_sent) {
            (HPC, true) => world.write_share(write, fault),
            (HPC, false) => Ok(()),
            (_, true) => world.write(write, fault),
            (_, false) => {
                let key = Key::find(&write.setting, &write.object);
                world.oracle.withheld(key, &write.value, world.clock, world.cores);
                Ok(())
            }
        };
        self.send_each(writes, send).await
    }

    async fn change(
        &self,
        _: &ClusterSnapshot,
        changes: &[&PlannedObject],
    ) -> Vec<Result<(), fairsync_model::Fault>> {
        let send = |world: &mut World, change: &&PlannedObject, fault, is_sent: bool| {
            if is_sent { world.change_account(change, fault) } else { Ok(()) }
        };
        let answers = self.send_each(changes, send).await;
        // Accounts come first, so the cycle has done nothing else yet.
        self.world.get().obey_order();
        answers.into_iter().map(|answer| answer.map_err(fairsync_model::Fault::refused)).collect()
    }

    async fn check_rights(&self, _: &ClusterSnapshot, _: &str) -> Result<(), String> {
        Ok(())
    }
}

impl World {
    fn begin_observation(&mut self, cluster: &str) -> Option<Fault> {
        if self.oracle.has_planned() && !self.is_sheltered && self.kill_after.take().is_some() {
            self.kill("killed before the read-back");
        }
        self.faults.get(cluster).copied()
    }

    fn order_is_due(&mut self) -> Option<Order> {
        if self.is_sheltered {
            return None;
        }
        let due = self.order_after.take_if(|(left, _)| *left == 0).map(|(_, order)| order);
        self.order_after.iter_mut().for_each(|(left, _)| *left -= 1);
        self.order = self.order.or(due);
        due.inspect(|order| self.tell(format!("    {order:?} is ordered")))
    }

    /// From here on, the oracle holds fairsync to this cycle's suspension.
    pub fn obey_order(&mut self) {
        if let Some(Order::Suspend(lasts)) = self.order {
            self.oracle.suspend(None, self.cycle_began, Some(lasts));
        }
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
        match cluster {
            FARM => return self.farm.observe(),
            HPC => return self.accounts.observe(scope),
            _ => {}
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
        if let (Some(Fault::WritesLate(cycles_left)), false) = (fault, self.is_killed_now()) {
            self.stragglers.push(Straggler { cycles_left, key, value: value.clone() });
        }
        let (arrives, answer) = self.fate(key.slot.cluster, key.group, fault);
        if arrives {
            self.values.insert(key, value);
        }
        answer
    }

    /// To be asked once for each write.
    pub fn is_killed_now(&mut self) -> bool {
        if !self.is_sheltered {
            if self.kill_after.take_if(|left| *left == 0).is_some() {
                self.kill("killed among the writes");
            }
            self.kill_after = self.kill_after.map(|left| left - 1);
        }
        self.is_killed
    }

    /// Whether a write arrives at once, and what the cluster answers.
    pub fn fate(
        &mut self,
        cluster: &'static str,
        object: &str,
        fault: Option<Fault>,
    ) -> (bool, Result<(), String>) {
        let (fate, arrives, succeeds) = match fault {
            _ if self.is_killed => ("write is cut off", false, false),
            Some(Fault::RefusesWrites) => ("write is refused", false, false),
            Some(Fault::RefusesGroup(group)) if group == object => {
                ("one group's write is refused", false, false)
            }
            Some(Fault::LosesWrites) => ("write is accepted and lost", false, true),
            Some(Fault::FailsYetWrites) => ("write fails and arrives", true, false),
            Some(Fault::WritesLate(_)) => ("write hangs", false, false),
            Some(Fault::DownAfterWrite) => {
                self.faults.insert(cluster, Fault::Down);
                ("write cannot be read back", true, true)
            }
            _ => ("write arrives", true, true),
        };
        self.count(fate);
        self.tell(format!("    {fate}"));
        (arrives, if succeeds { Ok(()) } else { Err(fate.to_owned()) })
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
