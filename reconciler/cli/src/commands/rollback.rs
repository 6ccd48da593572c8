use std::process::ExitCode;

use anyhow::{Result, ensure};
use fairsync_engine::operate::Rollback;
use fairsync_model::{Time, now, stamp};
use fairsync_reports::plan;

use super::suspend::{Scope, announcement};
use crate::host::{self, Opened, SiteArgs};
use crate::inputs::check_settings;
use crate::output::Format;
use crate::times::past_time;

/// Put back the values of a past time, and suspend
///
/// Reverting a commit cannot do this, because usage has moved on. The values come from the
/// journal, so git may be down. `resume` hands the settings back to the policy.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fairsync rollback --config /etc/fairsync/fairsync.yaml --to 3h --dry-run"
)]
pub struct Args {
    /// The time to go back to; 3h means three hours ago
    #[arg(long, value_name = "TIME", value_parser = past_time)]
    to: Time,
    /// Why, for whoever reads the status
    #[arg(long)]
    reason: Option<String>,
    /// Only show what would be written
    #[arg(long)]
    dry_run: bool,
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    site: SiteArgs,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        ensure!(self.to <= now(), "{} is in the future; check the time's zone", stamp(self.to));
        let Opened { config, ledger, site } = self.site.open().await?;
        let why = self.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
        let order = self.scope.order(format!("rollback to {}{why}", stamp(self.to)));
        let clusters = host::clusters(config.as_ref());
        let rollback =
            Rollback { ledger: &ledger, clusters: &clusters, site: &site, to: self.to, order };
        let done = if self.dry_run {
            rollback.plan().await?
        } else {
            host::refuse_in_dry_run(config.as_ref())?;
            rollback.apply().await?
        };
        ledger.close().await;
        self.format.print(&plan::json(&done), || match self.dry_run {
            true => plan::planned_in_full(&done),
            false => format!("{}{}\n", plan::applied_in_full(&done), announcement(&rollback.order)),
        })?;
        check_settings(&done).map(|()| ExitCode::SUCCESS)
    }
}
