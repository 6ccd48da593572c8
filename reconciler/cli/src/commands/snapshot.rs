use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use fairsync_engine::SavedSnapshot;
use fairsync_ledger::{Access, Ledger};
use fairsync_model::now;

use crate::inputs::PolicyArgs;
use crate::{host, output};

/// Save the clusters' observed state, for planning elsewhere
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fairsync snapshot --policy policies --ledger ledger.db --out snapshot.json\n  fairsync plan --policy policies --ledger ledger.db --snapshot snapshot.json"
)]
pub struct Args {
    /// Replace this file, in one step [default: standard output]
    #[arg(short, long, alias = "output", value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also save what this ledger remembers: last applied values, pending decreases, suspensions
    #[arg(long)]
    ledger: Option<String>,
    #[command(flatten)]
    policy: PolicyArgs,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let config = self.policy.config.load()?;
        let policy = self.policy.load(config.as_ref()).await?.policy;
        let ledger = match self.ledger.as_ref().or(config.as_ref().map(|config| &config.ledger)) {
            Some(location) => Some(Ledger::open(location, Access::Existing).await?),
            None => None,
        };
        let saved =
            SavedSnapshot::take(&host::clusters(config.as_ref()), ledger.as_ref(), &policy, now())
                .await?;
        for rule in &policy.rules {
            for key in rule.members.first().map(|member| rule.key(member)).iter() {
                if let Err(error) =
                    saved.snapshot.cluster(key).and_then(|cluster| cluster.reading(key))
                {
                    bail!("{error}; no snapshot was written");
                }
            }
        }
        let Some(path) = &self.out else { return output::json(&saved) };
        let replace = || -> Result<()> {
            let directory = std::path::absolute(path)?.parent().unwrap_or(path).to_owned();
            let mut builder = tempfile::Builder::new();
            let mut file = builder
                .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))
                .tempfile_in(directory)?;
            file.write_all((serde_json::to_string_pretty(&saved)? + "\n").as_bytes())?;
            Ok(file.persist(path).map(drop)?)
        };
        replace()
            .with_context(|| format!("cannot write {}", path.display()))
            .map(|()| ExitCode::SUCCESS)
    }
}
