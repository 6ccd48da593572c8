use std::process::ExitCode;

use anyhow::Result;
use fairsync_engine::Cycle;
use fairsync_reports::plan;

use crate::inputs::{Inputs, ObserveArgs};
use crate::output;
use crate::review::ReviewArgs;

/// Show what `apply` would change, or with --base what a change of policy does
#[derive(clap::Args)]
#[command(after_help = "Signs: ~ change, - release, = hold, ! failure.

Examples:
  fairsync plan --policy policies --ledger ledger.db
  fairsync plan --policy policies --records jobs.csv --offline --format json
  fairsync plan --policy . --base origin/main --snapshot published.json --format markdown")]
pub struct Args {
    #[arg(long, default_value = "text")]
    pub format: Format,
    /// Exit with 2 when changes are pending
    #[arg(long)]
    detailed_exitcode: bool,
    /// Show what `apply --ignore-guards` would do
    #[arg(long)]
    pub ignore_guards: bool,
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub observe: ObserveArgs,
    #[command(flatten)]
    pub review: ReviewArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let has_changes = if self.review.is_wanted() || self.format == Format::Markdown {
            crate::review::run(&self).await?
        } else {
            self.plain().await?
        };
        Ok(ExitCode::from(if self.detailed_exitcode && has_changes { 2 } else { 0 }))
    }

    async fn plain(&self) -> Result<bool> {
        let gathered = self.inputs.gather_for(&self.observe).await?;
        let cycle = Cycle { ignore_guards: self.ignore_guards, ..gathered.cycle() };
        let planned = gathered.plan(cycle, self.observe.is_live()).await?;
        match self.format {
            Format::Json => output::json(&plan::json(&planned))?,
            _ => output::text(&plan::planned(&planned))?,
        };
        gathered.finish(&planned).await.map(|()| planned.summary().has_changes())
    }
}
