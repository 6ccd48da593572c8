use std::process::ExitCode;

use anyhow::Result;
use fairsync_daemon::status_report;
use fairsync_engine::spool::Spool;

use crate::host::{Opened, SiteArgs};
use crate::output::{self, Format};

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
        let state_dir = self.site.config.load()?.map(|config| config.state_dir);
        let Opened { ledger, site, .. } = self.site.open().await.inspect_err(|_| {
            if let Some((waiting @ 1.., _)) = state_dir.as_deref().map(Spool::backlog) {
                output::warn(&format!("{waiting} files of records wait in the spool"));
            }
        })?;
        let report = status_report(&ledger, &site, state_dir.as_deref()).await?;
        ledger.close().await;
        self.format.print(&report, || report.text())?;
        Ok(ExitCode::from(u8::from(
            self.check && !(report.daemon_running && report.problems.is_empty()),
        )))
    }
}
