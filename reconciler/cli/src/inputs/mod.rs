//! The flags that the planning commands share, and how they are put together for one cycle.

mod data;
mod observe;
mod policy;

use anyhow::{Result, bail};
use fairsync_engine::remote::Peers;
use fairsync_engine::source::Accepted;
use fairsync_engine::{Clusters, Cycle, Intake, SavedSnapshot};
use fairsync_ledger::{Access, Ledger};
use fairsync_model::text::count;
use fairsync_model::{Plan, Snapshot, Time, Usage, UsageQuery, now};

pub use data::{DataArgs, or_empty};
pub use observe::ObserveArgs;
pub use policy::{PolicyArgs, located, read_base};

use crate::host;
use crate::times::whole_second;
use data::open_if_there;

/// What every planning command takes.
#[derive(clap::Args)]
pub struct Inputs {
    /// The time at which windows end, such as 2026-01-15T00:00:00Z [default: now]
    #[arg(long, value_name = "TIME", value_parser = whole_second)]
    pub at: Option<Time>,
    #[command(flatten)]
    pub policy: PolicyArgs,
    #[command(flatten)]
    pub data: DataArgs,
}

/// The inputs of one command, loaded.
pub struct Gathered {
    pub accepted: Accepted,
    /// Holds the state and the journal. It is an empty one if none was given.
    pub ledger: Ledger,
    /// Holds the records: the same, unless files of them were given.
    pub records: Ledger,
    pub intake: Intake,
    saved: Option<SavedSnapshot>,
    /// Absent where no ledger was given, so that `records` is an empty stand-in.
    peers: Option<Peers>,
    clusters: Clusters,
    clock: Box<dyn Fn() -> Time + Sync>,
}

impl Inputs {
    pub async fn gather_for(&self, observe: &ObserveArgs) -> Result<Gathered> {
        self.gather(observe.read().await?, false).await
    }

    pub async fn gather_to_write(&self) -> Result<Gathered> {
        self.gather(Vec::new(), true).await
    }

    async fn gather(&self, files: Vec<SavedSnapshot>, writes: bool) -> Result<Gathered> {
        let config = self.policy.config.load()?;
        if writes {
            host::refuse_in_dry_run(config.as_ref())?;
        }
        let mut accepted = self.policy.load(config.as_ref()).await?;
        let site = &accepted.policy.site;
        if let Some(config) = config.as_ref().filter(|config| writes && config.site != *site) {
            let own = &config.site;
            bail!("this host belongs to the site {own}, so it applies no other site's policy");
        }
        let saved = snapshot_of(site, files)?;
        let access = if writes { Access::Create } else { Access::Existing };
        let peers = self.data.peers(config.as_ref());
        let given = self.data.open(config.as_ref(), &accepted.policy, access).await?;
        let published =
            saved.as_ref().and_then(|saved| saved.usage.as_ref()).filter(|_| given.is_none());
        let has_records = given.is_some();
        let records = or_empty(given, published.is_none() && accepted.policy.needs_usage()).await?;
        // Files of records replace the host's usage, but never its suspensions, lock and journal.
        let own = config.as_ref().filter(|_| !self.data.records.is_empty() || peers.all.is_some());
        let ledger = match own {
            Some(config) => open_if_there(&config.ledger, access).await?,
            None => None,
        };
        let ledger = ledger.unwrap_or_else(|| records.clone());
        let at = self.at;
        let intake = match published.map(|published| published.answer(&accepted.policy)) {
            Some((reworded, usage)) => {
                accepted.policy = reworded;
                Intake { usage, last_record: 0 }
            }
            None => Intake::take(&records, &peers, &accepted.policy, at.unwrap_or_else(now)).await,
        };
        let clock = Box::new(move || at.unwrap_or_else(now));
        Ok(Gathered {
            accepted,
            ledger,
            records,
            intake,
            saved,
            peers: has_records.then_some(peers),
            clusters: host::clusters(config.as_ref()),
            clock,
        })
    }
}

pub fn snapshot_of(site: &str, files: Vec<SavedSnapshot>) -> Result<Option<SavedSnapshot>> {
    let (mut ours, others): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| file.site == site);
    match (ours.pop(), others.first()) {
        (None, Some(other)) => bail!("the snapshot is of the site {}, not {site}", other.site),
        (saved, _) => Ok(saved),
    }
}

impl Gathered {
    pub fn cycle(&self) -> Cycle<'_> {
        Cycle {
            ledger: &self.ledger,
            clusters: &self.clusters,
            policy: &self.accepted.policy,
            revision: &self.accepted.revision,
            intake: &self.intake,
            clock: &*self.clock,
            ignore_guards: false,
            operator: None,
        }
    }

    /// Plans on the live clusters, or else on the saved snapshot if there is one.
    pub async fn plan(&self, cycle: Cycle<'_>, is_live: bool) -> Result<Plan> {
        if is_live {
            return Ok(cycle.plan().await?);
        }
        // The state that was saved with an observation is the one that fits it.
        let state = match self.saved.as_ref().and_then(|saved| saved.state.clone()) {
            Some(state) => state,
            None => self.ledger.state(&self.accepted.policy.site).await?,
        };
        Ok(cycle.plan_on(self.saved.as_ref().map(|saved| &saved.snapshot), &state))
    }

    /// Further usage, up to the same time. Without a ledger, only what the plan had.
    pub async fn answers(&self, needed: Vec<(String, UsageQuery)>) -> Usage {
        let known = &self.intake.usage;
        match &self.peers {
            Some(peers) if !needed.iter().all(|one| known.tables.contains_key(one)) => {
                Intake::answers(&self.records, peers, needed, known.at).await
            }
            _ => known.clone(),
        }
    }

    /// Those of the live clusters, or else of the saved snapshot if there is one.
    pub async fn queues(&self, is_live: bool) -> Option<Snapshot> {
        match is_live {
            true => Some(self.clusters.observe_queues(&self.accepted.policy, (self.clock)()).await),
            false => self.saved.as_ref().map(|saved| saved.snapshot.clone()),
        }
    }

    /// Fails if usage could not be read or a setting cannot be brought in line.
    pub async fn finish(self, plan: &Plan) -> Result<()> {
        self.ledger.close().await;
        check_settings(plan)?;
        self.intake.failure().map_or(Ok(()), |error| bail!("usage could not be read: {error}"))
    }
}

/// Fails if any setting or object cannot be brought in line.
pub fn check_settings(plan: &Plan) -> Result<()> {
    let of_objects = plan.objects.iter().find_map(|object| object.error.as_ref());
    let noun = if of_objects.is_some() { "change" } else { "setting" };
    match of_objects.or(plan.settings.iter().find_map(|setting| setting.error.as_ref())) {
        Some(error) => bail!("{} failed; the first: {error}", count(plan.summary().failing, noun)),
        None => Ok(()),
    }
}
