use std::process::ExitCode;

use anyhow::{Error, Result, ensure};
use fairsync_planner::queries_of;
use fairsync_reports::statement::Statement;

use crate::inputs::{Inputs, ObserveArgs};
use crate::output::{self, ReportFormat};

/// Show what a group was granted, what it has used and has left, and why its jobs wait
///
/// It counts all sites, by subgroup and cluster, and this site's users. A group without grants gets
/// its due and its last 30 days.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  fairsync statement hep --config /etc/fairsync/fairsync.yaml")]
pub struct Args {
    /// The group's name in the policy
    group: String,
    /// The grants rule, where several give the group hours
    #[arg(long)]
    rule: Option<String>,
    #[arg(long, default_value = "text")]
    format: ReportFormat,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    observe: ObserveArgs,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let gathered = self.inputs.gather_for(&self.observe).await?;
        let (policy, at) = (&gathered.accepted.policy, gathered.intake.usage.at);
        let plan = gathered.plan(gathered.cycle(), false).await?;
        let mut statement = Statement::new(policy, &plan, at, &self.group, self.rule.as_deref())
            .map_err(Error::msg)?;
        let needed = queries_of(policy, statement.metering(), at).collect();
        statement.add_usage(policy, &gathered.answers(needed).await);
        statement.add_users(policy, &gathered.records).await?;
        // Today's queue says nothing of another time.
        if let Some(snapshot) =
            gathered.queues(self.observe.is_live() && self.inputs.at.is_none()).await
        {
            statement.add_queues(policy, &snapshot);
        }
        gathered.ledger.close().await;
        match self.format {
            ReportFormat::Text => output::text(&statement.text()),
            ReportFormat::Csv => output::raw(&statement.csv()),
            ReportFormat::Json => output::json(&statement),
            ReportFormat::Html => output::raw(&statement.html()),
        }?;
        ensure!(
            !statement.is_incomplete(),
            "some of the usage is not known, as the statement says"
        );
        Ok(ExitCode::SUCCESS)
    }
}
