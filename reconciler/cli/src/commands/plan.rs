use std::process::ExitCode;

use anyhow::Result;
use fairsync_engine::Cycle;
use fairsync_reports::plan;

use crate::inputs::{Inputs, ObserveArgs};
use crate::output::Format;

/// Show what `apply` would change, and why
#[derive(clap::Args)]
#[command(
    after_help = "Signs: ~ change, - release, = hold, ! failure.\n\nExamples:\n  fairsync plan --policy policies --ledger ledger.db\n  fairsync plan --policy policies --records jobs.csv --offline --format json"
)]
pub struct Args {
    #[arg(long, default_value = "text")]
    format: Format,
    /// Exit with 2 when changes are pending
    #[arg(long)]
    detailed_exitcode: bool,
    /// Show what `apply --ignore-guards` would do
    #[arg(long)]
    ignore_guards: bool,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    observe: ObserveArgs,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let gathered = self.inputs.gather(false).await?;
        let cycle = Cycle { ignore_guards: self.ignore_guards, ..gathered.cycle() };
        let planned = gathered.plan(cycle, &self.observe).await?;
        self.format.print(&plan::json(&planned), || plan::planned(&planned))?;
        gathered.finish(&planned).await?;
        Ok(ExitCode::from(if self.detailed_exitcode && planned.summary().has_changes() {
            2
        } else {
            0
        }))
    }
}
