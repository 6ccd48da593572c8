use std::process::ExitCode;

use anyhow::Result;

use crate::host::ConfigArg;

/// Run the daemon: follow the policy, and keep the clusters in line
///
/// SIGTERM ends it after the cycle that is under way. SIGHUP makes it look at the policy now.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let config = self.config.require()?;
        config.warnings.iter().for_each(|warning| tracing::warn!("{}", warning.one_line()));
        fairsync_daemon::run(config).await?;
        Ok(ExitCode::SUCCESS)
    }
}
