//! The flags that several commands share, and the inputs that they name.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use fairsync_engine::config::HostConfig;
use fairsync_engine::remote::{Endpoint, Peers, SiteState};
use fairsync_engine::source::{Accepted, Loaded, Source, directory, last_good};
use fairsync_engine::web;
use fairsync_engine::{Clusters, Cycle, Intake, SavedSnapshot};
use fairsync_ledger::{Access, Ledger, OnClash};
use fairsync_model::text::count;
use fairsync_model::{Plan, Time, now, parse_time};
use fairsync_policy::{Diagnostic, Policy, SiteError};

use crate::host::{self, ConfigArg};
use crate::output;
use crate::records::{self, Reading};

#[derive(clap::Args)]
#[command(next_help_heading = "Policy")]
pub struct PolicyArgs {
    /// The directory of policy files
    #[arg(long, value_name = "DIR", required_unless_present = "config")]
    pub policy: Option<PathBuf>,
    /// The site, when the directory holds several
    #[arg(long)]
    pub site: Option<String>,
    /// Use the last good revision in the ledger, and do not ask the host config's source
    #[arg(long, conflicts_with = "policy")]
    last_good: bool,
    #[command(flatten)]
    pub config: ConfigArg,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Usage data")]
pub struct DataArgs {
    /// The ledger: the path of a SQLite file, a postgres:// URL, or the URL of a fairsync or AUDITOR
    #[arg(long)]
    pub ledger: Option<String>,
    /// Read records from a file, in any format that `import` takes; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "ledger")]
    pub records: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Default, clap::Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Observation")]
pub struct ObserveArgs {
    /// Plan on a file from `fairsync snapshot`, by path or URL; one a site, with commas between
    #[arg(long, value_name = "FILE", value_delimiter = ',')]
    snapshot: Vec<String>,
    /// Observe nothing
    #[arg(long)]
    offline: bool,
}

impl ObserveArgs {
    pub fn is_live(&self) -> bool {
        self.snapshot.is_empty() && !self.offline
    }

    /// An empty name, as an unset variable in a pipeline gives, stands for no file.
    pub async fn read(&self) -> Result<Vec<SavedSnapshot>> {
        let mut files = Vec::<SavedSnapshot>::new();
        for location in self
            .snapshot
            .iter()
            .map(|location| location.trim())
            .filter(|location| !location.is_empty())
        {
            let file = SavedSnapshot::read(location).await?;
            anyhow::ensure!(
                files.iter().all(|other| other.site != file.site),
                "two snapshots are of the site {}; give one",
                file.site
            );
            files.push(file);
        }
        Ok(files)
    }
}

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

pub fn whole_second(text: &str) -> Result<Time, String> {
    parse_time(text).map(|time| chrono::SubsecRound::trunc_subsecs(time, 0))
}

/// Makes the file names in diagnostics paths that an editor can open.
pub fn located(policy: &Path, diagnostics: &[Diagnostic]) -> Vec<Diagnostic> {
    let directory = if policy.is_file() { policy.parent().unwrap_or(policy) } else { policy };
    let mut diagnostics = diagnostics.to_vec();
    for diagnostic in &mut diagnostics {
        for place in [Some(&mut diagnostic.place), diagnostic.other.as_mut()].into_iter().flatten()
        {
            let path = directory.join(&place.file);
            place.file = path.strip_prefix("./").unwrap_or(&path).display().to_string();
        }
    }
    diagnostics
}

impl PolicyArgs {
    /// A flag wins over the host config.
    pub async fn load(&self, config: Option<&HostConfig>) -> Result<Accepted> {
        let site = self.site.as_deref().or(config.map(|config| &*config.site));
        if let Some(directory) = &self.policy {
            return accept(&directory::read(directory)?, site, directory);
        }
        let config = config.context("give --policy or --config")?;
        if self.last_good {
            let ledger = Ledger::open(&config.ledger, Access::Existing).await?;
            return last_good(&ledger, site.unwrap_or(&config.site))
                .await?
                .context("the ledger holds no good revision yet");
        }
        let source = &config
            .policy
            .as_ref()
            .context("the host config has no `policy`; give --policy")?
            .source;
        let hint = "--last-good uses the last good revision";
        let fetched = source.read_aside().await.map_err(|error| anyhow!("{error}; {hint}"))?;
        let directory =
            if let Source::Directory(directory) = source { directory } else { Path::new("") };
        accept(&fetched.loaded, site, directory).map_err(|error| anyhow!("{error:#}; {hint}"))
    }
}

/// Shows why a revision is not valid, if it is not. Its files are said to be in `directory`.
pub fn accept(loaded: &Loaded, site: Option<&str>, directory: &Path) -> Result<Accepted> {
    match loaded.accept(site) {
        Ok(accepted) => {
            if let Some(first) = accepted.others_errors.first() {
                output::warn(&format!("another site's file is not valid: {}", first.one_line()));
            }
            Ok(accepted)
        }
        Err(fairsync_engine::Error::Policy(SiteError::Invalid(errors))) => {
            output::diagnostics(&located(directory, &errors));
            bail!("the policy has {}, so nothing was done", count(errors.len(), "error"))
        }
        Err(other) => Err(other.into()),
    }
}

impl DataArgs {
    fn location<'a>(&'a self, config: Option<&'a HostConfig>) -> Option<&'a String> {
        self.ledger
            .as_ref()
            .or(config.filter(|_| self.records.is_empty()).map(|config| &config.ledger))
    }

    /// The servers that hold usage. A flag takes the place of the host's own ledger.
    pub fn peers(&self, config: Option<&HostConfig>) -> Peers {
        let mut peers = config.map(|config| config.peers.clone()).unwrap_or_default();
        if self.ledger.is_some() || !self.records.is_empty() {
            peers.all = self
                .ledger
                .as_deref()
                .filter(|location| web::is_url(location))
                .map(Endpoint::from_url);
        }
        peers
    }

    /// The ledger, or one that holds the given files of records, or a server's state.
    pub async fn open_if_given(&self, config: Option<&HostConfig>) -> Result<Option<Ledger>> {
        if let Some(server) = self.peers(config).all {
            if let Some(own) = match config {
                Some(config) => open_if_there(&config.ledger, false).await?,
                None => None,
            } {
                return Ok(Some(own));
            }
            let ledger = Ledger::scratch().await?;
            if let Some(SiteState { site, state }) =
                server.state().await.map_err(anyhow::Error::msg)?
            {
                let mut change = ledger.change_state(&site).await?;
                change.state = state;
                change.commit().await?;
            }
            return Ok(Some(ledger));
        } else if let Some(location) = self.location(config) {
            return Ok(Some(Ledger::open(location, Access::Existing).await?));
        } else if self.records.is_empty() {
            return Ok(None);
        }
        let ledger = Ledger::scratch().await?;
        let counts = records::import(&ledger, &self.records, &self.reading, OnClash::Keep).await?;
        counts.skipped.iter().for_each(|skipped| output::warn(&format!("skipped {skipped}")));
        Ok(Some(ledger))
    }

    /// A mistyped path must not pass for a ledger with no usage, so it may be missing only for a
    /// policy that reads none.
    async fn open(
        &self,
        config: Option<&HostConfig>,
        policy: &Policy,
        writes: bool,
    ) -> Result<Option<Ledger>> {
        let Some(location) = self
            .location(config)
            .filter(|_| !policy.needs_usage() && self.peers(config).all.is_none())
        else {
            return self.open_if_given(config).await;
        };
        open_if_there(location, writes).await
    }
}

async fn open_if_there(location: &str, create: bool) -> Result<Option<Ledger>> {
    match Ledger::open(location, if create { Access::Create } else { Access::Existing }).await {
        Err(fairsync_ledger::Error::Missing(_)) => Ok(None),
        opened => Ok(Some(opened?)),
    }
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
        if let Some(own) = config
            .as_ref()
            .map(|config| &config.site)
            .filter(|own| writes && **own != accepted.policy.site)
        {
            bail!("this host belongs to the site {own}, so it applies no other site's policy");
        }
        let (mut ours, others): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| file.site == accepted.policy.site);
        let saved = ours.pop();
        if let (None, Some(other)) = (&saved, others.first()) {
            bail!("the snapshot is of the site {}, not {}", other.site, accepted.policy.site);
        }
        let peers = self.data.peers(config.as_ref());
        let given = self.data.open(config.as_ref(), &accepted.policy, writes).await?;
        let published =
            saved.as_ref().and_then(|saved| saved.usage.as_ref()).filter(|_| given.is_none());
        if given.is_none() && published.is_none() && accepted.policy.needs_usage() {
            bail!("the policy reads usage; give --ledger or --records");
        }
        let records = match given {
            Some(ledger) => ledger,
            None => Ledger::scratch().await?,
        };
        // Files of records replace the host's usage, but never its suspensions, lock and journal.
        let own = config.as_ref().filter(|_| !self.data.records.is_empty() || peers.all.is_some());
        let ledger = match own {
            Some(config) => open_if_there(&config.ledger, writes).await?,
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
            clusters: host::clusters(config.as_ref()),
            clock,
        })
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

    /// Fails if usage could not be read or a setting cannot be brought in line.
    pub async fn finish(self, plan: &Plan) -> Result<()> {
        self.ledger.close().await;
        check_settings(plan)?;
        self.intake.failure().map_or(Ok(()), |error| bail!("usage could not be read: {error}"))
    }
}

/// Fails if any setting cannot be brought in line.
pub fn check_settings(plan: &Plan) -> Result<()> {
    match plan.settings.iter().find_map(|setting| setting.error.as_ref()) {
        Some(error) => {
            bail!("{} failed; the first: {error}", count(plan.summary().failing, "setting"))
        }
        None => Ok(()),
    }
}
