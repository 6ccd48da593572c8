use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use fairsync_engine::backup;
use fairsync_model::text::count;

use crate::host::{ConfigArg, ledger_location};
use crate::output;

/// Copy the SQLite ledger, the spools and the cursors into a new directory
///
/// The daemon may go on running. The copy holds all that was acknowledged when it began. It is
/// checked, and appears whole or not at all.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fairsync backup /srv/backup/2026-01-15 --config /etc/fairsync/fairsync.yaml"
)]
pub struct Args {
    /// The directory to make
    #[arg(value_name = "DIR")]
    to: PathBuf,
    #[command(flatten)]
    config: ConfigArg,
    /// The SQLite ledger, in place of the host config's
    #[arg(long)]
    ledger: Option<String>,
    /// Leave the ledger out. With PostgreSQL, run pg_dump afterwards
    #[arg(long, requires = "config", conflicts_with = "ledger")]
    state_only: bool,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let config = self.config.load()?;
        let location = ledger_location(self.ledger.as_deref(), config.as_ref())?;
        let file = Path::new(location.strip_prefix("sqlite://").unwrap_or(location));
        // A host that only sends its records to a server has no ledger of its own.
        let has_none = self.ledger.is_none()
            && config.as_ref().is_some_and(|config| config.peers.all.is_some() && !file.exists());
        let ledger = Some(file).filter(|_| !self.state_only && !has_none);
        ensure!(
            ledger.is_none_or(|file| !file.to_string_lossy().contains("://")),
            "only a SQLite ledger can be copied; for PostgreSQL give --state-only, and then run pg_dump"
        );
        let state_dir = config.as_ref().map(|config| &*config.state_dir);
        let files = backup::write(state_dir, ledger, &self.to).await?;
        output::text(&format!(
            "wrote {}: {}, and {} of cursors and spools\n",
            self.to.display(),
            if ledger.is_some() { "the ledger, checked" } else { "no ledger" },
            count(files.len() - usize::from(ledger.is_some()), "file")
        ))
    }
}
