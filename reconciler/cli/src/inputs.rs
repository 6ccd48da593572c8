//! The flags that several commands share, and the inputs that they name.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use fairsync_engine::source::{Accepted, directory};
use fairsync_engine::{Clusters, Cycle, Intake, SavedSnapshot};
use fairsync_ledger::{Access, Ledger, OnClash};
use fairsync_model::text::count;
use fairsync_model::{Plan, Time, now, parse_time};
use fairsync_policy::{Diagnostic, Policy, SiteError};

use crate::output;
use crate::records::{self, Reading};

#[derive(clap::Args)]
#[command(next_help_heading = "Policy")]
pub struct PolicyArgs {
    /// The directory of policy files
    #[arg(long, value_name = "DIR")]
    policy: PathBuf,
    /// The site, when the directory holds several
    #[arg(long)]
    site: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Usage data")]
pub struct DataArgs {
    /// The ledger: the path of a SQLite file
    #[arg(long)]
    pub ledger: Option<String>,
    /// Read records from a file, in any format that `import` takes; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "ledger")]
    pub records: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

#[derive(clap::Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Observation")]
pub struct ObserveArgs {
    /// Plan on a file from `fairsync snapshot`, and not on the live clusters
    #[arg(long, value_name = "FILE")]
    pub snapshot: Option<PathBuf>,
    /// Observe nothing
    #[arg(long)]
    pub offline: bool,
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
    let directory = if policy.is_dir() { policy } else { policy.parent().unwrap_or(policy) };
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
    pub fn load(&self) -> Result<Accepted> {
        match directory::read(&self.policy)?.accept(self.site.as_deref()) {
            Ok(accepted) => {
                if let Some(first) = accepted.others_errors.first() {
                    output::warn(&format!(
                        "another site's file is not valid: {}",
                        first.one_line()
                    ));
                }
                Ok(accepted)
            }
            Err(SiteError::Invalid(errors)) => {
                output::diagnostics(&located(&self.policy, &errors));
                bail!("the policy has {}, so nothing was done", count(errors.len(), "error"))
            }
            Err(other) => Err(other.into()),
        }
    }
}

impl DataArgs {
    /// A mistyped path must not pass for a ledger with no usage, so one is created only for a
    /// policy that reads none.
    async fn open(&self, policy: &Policy, writes: bool) -> Result<Ledger> {
        let Some(location) = &self.ledger else {
            if self.records.is_empty() && policy.needs_usage() {
                bail!("the policy reads usage; give --ledger or --records");
            }
            let ledger = Ledger::scratch().await?;
            let counts =
                records::import(&ledger, &self.records, &self.reading, OnClash::Keep).await?;
            counts.skipped.iter().for_each(|skipped| output::warn(&format!("skipped {skipped}")));
            return Ok(ledger);
        };
        let access =
            if writes && !policy.needs_usage() { Access::Create } else { Access::Existing };
        match Ledger::open(location, access).await {
            Err(fairsync_ledger::Error::Missing(_)) if !policy.needs_usage() => {
                Ok(Ledger::scratch().await?)
            }
            opened => Ok(opened?),
        }
    }
}

/// The inputs of one command, loaded.
pub struct Gathered {
    pub accepted: Accepted,
    pub ledger: Ledger,
    pub intake: Intake,
    clusters: Clusters,
    clock: Box<dyn Fn() -> Time + Sync>,
}

impl Inputs {
    pub async fn gather(&self, writes: bool) -> Result<Gathered> {
        let accepted = self.policy.load()?;
        let ledger = self.data.open(&accepted.policy, writes).await?;
        let at = self.at;
        let intake = Intake::take(&ledger, &accepted.policy, at.unwrap_or_else(now)).await;
        let clock = Box::new(move || at.unwrap_or_else(now));
        Ok(Gathered { accepted, ledger, intake, clusters: Clusters::AtKeyboard, clock })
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

    pub async fn plan(&self, cycle: Cycle<'_>, observe: &ObserveArgs) -> Result<Plan> {
        let site = &self.accepted.policy.site;
        let saved = observe.snapshot.as_deref().map(SavedSnapshot::read).transpose()?;
        if saved.is_none() && !observe.offline {
            return Ok(cycle.plan().await?);
        }
        if let Some(other) = saved.as_ref().map(|saved| &saved.site).filter(|other| *other != site)
        {
            bail!("the snapshot is of the site {other}, not {site}");
        }
        // The state that was saved with an observation is the one that fits it.
        let state = match saved.as_ref().and_then(|saved| saved.state.clone()) {
            Some(state) => state,
            None => self.ledger.state(site).await?,
        };
        Ok(cycle.plan_on(saved.as_ref().map(|saved| &saved.snapshot), &state))
    }

    /// Fails if usage could not be read or a setting cannot be brought in line.
    pub async fn finish(self, plan: &Plan) -> Result<()> {
        self.ledger.close().await;
        if let Some(error) = plan.settings.iter().find_map(|setting| setting.error.as_ref()) {
            bail!("{} failed; the first: {error}", count(plan.summary().failing, "setting"));
        }
        self.intake.failure().map_or(Ok(()), |error| bail!("usage could not be read: {error}"))
    }
}

/// Who is at the keyboard, for the journal.
pub fn operator() -> String {
    let named =
        ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
    named.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()))
}
