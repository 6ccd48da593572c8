//! One history: a daemon, without its timers, to which events happen.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use fairsync_engine::config::HostConfig;
use fairsync_engine::ledger::{Ledger, OnClash};
use fairsync_engine::source::{Loaded, last_good};
use fairsync_engine::{Clusters, Reconciled, Reconciler, operate};
use fairsync_model::{CORES, Component, GROUP_ID, Record, SITE_ID, Suspension, Time, stamp};
use fastrand::Rng;
use futures_util::FutureExt;
use tokio::sync::Notify;

use crate::cluster::Cluster;
use crate::event::Event;
use crate::host::Host;
use crate::policy::Policy;
use crate::slot::*;
use crate::story::{Invariant, Story};
use crate::world::{HOUR, Shared, later};

pub struct Site {
    pub world: Shared,
    pub ledger: Ledger,
    pub config: HostConfig,
    pub reconciler: Reconciler,
    rng: Rng,
    killed: Arc<Notify>,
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
        let (file, text) =
            (tempfile::NamedTempFile::new().unwrap(), world.get().oracle.host.yaml());
        std::fs::write(&file, &text).unwrap();
        world.get().tell(text);
        let mut config = HostConfig::read(file.path()).unwrap();
        let Clusters::Configured(connections) = &mut config.clusters else { unreachable!() };
        let killed = Arc::new(Notify::new());
        for name in TARGETS {
            let cluster = Cluster { name, world: world.clone(), killed: killed.clone() };
            connections.get_mut(name).unwrap().target = Arc::new(cluster);
        }
        let ledger = Ledger::scratch().await.unwrap();
        Self {
            reconciler: Reconciler::new(ledger.clone(), &config),
            world,
            ledger,
            config,
            rng,
            killed,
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
        for _ in 0..self.rng.usize(6..16) {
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

    fn record(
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
                let until = lasts.map(|lasts| later(now, lasts));
                let (by, reason) = ("operator".to_owned(), "simulated".to_owned());
                let order =
                    Suspension { rule: rule.map(str::to_owned), by, reason, since: now, until };
                // It is refused for a rule that has not run.
                if operate::suspend(&self.ledger, SITE, order).await.is_err() && rule.is_some() {
                    return;
                }
                let suspensions = &mut self.world.get().oracle.suspensions;
                // An order that has run out is forgotten, and no clock brings it back.
                suspensions.retain(|(_, until)| until.is_none_or(|until| now < until));
                suspensions.push((rule, until));
                (if rule.is_some() { "rule is suspended" } else { "site is suspended" }).to_owned()
            }
            Event::Resume => {
                operate::resume(&self.ledger, SITE, None, "operator", now).await.unwrap();
                if std::mem::take(&mut self.world.get().oracle.suspensions).is_empty() {
                    return;
                }
                "resumed".to_owned()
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
        let text = commit.revision.files.values().flat_map(|text| text.lines().skip(4));
        text.for_each(|line| self.world.get().tell(format!("  | {line}")));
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
        self.reconciler.adopt(remembered);
        if !source_is_up {
            return "restart without the source";
        }
        self.follow();
        if self.head.0.is_some() { "restart on a good commit" } else { "restart on a bad commit" }
    }

    /// Gives nothing if the daemon is killed.
    pub async fn cycle(&mut self) -> Option<Reconciled> {
        let (world, line) = (self.world.clone(), format!("{} cycle", stamp(self.now())));
        world.get().land_stragglers(false);
        world.get().tell(line);
        // The waits between retries are drawn from this thread's generator.
        fastrand::seed(self.rng.u64(..));
        let clock = || world.get().clock.now();
        let done = tokio::select! {
            biased;
            () = self.killed.notified() => None,
            ending = self.reconciler.cycle(&clock) => ending.unwrap(),
        };
        let state = self.ledger.state(SITE).await.unwrap();
        let was_killed = {
            let world = &mut *world.get();
            let in_force = self.reconciler.in_force().map(|accepted| &accepted.revision.id);
            let good = &world.oracle.revision;
            world.oracle.story.require(Invariant::ValidPolicy, in_force == Some(good), || {
                format!("{in_force:?} is in force, and the last good commit is {good}")
            });
            world.oracle.cycle_ended(&state, world.clock, world.cores);
            world.count("cycle");
            done.iter().for_each(|done| world.oracle.story.coverage.count_plan(&done.plan));
            std::mem::take(&mut world.is_killed)
        };
        if was_killed {
            // Each cluster that was called has said so.
            self.killed.notified().now_or_never();
            let source_is_up = self.rng.bool();
            let what = self.restart(source_is_up).await;
            world.get().count(what);
        }
        done
    }
}
