//! One history: a daemon, without its timers, to which events happen.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use fairsync_daemon::Readers;
use fairsync_engine::config::HostConfig;
use fairsync_engine::ledger::{Ledger, OnClash};
use fairsync_engine::source::{Loaded, last_good};
use fairsync_engine::{Clusters, Halt, Reconciled, Reconciler, operate};
use fairsync_model::{CORES, Component, GROUP_ID, Mode, Record, SITE_ID, Time, stamp};
use fastrand::Rng;
use futures_util::FutureExt;
use tempfile::TempDir;
use tokio::sync::Notify;

use crate::cluster::{Cluster, Signals};
use crate::disk::Disk;
use crate::event::{Event, Order};
use crate::host::Host;
use crate::policy::Policy;
use crate::slot::*;
use crate::story::{Invariant, Story};
use crate::world::{DAY, HOUR, Shared, later};

pub struct Site {
    pub world: Shared,
    pub ledger: Ledger,
    pub config: HostConfig,
    pub reconciler: Reconciler,
    pub rng: Rng,
    signals: Arc<Signals>,
    /// Holds the host config and the archive.
    pub directory: TempDir,
    pub disk: Disk,
    /// The rows that the ledger takes in the next cycle, if its disk is to fill.
    pub room: Option<u32>,
    pub readers: Readers,
    /// When retention last ran, and when this daemon last left out a run.
    pub retained: (Option<Time>, Option<Time>),
    /// The true time after each cycle.
    pub marks: Vec<Time>,
    good_commits: Vec<(Policy, Loaded)>,
    /// The tip of the branch, with its policy unless it is bad.
    head: (Option<Policy>, Loaded),
    commits: usize,
    /// Jobs that are stored as open.
    pub running: Vec<Record>,
}

pub fn play(seed: u64) -> Story {
    let mut rng = Rng::with_seed(seed);
    let world = Shared::new(Host::random(&mut rng), &mut rng);
    let history = async {
        let mut site = Site::new(world.clone(), rng).await;
        site.live().await;
        site.calm_down().await;
        site.ledger.close().await;
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let ending = runtime.block_on(AssertUnwindSafe(history).catch_unwind());
    let mut story = std::mem::take(&mut world.get().oracle.story);
    story.require(Invariant::NoCrash, ending.is_ok(), || "see the panic above".to_owned());
    story
}

impl Site {
    pub async fn new(world: Shared, rng: Rng) -> Self {
        let (directory, text) = (TempDir::new().unwrap(), world.get().oracle.host.yaml());
        std::fs::create_dir(directory.path().join("old")).unwrap();
        let file = directory.path().join("host.yaml");
        std::fs::write(&file, &text).unwrap();
        world.get().tell(text);
        let mut config = HostConfig::read(&file).unwrap();
        let Clusters::Configured(connections) = &mut config.clusters else { unreachable!() };
        let signals = Arc::<Signals>::default();
        for name in TARGETS.into_iter().chain([FARM, HPC]) {
            let cluster = Cluster { name, world: world.clone(), signals: signals.clone() };
            connections.get_mut(name).unwrap().target = Arc::new(cluster);
        }
        let ledger = Ledger::scratch().await.unwrap();
        Self {
            reconciler: Reconciler::new(ledger.clone(), &config),
            disk: Disk::of(&ledger).await,
            world,
            ledger,
            config,
            rng,
            signals,
            directory,
            room: None,
            readers: Readers::default(),
            retained: (None, None),
            marks: Vec::new(),
            good_commits: Vec::new(),
            head: (None, Loaded::new(String::new())),
            commits: 0,
            running: Vec::new(),
        }
    }

    pub fn now(&self) -> Time {
        self.world.get().clock.now()
    }

    async fn live(&mut self) {
        let slots = self.world.get().oracle.host.slots.clone();
        self.store_first_jobs().await;
        self.happen(Event::Commit).await;
        self.retain(120).await;
        for round in 0..self.rng.usize(6..16) {
            // Most of these need a daemon that has run.
            if round > 0 && !one_in(&mut self.rng, 4) {
                let event = Event::further(&mut self.rng, &slots);
                self.happen(event).await;
            }
            for _ in 0..self.rng.usize(1..=3) {
                let event = Event::random(&mut self.rng, &slots);
                // The daemon wakes for each good commit, so it never sees two at once.
                let wakes = matches!(event, Event::Commit | Event::ForcePush);
                self.happen(event).await;
                if wakes {
                    break;
                }
            }
            let began = self.now();
            self.cycle().await;
            let wait = match self.rng.u8(..6) {
                0 => (self.reconciler.next_wake(began, self.now()) - self.now()).num_seconds(),
                1 => HOUR + self.rng.i64(-1..=1),
                2 => self.rng.i64(HOUR..2 * HOUR),
                _ => self.rng.i64(0..40 * 60),
            };
            self.world.get().clock.pass(wait.max(0));
        }
    }

    async fn store_first_jobs(&mut self) {
        let mut records = Vec::new();
        for cluster in ["lender", "slurm"] {
            for group in GROUPS {
                let cores = self.rng.i64(0..500);
                records.push(self.record((cluster, group), cores, HOUR, Some(0)));
            }
            // It counts for no group, but shows life for ever.
            if self.rng.bool() {
                records.push(self.record((cluster, "visitor"), 1, HOUR, None));
            }
        }
        self.store(records).await;
    }

    pub fn record(
        &self,
        (cluster, group): (&'static str, &str),
        cores: i64,
        ran: i64,
        ended_ago: Option<i64>,
    ) -> Record {
        let mut world = self.world.get();
        let end = later(world.clock.truth, -ended_ago.unwrap_or(0));
        let meta = [(SITE_ID, cluster), (GROUP_ID, group)];
        let record = Record {
            record_id: world.oracle.jobs.len().to_string(),
            meta: meta.map(|(key, value)| (key.to_owned(), vec![value.to_owned()])).into(),
            components: vec![Component::unscored(CORES, cores)],
            start_time: later(end, -ran),
            stop_time: ended_ago.map(|_| end),
        };
        let job = (cluster, record.start_time, record.stop_time);
        world.oracle.jobs.insert(record.record_id.clone(), job);
        record
    }

    pub async fn store(&self, records: Vec<Record>) {
        self.ledger.store(records, OnClash::Keep).await.unwrap();
    }

    pub async fn happen(&mut self, event: Event) {
        let now = self.now();
        self.world.get().tell(format!("{} {event:?}", stamp(now)));
        let what = match event {
            Event::Commit => {
                let (policy, commit, change) = self.write_commit();
                self.good_commits.push((policy.clone(), commit.clone()));
                self.push(Some(policy), commit);
                change.to_owned()
            }
            Event::BadCommit(flaw) => {
                let (_, mut commit, _) = self.write_commit();
                flaw.spoil(&mut commit);
                self.push(None, commit);
                format!("flaw {flaw:?}")
            }
            Event::ForcePush => {
                let (policy, commit) = pick(&mut self.rng, &self.good_commits);
                self.push(Some(policy), commit);
                "force push".to_owned()
            }
            Event::Job { cluster, group, cores, ran, ended_ago } => {
                let record = self.record((cluster, group), cores, ran, ended_ago);
                self.running.extend(ended_ago.is_none().then(|| record.clone()));
                self.store(vec![record]).await;
                let what = ended_ago.map(|ago| if ago > 0 { "late record" } else { "record" });
                what.unwrap_or("open record").to_owned()
            }
            Event::Restart { source_is_up } => self.restart(source_is_up).await.to_owned(),
            Event::Suspend { rule, lasts } => {
                let order = crate::operator::order(rule, now, lasts);
                // It is refused for a rule that has not run.
                if operate::suspend(&self.ledger, SITE, order).await.is_err() && rule.is_some() {
                    return;
                }
                self.world.get().oracle.suspend(rule, now, lasts);
                (if rule.is_some() { "rule is suspended" } else { "site is suspended" }).to_owned()
            }
            Event::Resume => {
                operate::resume(&self.ledger, SITE, None, "operator", now).await.unwrap();
                if std::mem::take(&mut self.world.get().oracle.suspensions).is_empty() {
                    return;
                }
                "resumed".to_owned()
            }
            Event::Rollback { cycles, rule } => {
                return Box::pin(self.roll_back(cycles, rule)).await;
            }
            Event::Retain(days) => return self.retain(days).await,
            Event::Mistype => return self.mistype().await,
            Event::DiskFull(rows) => return self.room = Some(rows),
            Event::Slip(cycles) => {
                self.world.get().happen(Event::Skew(400 * DAY));
                Box::pin(self.happen(Event::Commit)).await;
                self.cycle().await;
                self.retain(120).await;
                self.world.get().happen(Event::Skew(0));
                for _ in 0..2 {
                    self.world.get().clock.pass(HOUR / 2);
                    Box::pin(self.happen(Event::Commit)).await;
                    self.cycle().await;
                }
                Box::pin(self.roll_back(cycles, None)).await;
                "clock slips".to_owned()
            }
            Event::Unreadable => {
                self.restart(true).await;
                self.disk.hide_records(true).await;
                (self.world.get().oracle.is_blind, self.room) = (true, None);
                let done = self.cycle().await;
                self.disk.hide_records(false).await;
                let Some(_) = done.and_then(|done| done.usage_error) else { return };
                "records are unreadable".to_owned()
            }
            Event::DryRun => {
                Box::pin(self.dry_run()).await;
                "dry run".to_owned()
            }
            outside => return self.world.get().happen(outside),
        };
        self.world.get().count(&what);
    }

    fn write_commit(&mut self) -> (Policy, Loaded, &'static str) {
        let world = self.world.get();
        let (host, now) = (&world.oracle.host, world.clock.truth);
        let (policy, change) = match self.commits {
            0 => (Policy::random(&mut self.rng, host, now), "first commit"),
            _ => world.oracle.policy.edited(&mut self.rng, host, now),
        };
        self.commits += 1;
        let mut commit = Loaded::new(format!("commit-{}", self.commits));
        commit.revision.files.insert(format!("{SITE}.yaml"), policy.yaml(host));
        (policy, commit, change)
    }

    fn push(&mut self, policy: Option<Policy>, commit: Loaded) {
        let text = commit.revision.files.values().flat_map(|text| text.lines().skip(3));
        text.for_each(|line| self.world.get().tell(format!("  | {line}")));
        self.world.get().farm.forget_waits();
        self.head = (policy, commit);
        self.follow();
    }

    /// As the daemon does with the tip of the branch.
    fn follow(&mut self) {
        let (policy, commit) = &self.head;
        let verdict = commit.accept(Some(SITE));
        let oracle = &mut self.world.get().oracle;
        if let Some(policy) = policy {
            let refusal = verdict.as_ref().err();
            oracle.story.require(Invariant::ValidPolicy, refusal.is_none(), || {
                format!("a good commit is refused: {refusal:?}")
            });
            (oracle.policy, oracle.revision) = (policy.clone(), commit.revision.id.clone());
        }
        verdict.into_iter().for_each(|accepted| self.reconciler.adopt(accepted));
    }

    /// As the daemon starts. One that has never run a cycle needs its source.
    async fn restart(&mut self, source_is_up: bool) -> &'static str {
        let remembered = last_good(&self.ledger, SITE).await.unwrap();
        let Some(remembered) = remembered else { return "restart before the first cycle" };
        self.reconciler = Reconciler::new(self.ledger.clone(), &self.config);
        (self.readers, self.retained.1) = (Readers::default(), None);
        self.reconciler.adopt(remembered);
        if !source_is_up {
            return "restart without the source";
        }
        self.follow();
        if self.head.0.is_some() { "restart on a good commit" } else { "restart on a bad commit" }
    }

    async fn dry_run(&mut self) {
        let (before, room) = (self.written().await, self.room.take());
        self.config.mode = Mode::DryRun;
        self.restart(true).await;
        self.cycle().await;
        self.retain(120).await;
        (self.config.mode, self.room) = (Mode::Apply, room);
        self.restart(true).await;
        let (is_same, why) = (self.written().await == before, || "it has written".to_owned());
        self.world.get().oracle.story.require(Invariant::DryRun, is_same, why);
    }

    async fn written(&self) -> impl PartialEq + use<> {
        let (state, journal) = (self.ledger.state(SITE).await.unwrap(), self.journal().await);
        (state, journal, self.world.get().calls())
    }

    /// Gives nothing if the daemon is killed, or its ledger fails.
    pub async fn cycle(&mut self) -> Option<Reconciled> {
        let done = Box::pin(self.attempt()).await;
        // A restart would lose a revision that the ledger has not taken, so the daemon tries again first.
        let good = last_good(&self.ledger, SITE).await.unwrap().map(|good| good.revision.id);
        let in_force = self.reconciler.in_force().map(|accepted| &accepted.revision.id);
        if done.is_none() && good.as_ref() != in_force {
            Box::pin(self.attempt()).await
        } else {
            done
        }
    }

    async fn attempt(&mut self) -> Option<Reconciled> {
        let (world, now, room) = (self.world.clone(), self.now(), self.room.take());
        world.get().land_stragglers(false);
        world.get().tell(format!("{} cycle", stamp(now)));
        world.get().cycle_began = now;
        world.get().is_sheltered = room.is_some();
        // The waits between retries are drawn from this thread's generator.
        fastrand::seed(self.rng.u64(..));
        if room.is_some() {
            self.disk.leave_room(room).await;
        }
        let ending = Box::pin(self.interruptible_cycle()).await;
        if room.is_some() {
            self.disk.leave_room(None).await;
        }
        let is_noted = self.config.mode == Mode::Apply && !matches!(ending, Some(Err(_)));
        let done = ending.and_then(|ending| {
            ending.unwrap_or_else(|error| {
                assert!(room.is_some(), "{error}");
                world.get().tell("  the ledger is full".to_owned());
                world.get().count("ledger is full");
                None
            })
        });
        let in_force = self.reconciler.in_force().map(|accepted| accepted.revision.id.clone());
        self.judge(is_noted, done.is_some()).await;
        {
            let world = &mut *world.get();
            let good = &world.oracle.revision;
            world.oracle.story.require(
                Invariant::ValidPolicy,
                in_force.as_ref() == Some(good),
                || format!("{in_force:?} is in force, and the last good commit is {good}"),
            );
            world.count("cycle");
            done.iter().for_each(|done| world.oracle.story.coverage.count_plan(&done.plan));
            self.marks.push(world.clock.truth);
            world.obey_order();
            match world.order.take() {
                Some(Order::Stop) => world.count("stopped among the writes"),
                Some(Order::Suspend(_)) => {
                    world.count("suspended among the writes");
                    return done;
                }
                None if !std::mem::take(&mut world.is_killed) => return done,
                None => {}
            }
        }
        // Each cluster that was called has said so.
        self.signals.kill.notified().now_or_never();
        let source_is_up = self.rng.bool();
        let what = self.restart(source_is_up).await;
        world.get().count(what);
        done
    }

    /// Beside an operator who may suspend the site, or stop or kill the daemon.
    async fn interruptible_cycle(&mut self) -> Option<fairsync_engine::Result<Option<Reconciled>>> {
        let Self { world, signals, ledger, reconciler, .. } = self;
        let (clock, over) = (|| world.get().clock.now(), Notify::new());
        let daemon = async {
            let stop = signals.stop.notified().map(|()| "stopping".to_owned());
            let ending = tokio::select! {
                biased;
                () = signals.kill.notified() => None,
                ending = Halt::default().watch(Box::pin(reconciler.cycle(&clock)), stop) => Some(ending),
            };
            over.notify_one();
            ending
        };
        let operator = async {
            tokio::select! {
                biased;
                () = signals.suspend.notified() => {}
                () = over.notified() => return,
            }
            let Some(Order::Suspend(lasts)) = world.get().order else { unreachable!() };
            let order = crate::operator::order(None, world.get().cycle_began, Some(lasts));
            operate::suspend(ledger, SITE, order).await.unwrap();
        };
        tokio::join!(daemon, operator).0
    }

    /// Shows the oracles what a cycle or a rollback has left in the ledger.
    pub async fn judge(&self, is_noted: bool, is_complete: bool) {
        let state = self.ledger.state(SITE).await.unwrap();
        let pending = self.ledger.pending(SITE).await.unwrap();
        let world = &mut *self.world.get();
        if !is_noted {
            world
                .oracle
                .still_pending(|key| pending.iter().any(|one| one.entry.key() == key.in_ledger()));
        }
        // An order may come before the cycle has noted anything.
        let is_noted = is_noted && world.order.is_none();
        world.check_sharing(&state, is_noted && is_complete);
        world.accounts.cycle_ended();
        world.oracle.cycle_ended(&state, world.clock, world.cores, is_noted);
    }
}
