//! What people do beside the daemon: roll back, and ask for usage.

use fairsync_engine::operate::Rollback;
use fairsync_model::{GROUP_ID, Measure, Suspension, Time, UsageQuery};

use crate::oracle::Past;
use crate::site::Site;
use crate::slot::{Key, SITE};
use crate::story::Invariant;
use crate::world::{HOUR, World, later};

pub fn order(rule: Option<&str>, since: Time, lasts: Option<i64>) -> Suspension {
    let (by, reason) = ("operator".to_owned(), "simulated".to_owned());
    let until = lasts.map(|lasts| later(since, lasts));
    Suspension { rule: rule.map(str::to_owned), by, reason, since, until }
}

impl Site {
    pub async fn roll_back(&mut self, cycles: usize, rule: Option<&'static str>) {
        let (to, clock) =
            (self.marks[self.marks.len().saturating_sub(1 + cycles)], self.world.get().clock);
        let now = clock.now();
        // The command refuses a time that has not come.
        if to > now {
            return;
        }
        let has_future = self.journal().await.iter().any(|entry| entry.time > now);
        let past = {
            let world = &mut *self.world.get();
            let mut clocks = world.oracle.clocks.iter().chain([&clock]);
            let is_knowable = clocks.all(|then| then.skew == 0 || then.now() > now);
            world.is_sheltered = true;
            *world.oracle.rollback.insert(Past { to, rule, is_knowable })
        };
        let (lasts, faulty) =
            (self.rng.i64(60..HOUR), Vec::from_iter(self.world.get().faults.keys().copied()));
        let (ledger, clusters, order) =
            (&self.ledger, &self.config.clusters, order(rule, now, Some(lasts)));
        let ending =
            Rollback { ledger, clusters, site: SITE, to, order: order.clone() }.apply().await;
        self.judge(false, false).await;
        let is_suspended = ledger.suspensions(SITE).await.unwrap().contains(&order);
        let world = &mut *self.world.get();
        if is_suspended {
            world.oracle.suspend(rule, now, Some(lasts));
        }
        match ending.map_err(|error| error.to_string()) {
            Err(why) if rule.is_some() && why.contains("has run") => {}
            Err(why) => {
                world.count("rollback is refused for an entry from the future");
                let is_just = has_future && why.contains("in the future");
                world.oracle.story.require(Invariant::Rollback, is_just, || why);
            }
            Ok(_) => {
                let why = || "it has not suspended".to_owned();
                world.oracle.story.require(Invariant::Rollback, is_suspended, why);
                if past.is_knowable {
                    world.check_arrival(past, &faulty, has_future);
                }
            }
        }
    }

    /// Such queries get an answer, and leave nothing behind.
    pub async fn mistype(&mut self) {
        let before = (self.disk.sets_of_sums().await, self.ledger.usual_measures().await.unwrap());
        let typo = format!("typo{}", self.rng.u32(..));
        let (to, by_group) = (self.now(), [GROUP_ID.to_owned()].into());
        for (keys, score) in [([typo.clone()].into(), None), (by_group, Some(&*typo))] {
            let measure = Measure::cores(score);
            let query = UsageQuery { keys, measure, from: later(to, -HOUR), to, half_life: None };
            // A second try, as people make.
            for _ in 0..2 {
                if self.readers.usage(&self.ledger, &query).await.is_ok() {
                    self.world.get().count("mistyped query");
                }
            }
        }
        let after = (self.disk.sets_of_sums().await, self.ledger.usual_measures().await.unwrap());
        let why = || format!("sums and published measures were {before:?}, and are {after:?}");
        self.world.get().oracle.story.require(Invariant::Readers, before == after, why);
    }
}

impl World {
    /// Every setting is back that is still fairsync's, unless its cluster or the host is in the way.
    fn check_arrival(&mut self, past: Past, faulty: &[&str], has_future: bool) {
        for key in Key::all().filter(|key| !faulty.contains(&key.slot.cluster)) {
            let then =
                self.oracle.value_at(key, past).filter(|then| self.oracle.host.allows(key, then));
            let Some(then) = then.filter(|_| self.oracle.standing(key).is_some()).cloned() else {
                continue;
            };
            let actual = self.actual(key).cloned();
            self.oracle.story.require(Invariant::Rollback, actual.as_ref() == Some(&then), || {
                format!("{key:?} was {then}, and is left at {actual:?}")
            });
            self.count("rollback reaches the exact values");
            if has_future {
                self.count("rollback beside an entry from the future");
            }
        }
    }
}
