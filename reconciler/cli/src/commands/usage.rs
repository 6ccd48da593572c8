use std::process::ExitCode;

use anyhow::{Result, bail};
use fairsync_model::State;
use fairsync_policy::did_you_mean;
use fairsync_reports::usage;

use crate::inputs::{Inputs, ObserveArgs};
use crate::output::Format;

/// Show each group's usage under each rule
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fairsync usage --policy policies --ledger ledger.db --at 2026-01-15"
)]
pub struct Args {
    /// Only this rule
    #[arg(long)]
    rule: Option<String>,
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    inputs: Inputs,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let mut gathered = self.inputs.gather_for(&ObserveArgs::default()).await?;
        let rules = &mut gathered.accepted.policy.rules;
        if let Some(name) = &self.rule {
            if rules.iter().all(|rule| &rule.name != name) {
                bail!(
                    "unknown rule `{name}`; {}",
                    did_you_mean(name, rules.iter().map(|rule| &*rule.name))
                );
            }
            rules.retain(|rule| &rule.name == name);
        }
        let plan = gathered.cycle().plan_on(None, &State::default());
        // Figures with a source missing would pass for low usage.
        gathered.finish(&plan).await?;
        self.format.print(&usage::json(&plan), || usage::text(&plan))
    }
}
