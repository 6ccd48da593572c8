use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Error, Result, ensure};
use fairsync_engine::config::HostConfig;
use fairsync_engine::simulation::simulate;
use fairsync_engine::source::last_good;
use fairsync_model::{Record, Span, Time, now};
use fairsync_reports::simulation as report;
use fairsync_simulator::{Capacity, Report, Scale, Study, WhatIf, Workload};

use crate::inputs::{DataArgs, ObserveArgs, PolicyArgs, snapshot_of};
use crate::output;
use crate::times::whole_second;

/// Forecast what each group will get, and how long its jobs will wait
///
/// Submits the recorded jobs again to models of the schedulers, and plans on the usage that they
/// make. No live cluster is observed, and nothing is written.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  fairsync simulate --policy policies --ledger ledger.db --base main --capacity cpu=4000
  fairsync simulate --policy policies --ledger ledger.db --scale-group hep=2 --out forecast.html")]
pub struct Args {
    /// The first plan, such as 2026-01-01 [default: 30 days before --to]
    #[arg(long, value_name = "TIME", value_parser = whole_second)]
    from: Option<Time>,
    /// The end [default: now]
    #[arg(long, value_name = "TIME", value_parser = whole_second)]
    to: Option<Time>,
    /// The time between plans [default: the host config's, else 1h]
    #[arg(long, value_name = "DURATION")]
    interval: Option<Span>,
    /// A cluster's size, such as cpu=4000, or with GiB and GPUs gpu=512,Memory=4096,GPUs=32
    #[arg(long, value_name = "CLUSTER=CORES")]
    capacity: Vec<Capacity>,
    /// Compare with this git revision of the policy, or another directory
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// What if a group submits so many times its jobs
    #[arg(long, value_name = "GROUP=FACTOR")]
    scale_group: Vec<Scale>,
    /// What if a cluster is so many times as large; at 0 its jobs go to the others
    #[arg(long, value_name = "CLUSTER=FACTOR")]
    scale_cluster: Vec<Scale>,
    /// [default: as --out ends, else text]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file, and not to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    observe: ObserveArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
    #[value(alias = "md")]
    Markdown,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let config = self.policy.config.load()?;
        let head = self.policy.load(config.as_ref()).await?.policy;
        let base = self.policy.base(self.base.as_deref(), &head)?;
        let saved = snapshot_of(&head.site, self.observe.read().await?)?;
        let usual = Study::until(&head, self.to.unwrap_or_else(now));
        let from = self.from.unwrap_or(usual.from);
        ensure!(from < usual.to, "--to must be after --from");
        let study = Study {
            base: base.as_ref(),
            snapshot: saved.as_ref().map(|saved| &saved.snapshot),
            capacities: self.capacity.clone(),
            what_if: WhatIf {
                groups: self.scale_group.clone(),
                clusters: self.scale_cluster.clone(),
            },
            from,
            interval: self
                .interval
                .or(config.as_ref().map(|c| c.interval))
                .unwrap_or(usual.interval),
            ..usual
        };
        let result = self.report(config.as_ref(), study).await?;
        let text = match self.format() {
            Format::Text if self.out.is_none() => return output::text(&report::terminal(&result)),
            Format::Text => anstream::adapter::strip_str(&report::terminal(&result)).to_string(),
            Format::Json => serde_json::to_string_pretty(&result)? + "\n",
            Format::Html => report::html(&result),
            Format::Markdown => report::markdown(&result),
        };
        match &self.out {
            Some(path) => output::file(path, &text).map(|()| ExitCode::SUCCESS),
            None => output::raw(&text),
        }
    }

    async fn report(&self, config: Option<&HostConfig>, study: Study<'_>) -> Result<Report> {
        let (mut workload, needed) = (Workload::new(study.policies()), study.reads());
        let add = |record: &Record| {
            if record.stop_time.is_none_or(|stop| needed.contains(&stop)) {
                workload.record(record);
            }
        };
        if self.data.scan(config, add) {
            return study.report(&workload).map_err(Error::msg);
        }
        drop(workload);
        let ledger = self.data.require(config).await?;
        // A revision that this release cannot read is no reason to give no forecast.
        let applied = last_good(&ledger, &study.policy.site).await.unwrap_or_default();
        let study = Study { in_force: applied.as_ref().map(|applied| &applied.policy), ..study };
        let report = simulate(&ledger, &self.data.peers(config), study).await?;
        ledger.close().await;
        Ok(report)
    }

    fn format(&self) -> Format {
        let ending = self.out.as_ref().and_then(|path| path.extension()?.to_str());
        let by_ending = ending.and_then(|ending| clap::ValueEnum::from_str(ending, true).ok());
        self.format.or(by_ending).unwrap_or(Format::Text)
    }
}
