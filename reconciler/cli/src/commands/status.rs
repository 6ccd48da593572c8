use std::process::ExitCode;

use anyhow::Result;
use fairsync_daemon::stored_status;
use fairsync_ledger::JournalFilter;
use fairsync_model::{Outcome, RevisionInfo, Status, now};
use fairsync_reports::status::Report;

use crate::host::{Opened, SiteArgs};
use crate::output::Format;

/// Show which revision is live, how each rule is doing, and what is wrong
///
/// It reads the ledger alone, so it works with git, the clusters and the daemon down.
#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value = "text")]
    format: Format,
    /// Exit with 1 if there is a problem or no daemon
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    site: SiteArgs,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let Opened { ledger, site, .. } = self.site.open().await?;
        let stored = stored_status(&ledger, &site).await?;
        let mut status =
            stored.unwrap_or_else(|| Status { site: site.clone(), ..Status::default() });
        let (is_running, plan) = (
            ledger.has_leader(&site).await?,
            ledger.plan_at(&site, None).await?.map(|recorded| recorded.plan),
        );
        // Without a daemon, the last word may be a manual apply's.
        if let Some(plan) =
            plan.as_ref().filter(|plan| !is_running && Some(plan.at) > status.last_cycle)
        {
            let revision = ledger.revision(&site, &plan.revision).await?;
            status.note(plan, revision.as_ref().map(RevisionInfo::from), None);
            status.usage_at = ledger.state(&site).await?.usage_at;
        }
        let last = JournalFilter {
            outcome: Some(Outcome::Applied),
            limit: Some(1),
            ..JournalFilter::default()
        };
        let last_change = ledger.journal(&site, &last).await?.pop();
        let report = Report {
            last_change,
            ..Report::new(status, ledger.state(&site).await?, plan.as_ref(), is_running, now())
        };
        ledger.close().await;
        self.format.print(&report, || report.text())?;
        Ok(ExitCode::from(u8::from(self.check && !(is_running && report.problems.is_empty()))))
    }
}
