use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use fairsync_engine::convert;
use fairsync_engine::remote::Endpoint;
use fairsync_ledger::{Access, Ledger, Stored};
use fairsync_model::text::{excerpt, grouped};

use super::init::{is_taken, plain_name};
use crate::output;

/// Move in from AUDITOR: its records, and its plugins' configs
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    subject: Subject,
}

#[derive(clap::Subcommand)]
enum Subject {
    /// Copy an AUDITOR's records into a ledger; run it again to go on, or to fetch what is new
    Records {
        /// The AUDITOR's URL. FAIRSYNC_CA_FILE may name its certificate authority
        #[arg(long, value_name = "URL")]
        from: String,
        /// The path of a SQLite file, or a postgres:// URL
        #[arg(long)]
        ledger: String,
        /// A client certificate for the AUDITOR
        #[arg(long, value_name = "FILE", requires = "key_file")]
        cert_file: Option<PathBuf>,
        /// Its key
        #[arg(long, value_name = "FILE", requires = "cert_file")]
        key_file: Option<PathBuf>,
        /// Start from the first record again, to find those that were reported late
        #[arg(long)]
        afresh: bool,
    },
    /// Turn the priority or APEL plugin's config into a policy and a host config
    Config {
        /// The plugin's YAML file
        file: PathBuf,
        /// The site's name
        #[arg(long, value_parser = plain_name)]
        site: String,
        /// Where to write `policies/SITE.yaml` and `fairsync.yaml`
        #[arg(long, default_value = ".", value_name = "DIR")]
        out: PathBuf,
    },
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        match self.subject {
            Subject::Records { from, ledger, cert_file, key_file, afresh } => {
                let source = Endpoint {
                    identity: cert_file.zip(key_file),
                    time_limit: Some(Duration::from_secs(1_800)),
                    ..Endpoint::from_url(&from)
                };
                copy(&source, &Ledger::open(&ledger, Access::Create).await?, afresh).await
            }
            Subject::Config { file, site, out } => convert_config(&file, &site, &out),
        }
    }
}

fn convert_config(plugin: &Path, site: &str, out: &Path) -> Result<ExitCode> {
    let converted = convert::plugin(plugin, site)?;
    let (policy, host) = (out.join(format!("policies/{site}.yaml")), out.join("fairsync.yaml"));
    for path in [&policy, &host] {
        ensure!(!is_taken(path), "{} exists. Nothing was written.", path.display());
    }
    output::file(&policy, &converted.policy)?;
    output::file(&host, &converted.host)?;
    converted.notes.iter().for_each(|note| output::warn(note));
    let (policy, host, next) = (policy.display(), host.display(), converted.next);
    output::text(&format!(
        "wrote {policy}\nwrote {host}\n\nNext: fairsync {next} --config {host}\n"
    ))
}

async fn copy(source: &Endpoint, ledger: &Ledger, afresh: bool) -> Result<ExitCode> {
    let (mut new, mut known, mut skipped) = (0_u64, 0_u64, 0_u64);
    let copying = source.copy_to(ledger, afresh, |id, outcome| {
        match outcome {
            Some(Stored::New | Stored::Updated) => new += 1,
            Some(Stored::Repeated) => known += 1,
            Some(Stored::Clash) | None => {
                skipped += 1;
                let why = if outcome.is_some() {
                    "its id is stored with other content"
                } else {
                    "it is not valid, such as stopping before it starts"
                };
                output::warn(&format!("skipped {}: {why}", excerpt(id, 100)));
            }
        }
        if (new + known + skipped).is_multiple_of(100_000) {
            tracing::info!("{} records read", grouped(new + known + skipped));
        }
    });
    let outcome = copying.await;
    ledger.close().await;
    output::text(&format!(
        "{} copied, {} repeated, {} skipped\n",
        grouped(new),
        grouped(known),
        grouped(skipped)
    ))?;
    outcome
        .map(|()| ExitCode::SUCCESS)
        .map_err(|why| anyhow!("{why}; run the same command again to go on"))
}
