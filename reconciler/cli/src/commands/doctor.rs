use std::process::ExitCode;

use anstyle::Style;
use anyhow::{Result, ensure};
use fairsync_engine::doctor::{self, Verdict};
use fairsync_model::text::count;
use fairsync_reports::table::Table;
use fairsync_reports::{BAD, BOLD, GOOD, NOTICE};

use crate::host::ConfigArg;
use crate::output::Format;

/// Check every connection and permission, and say how to mend each fault
///
/// Run it as the user that the daemon runs as. It changes no cluster.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Also send an alert through each channel
    #[arg(long)]
    send_test_alert: bool,
    #[arg(long, default_value = "text")]
    format: Format,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let config = self.config.require()?;
        let mut findings = doctor::examine(&config).await;
        fairsync_daemon::examine(&config, self.send_test_alert, &mut findings).await;
        let mut table = Table::new("lll");
        for finding in &findings.0 {
            let verdict = match finding.verdict {
                Verdict::Ok => (GOOD, "ok"),
                Verdict::Warning => (NOTICE, "warning"),
                Verdict::Failed => (BAD.bold(), "FAILED"),
            };
            table.styled_row([verdict, (BOLD, &finding.check), (Style::new(), &finding.detail)]);
        }
        self.format.print(&serde_json::json!({"checks": findings.0}), || table.render(""))?;
        let failed = findings.0.iter().filter(|finding| finding.verdict == Verdict::Failed).count();
        ensure!(failed == 0, "{} failed", count(failed, "check"));
        Ok(ExitCode::SUCCESS)
    }
}
