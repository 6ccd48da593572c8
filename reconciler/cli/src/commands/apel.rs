use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use fairsync_apel::{Layout, Month, Months, Outlet, Publisher, Queue, Report};
use fairsync_engine::config::HostConfig;
use fairsync_model::now;

use crate::host;
use crate::inputs::Inputs;
use crate::output::{self, Format};

/// Publish monthly accounting to APEL
///
/// Writes each month that has changed since it was last sent into the queue that APEL's ssmsend
/// delivers. A closed month stays under the mapping that it was sent with, until you name it.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fairsync apel --policy policies --ledger ledger.db --month 2026-05 --dry-run"
)]
pub struct Args {
    /// Only this month, under today's mapping, even if it has not changed
    #[arg(long, value_name = "YYYY-MM")]
    month: Option<Month>,
    /// The outgoing queue [default: the host config's]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The form of the queue at --out, as in SSM's config [default: dirq]
    #[arg(long, requires = "out")]
    path_type: Option<PathType>,
    /// Print the totals, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// List every record that cannot be reported, and not the first 20 for each reason
    #[arg(long)]
    list: bool,
    /// Go on although jobs that APEL holds may then count twice
    #[arg(long, requires = "month")]
    force: bool,
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    inputs: Inputs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum PathType {
    Dirq,
    Directory,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let Inputs { at, policy, data } = &self.inputs;
        let config = policy.config.load()?;
        let accepted = policy.load(config.as_ref()).await?;
        let (site, mapping) = (&accepted.policy.site, accepted.policy.apel.as_ref());
        let mapping =
            mapping.with_context(|| format!("the policy of {site} has no `apel` section"))?;
        data.peers(config.as_ref()).check_local(mapping.clusters()).map_err(anyhow::Error::msg)?;
        let ledger = data.require(config.as_ref()).await?;
        let queue = if self.dry_run { None } else { Some(self.queue(config.as_ref())?) };
        if queue.is_some() && ledger.is_scratch() {
            ensure!(self.out.is_some(), "with --records, name the queue by --out");
            output::warn(
                "without --ledger the keys that are sent are not remembered, and a changed mapping would count twice",
            );
        }
        ensure!(
            queue.is_none() || ledger.is_scratch() || at.is_none_or(|at| at >= now()),
            "an earlier --at would replace what was sent with less; add --dry-run"
        );
        let publisher = Publisher {
            ledger: &ledger,
            policy: &accepted.policy,
            revision: &accepted.revision,
            queue: queue.as_ref(),
            sites: config.as_ref().and_then(|config| Some(&config.apel.as_ref()?.sites[..])),
            // APEL rejects a month that has not begun.
            now: at.map_or(now(), |at| at.min(now())),
            listed: if self.list { usize::MAX } else { 20 },
            force: self.force,
        };
        let hosts = config.as_ref().and_then(|config| Some(&*config.apel.as_ref()?.queue.path));
        let outlet = Outlet::chosen(self.out.as_deref(), hosts);
        let months =
            publisher.publish_to(&outlet, self.month.map_or(Months::All, Months::One)).await?;
        ledger.close().await;
        let json = Json { site, months: &months };
        self.format.print(&json, || fairsync_reports::apel::text(&months))?;
        months.iter().find_map(Report::refusal).map_or(Ok(ExitCode::SUCCESS), |why| bail!(why))
    }

    fn queue(&self, config: Option<&HostConfig>) -> Result<Queue> {
        host::refuse_in_dry_run(config)?;
        let Some(path) = self.out.clone() else {
            let own = config.and_then(|config| Some(config.apel.as_ref()?.queue.clone()));
            return own.context("give --out DIR or --dry-run, or add `apel` to the host config");
        };
        std::fs::create_dir_all(&path)
            .with_context(|| format!("cannot create {}", path.display()))?;
        let is_plain = self.path_type == Some(PathType::Directory);
        Ok(Queue { path, layout: if is_plain { Layout::Directory } else { Layout::Dirq } })
    }
}

#[derive(serde::Serialize)]
struct Json<'a> {
    site: &'a str,
    months: &'a [Report],
}
