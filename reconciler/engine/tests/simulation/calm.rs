//! The end of a history: the faults stop, and the site must come to rest where a fresh plan wants it.

use fairsync_engine::ledger::JournalFilter;
use fairsync_engine::{Cycle, Intake};
use fairsync_model::{JournalEntry, Outcome, Plan, State, Value};

use crate::event::Event;
use crate::policy::{Form, Guards};
use crate::site::Site;
use crate::slot::{Key, SITE, number};
use crate::story::Invariant;
use crate::world::{SETTLING, World};

/// A total with a part that the host refuses creeps: the others close a fraction of their gap a round.
const MOST_ROUNDS: usize = 100;

impl Site {
    pub async fn calm_down(&mut self) {
        self.stop_faults().await;
        self.cycle().await;
        // The first silent round may only have begun the wait of a `decrease_after`.
        let (mut rounds, mut silent) = (0, 0);
        while silent < 2 && rounds < MOST_ROUNDS && self.world.get().oracle.story.breach.is_none() {
            silent = if self.is_silent_after(SETTLING).await { silent + 1 } else { 0 };
            rounds += 1;
        }
        self.happen(Event::Restart { source_is_up: true }).await;
        let journal = self.journal().await;
        let is_quiet = self.is_silent_after(60).await && silent == 2;
        let is_quiet = is_quiet && self.journal().await == journal;
        let (fresh, state) = (self.fresh_plan().await, self.ledger.state(SITE).await.unwrap());
        let mut world = self.world.get();
        world.oracle.story.require(Invariant::Quiet, is_quiet, || "it still writes".to_owned());
        world.check_convergence(&fresh, &state);
        world.check_accounts(&journal);
        world.check_allotments(&journal);
        world.check_journal(journal);
    }

    async fn stop_faults(&mut self) {
        for event in [Event::Heal, Event::Skew(0), Event::Resume] {
            self.happen(event).await;
        }
        let (mut ended, now) = (std::mem::take(&mut self.running), self.now());
        ended.iter_mut().for_each(|job| job.stop_time = Some(now));
        self.store(ended).await;
        self.import_archives().await;
        self.room = None;
        let mut world = self.world.get();
        (world.kill_after, world.order_after) = (None, None);
        world.land_stragglers(true);
    }

    async fn is_silent_after(&mut self, seconds: i64) -> bool {
        let before = self.world.get().calls();
        self.world.get().clock.pass(seconds);
        self.cycle().await;
        self.world.get().calls() == before
    }

    pub async fn journal(&self) -> Vec<JournalEntry> {
        self.ledger.journal(SITE, &JournalFilter::default()).await.unwrap()
    }

    /// What `fairsync plan` gives. Its `wanted` values owe nothing to guards, or to the daemon.
    async fn fresh_plan(&self) -> Plan {
        let (accepted, now) = (self.reconciler.in_force().unwrap(), self.now());
        let cycle = Cycle {
            ledger: &self.ledger,
            clusters: &self.config.clusters,
            policy: &accepted.policy,
            revision: &accepted.revision,
            intake: &Intake::take(&self.ledger, &self.config.peers, &accepted.policy, now).await,
            clock: &|| now,
            ignore_guards: true,
            operator: None,
        };
        cycle.plan().await.unwrap()
    }
}

impl World {
    /// All that was written or published so far.
    pub fn calls(&self) -> usize {
        self.oracle.writes.len() + self.accounts.calls + self.farm.served.len()
    }

    pub fn actual(&self, key: Key) -> Option<&Value> {
        self.values.get(&key).or(self.oracle.standing(key))
    }

    /// A rule that holds wants its last value.
    fn wanted(&self, key: Key, fresh: &Plan) -> Option<Value> {
        let planned = fresh.settings.iter().find(|setting| setting.key() == key.in_ledger());
        planned?.wanted.map(Value::Number).or(self.oracle.standing(key).cloned())
    }

    /// Whether `allow` forbids the wanted value, or may forbid the guarded way there.
    fn is_barred(&self, key: Key, fresh: &Plan) -> bool {
        let Some(rule) = self.oracle.policy.rule(key) else { return false };
        let is_guarded = Guards { stale_after: None, ..rule.guards } != Guards::default();
        let start = self.oracle.standing(key).or(self.actual(key));
        let start = start.filter(|start| is_guarded && number(start).is_some());
        let mut way = start.cloned().into_iter().chain(self.wanted(key, fresh));
        way.any(|value| !self.oracle.host.allows(key, &value))
    }

    fn has_arrived(&self, key: Key, wanted: &Value) -> bool {
        let (rule, now) = (self.oracle.policy.rule(key).unwrap(), self.clock.now());
        let Some(actual) = self.actual(key) else { return false };
        let must_be_exact = rule.overridden(key.group, now).is_some()
            || match &rule.form {
                Form::Budget { is_short, .. } => *is_short,
                &Form::Range { min, max } => !(Some(min)..=Some(max)).contains(&number(actual)),
                Form::Total { limits, .. } => (limits.get(key.group))
                    .is_some_and(|&(min, max)| !(Some(min)..=Some(max)).contains(&number(actual))),
                _ => false,
            };
        let gap = number(actual).zip(number(wanted)).map(|(a, b)| (a - b).abs());
        let is_ignored = gap.zip(rule.guards.min_change).is_some_and(|(gap, least)| gap < least);
        self.oracle.standing(key) == Some(actual)
            && (actual == wanted || (is_ignored && !must_be_exact))
    }

    fn check_convergence(&mut self, fresh: &Plan, state: &State) {
        for key in Key::all() {
            let Some(rule) = self.oracle.policy.rule(key) else {
                let is_owned = state.owned.contains_key(&key.in_ledger());
                let why = || format!("{key:?} is never released");
                self.oracle.story.require(Invariant::Converges, !is_owned, why);
                continue;
            };
            // The parts of a total move together.
            let together = if rule.is_total() { &key.slot.keys()[..] } else { &[key] };
            if together.iter().any(|&key| self.is_barred(key, fresh)) {
                self.count("ends barred by the host");
                continue;
            }
            // Not even a rule that holds may leave a grant without a limit.
            if let Form::Budget { max_cores, .. } = rule.form
                && [0, max_cores].iter().all(|&n| self.oracle.host.allows(key, &Value::whole(n)))
            {
                let is_limited = !self.actual(key).is_some_and(Value::is_unlimited);
                let why = || format!("{key:?} has a budget and no limit");
                self.oracle.story.require(Invariant::Converges, is_limited, why);
            }
            if let Some(wanted) = self.wanted(key, fresh) {
                let (has_arrived, actual) = (self.has_arrived(key, &wanted), self.actual(key));
                let why = format!("{key:?} rests at {actual:?}, and {wanted} is wanted");
                let is_exact = actual == Some(&wanted);
                self.count(if is_exact { "ends as wanted" } else { "ends within min_change" });
                self.oracle.story.require(Invariant::Converges, has_arrived, || why);
            }
        }
    }

    fn check_journal(&mut self, mut entries: Vec<JournalEntry>) {
        let story = &mut self.oracle.story;
        let pending = entries.iter().find(|entry| entry.outcome == Outcome::Pending);
        story.require(Invariant::Journal, pending.is_none(), || format!("unsettled: {pending:?}"));
        for (key, value, revision) in &self.oracle.writes {
            let position = entries.iter().position(|entry| {
                (entry.key(), entry.new.as_ref(), &entry.revision)
                    == (key.in_ledger(), Some(value), revision)
            });
            let entry = position.map(|position| entries.swap_remove(position));
            story.require(Invariant::Journal, entry.is_some(), || {
                format!("no entry has {value} for {key:?} under {revision}")
            });
        }
    }
}
