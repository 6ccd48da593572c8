use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use fairsync_engine::SavedSnapshot;
use fairsync_model::now;

use crate::inputs::Inputs;
use crate::{host, output};

/// Save what is needed to plan elsewhere: the observed clusters, the state, and usage
///
/// State and usage are saved if there is a ledger or a file of records. The result names no user,
/// and is meant to be published for the pipelines of merge requests.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fairsync snapshot --policy policies --ledger ledger.db --out published.json\n  fairsync plan --policy policies --snapshot published.json"
)]
pub struct Args {
    /// Replace this file, in one step [default: standard output]
    #[arg(short, long, alias = "output", value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also save usage by this meta key, with its values in the clear
    #[arg(long = "key", value_name = "KEY")]
    keys: Vec<String>,
    #[command(flatten)]
    inputs: Inputs,
}

impl Args {
    pub async fn run(mut self) -> Result<ExitCode> {
        let config = self.inputs.policy.config.load()?;
        let policy = self.inputs.policy.load(config.as_ref()).await?.policy;
        let ledger = self.inputs.data.open_if_given(config.as_ref()).await?;
        if let Some(publish) = config.as_ref().and_then(|config| config.publish.as_ref()) {
            self.keys.extend_from_slice(&publish.keys);
        }
        let (clusters, at) = (host::clusters(config.as_ref()), self.inputs.at.unwrap_or_else(now));
        let peers = self.inputs.data.peers(config.as_ref());
        let saved =
            SavedSnapshot::take(&clusters, ledger.as_ref(), &peers, &policy, &self.keys, at)
                .await?;
        match &self.out {
            Some(path) => Ok(saved.write(path).map(|()| ExitCode::SUCCESS)?),
            None => output::raw(&(serde_json::to_string(&saved)? + "\n")),
        }
    }
}
