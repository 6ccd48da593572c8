use std::process::ExitCode;

use anyhow::{Result, bail};
use fairsync_engine::largest_records;
use fairsync_model::Plan;
use fairsync_policy::{Policy, did_you_mean};
use fairsync_reports::explain::Explanation;

use crate::inputs::{Inputs, ObserveArgs};
use crate::output::{self, Format};

/// Show how one group's values come about
///
/// Gives the arithmetic with its numbers filled in, any guard or override that acted, and the
/// records that count most. Where a cluster cannot be observed, it explains without.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  fairsync explain atlher --policy policies --ledger ledger.db")]
pub struct Args {
    /// The group's name in the policy
    group: String,
    /// How many of the largest records to list; finding them reads all records, unless it is 0
    #[arg(long, default_value_t = 5, value_name = "N")]
    top: usize,
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    observe: ObserveArgs,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let gathered = self.inputs.gather(false).await?;
        let policy = &gathered.accepted.policy;
        let mut plan = gathered.plan(gathered.cycle(), &self.observe).await?;
        self.check_group(policy, &plan)?;
        // A group leader's machine often has no way to the scheduler.
        let mut ours = plan.settings.iter().filter(|setting| setting.group == self.group);
        if let Some(error) =
            ours.find_map(|setting| setting.error.as_ref().filter(|_| setting.observed.is_none()))
        {
            output::warn(&format!("{error}; explaining offline"));
            plan = gathered
                .plan(gathered.cycle(), &ObserveArgs { snapshot: None, offline: true })
                .await?;
        }
        if let Some(error) = gathered.intake.failure() {
            bail!("usage could not be read: {error}");
        }
        let known = (gathered.intake.usage.at, gathered.intake.last_record);
        let records =
            largest_records(&gathered.ledger, policy, &self.group, known, self.top).await?;
        gathered.ledger.close().await;
        let explanation = Explanation::new(&plan, &self.group, &records, false);
        self.format.print(&explanation, || explanation.text())
    }

    fn check_group(&self, policy: &Policy, plan: &Plan) -> Result<()> {
        let released = plan.settings.iter().map(|setting| &*setting.group);
        let known: std::collections::BTreeSet<&str> =
            policy.groups.iter().map(|group| &*group.name).chain(released).collect();
        if !known.contains(&*self.group) {
            bail!("unknown group `{}`; {}", self.group, did_you_mean(&self.group, known));
        }
        Ok(())
    }
}
