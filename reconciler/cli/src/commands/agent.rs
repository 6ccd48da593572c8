use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use fairsync_daemon::agent::{Agent, Attributes, Settings, attribute_name};
use fairsync_engine::config::Secret;
use fairsync_engine::remote::Endpoint;
use fairsync_engine::web;
use fairsync_model::{Span, hostlist};

use crate::output;

const TIME_LIMIT: Duration = Duration::from_secs(20);

/// On an HTCondor worker: pull the node's owning and shared groups, and set them in its startd
///
/// It keeps its last assignment while the daemon is away, and never ends a job. SIGHUP makes it
/// poll now.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fairsync agent --url https://fairsync.example.org:8000 --token-file /etc/fairsync/agent.token"
)]
pub struct Args {
    /// The daemon. Plain http is for loopback only
    #[arg(long, env = "FAIRSYNC_URL", hide_env_values = true)]
    url: String,
    /// The authorities to trust [default: FAIRSYNC_CA_FILE, else the system's]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A bearer token with the role node [default: the token in FAIRSYNC_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A client certificate
    #[arg(long, value_name = "FILE", requires = "key_file")]
    cert_file: Option<PathBuf>,
    /// The client certificate's key
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,
    /// This node's Machine name in the pool [default: HTCondor's FULL_HOSTNAME]
    #[arg(long, value_name = "NAME", value_parser = node_name)]
    node: Option<String>,
    /// The policy's cluster, if several have a node of this name
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// The startd's attribute for the owners
    #[arg(long, value_name = "NAME", default_value = "FAIRSYNC_OWNING_GROUPS", value_parser = attribute_name)]
    owning_attribute: String,
    /// The startd's attribute for the guests
    #[arg(long, value_name = "NAME", default_value = "FAIRSYNC_SHARED_GROUPS", value_parser = attribute_name)]
    shared_attribute: String,
    /// The file of HTCondor's config that the agent owns
    #[arg(
        long,
        value_name = "FILE",
        default_value = "/etc/condor/config.d/95-fairsync-agent.conf"
    )]
    drop_in: PathBuf,
    /// Where the last assignment is kept
    #[arg(long, value_name = "DIR", default_value = "/var/lib/fairsync-agent")]
    state_dir: PathBuf,
    /// The mean time between polls
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    interval: Span,
    /// Poll once, and fail unless the startd then has the daemon's assignment
    #[arg(long)]
    once: bool,
}

fn node_name(text: &str) -> Result<String, String> {
    let name = text.to_ascii_lowercase();
    hostlist::check_name(&name).map(|()| name)
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        ensure!(
            web::is_protected(&self.url),
            "--url must be like https://HOST:PORT, without a user or query; http:// is for loopback only"
        );
        ensure!(
            !self.owning_attribute.eq_ignore_ascii_case(&self.shared_attribute),
            "--owning-attribute and --shared-attribute must differ"
        );
        let inherited = Endpoint::from_url(&self.url);
        let daemon = Endpoint {
            token: self.token_file.map(Secret::File).or(inherited.token),
            ca_file: self.ca_file.or(inherited.ca_file),
            identity: self.cert_file.zip(self.key_file),
            time_limit: Some(TIME_LIMIT),
            url: self.url,
        };
        let settings = Settings {
            daemon,
            node: self.node,
            cluster: self.cluster,
            attributes: Attributes { owning: self.owning_attribute, shared: self.shared_attribute },
            drop_in: std::path::absolute(self.drop_in)?,
            state_dir: self.state_dir,
        };
        let mut agent = Agent::new(settings).map_err(anyhow::Error::msg)?;
        if self.once {
            return output::text(&(agent.round().await.map_err(anyhow::Error::msg)? + "\n"));
        }
        agent.run(self.interval.duration()).await?;
        Ok(ExitCode::SUCCESS)
    }
}
