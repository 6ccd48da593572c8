mod args;
mod review;

use std::process::ExitCode;

use anyhow::Result;
use fairsync_engine::Cycle;
use fairsync_reports::plan;

pub use args::Args;

use crate::output;
use args::Format;

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let has_changes = if self.review.is_wanted() || self.format == Format::Markdown {
            review::run(&self).await?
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
            _ if self.all => output::text(&plan::planned_in_full(&planned))?,
            Format::Text | Format::Markdown => output::text(&plan::planned(&planned))?,
        };
        gathered.finish(&planned).await.map(|()| planned.summary().has_changes())
    }
}
