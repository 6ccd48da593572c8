//! All that lies outside fairsync, and so outlives its restarts.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fairsync_model::{Time, Value, parse_time};
use fastrand::Rng;

use crate::accounts::Accounts;
use crate::cluster::{Fault, Straggler};
use crate::event::{Event, Order, any_value};
use crate::host::Host;
use crate::oracle::Oracle;
use crate::sharing::Farm;
use crate::slot::Key;

pub const HOUR: i64 = 3_600;
pub const DAY: i64 = 24 * HOUR;
/// No window, override, short grant, guard or retry outlasts an event by more than this.
pub const SETTLING: i64 = 3 * HOUR;

pub fn later(time: Time, seconds: i64) -> Time {
    Time::from_timestamp(time.timestamp() + seconds, 0).unwrap()
}

#[derive(Clone, Copy)]
pub struct Clock {
    pub truth: Time,
    pub skew: i64,
    /// How far the daemon's clock has moved forward, in all. It cannot tell a jump from a wait, so
    /// this is what an hour of `max_step` is measured in.
    pub elapsed: i64,
}

impl Clock {
    /// As the daemon sees it.
    pub fn now(self) -> Time {
        later(self.truth, self.skew)
    }

    pub fn pass(&mut self, seconds: i64) {
        self.truth = later(self.truth, seconds);
        self.elapsed += seconds;
    }

    pub fn set_skew(&mut self, skew: i64) {
        self.elapsed += (skew - self.skew).max(0);
        self.skew = skew;
    }
}

pub struct World {
    pub clock: Clock,
    /// By the daemon's clock.
    pub cycle_began: Time,
    pub values: BTreeMap<Key, Value>,
    /// The values in the clusters' own config files.
    pub configured: BTreeMap<Key, Value>,
    pub cores: i64,
    pub idle: i64,
    pub faults: BTreeMap<&'static str, Fault>,
    pub stragglers: Vec<Straggler>,
    pub kill_after: Option<usize>,
    pub is_killed: bool,
    pub order_after: Option<(usize, Order)>,
    /// It was given in this cycle.
    pub order: Option<Order>,
    /// No kill and no order is due while something else is being tried.
    pub is_sheltered: bool,
    pub farm: Farm,
    pub accounts: Accounts,
    pub oracle: Oracle,
}

#[derive(Clone)]
pub struct Shared(Arc<Mutex<World>>);

impl Shared {
    pub fn new(host: Host, rng: &mut Rng) -> Self {
        let written = Key::all().filter(|key| !key.slot.is_pulled());
        let values: BTreeMap<_, _> = written.map(|key| (key, any_value(rng, key))).collect();
        Self(Arc::new(Mutex::new(World {
            // After the real time, which a rollback also takes for the present.
            clock: Clock { truth: parse_time("2099-01-15").unwrap(), skew: 0, elapsed: 0 },
            cycle_began: Time::default(),
            configured: values.clone(),
            values,
            cores: 800,
            idle: 0,
            faults: BTreeMap::new(),
            stragglers: Vec::new(),
            kill_after: None,
            is_killed: false,
            order_after: None,
            order: None,
            is_sheltered: false,
            farm: Farm::new(),
            accounts: Accounts::new(),
            oracle: Oracle::new(host),
        })))
    }

    /// The story must be told after a panic too.
    pub fn get(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl World {
    pub fn count(&mut self, what: &str) {
        self.oracle.story.coverage.count(what);
    }

    pub fn tell(&mut self, line: String) {
        self.oracle.story.tell(line);
    }

    /// The events in which fairsync has no part. A fault counts only once a call meets it.
    pub fn happen(&mut self, event: Event) {
        match event {
            Event::Drift(key, value) => {
                self.values.insert(key, value);
                self.count("drift");
            }
            Event::Forget(cluster) => {
                let own = self.configured.iter().filter(|(key, _)| key.slot.cluster == cluster);
                self.values.extend(own.map(|(key, value)| (*key, value.clone())));
                self.count("cluster forgets");
            }
            Event::Resize { cores, idle } => {
                (self.cores, self.idle) = (cores, idle);
                self.count("pool is resized");
            }
            Event::Break(cluster, fault) => drop(self.faults.insert(cluster, fault)),
            Event::Heal => self.faults.clear(),
            Event::KillAfter(writes) => (self.kill_after, self.order_after) = (Some(writes), None),
            Event::Interrupt(writes, order) => {
                (self.kill_after, self.order_after) = (None, Some((writes, order)));
            }
            Event::Reboot(node) => self.farm.reboot(node),
            Event::Demand(owner, nodes) => drop(self.farm.demand.insert(owner, nodes)),
            Event::Meddle(project, user) => self.accounts.meddle(project, user),
            Event::Work(project) => self.accounts.begin_or_end_jobs(project),
            Event::Skew(skew) => {
                match skew - self.clock.skew {
                    ..0 => self.count("clock jumps back"),
                    0 => {}
                    1.. => self.count("clock jumps ahead"),
                }
                self.clock.set_skew(skew);
            }
            other => unreachable!("{other:?} is for the site"),
        }
    }
}
