//! The real daemon on a made-up site.

mod example;
mod home;
mod jobs;
mod past;
mod target;
mod world;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use fairsync_daemon::signals::Signals;
use fairsync_engine::config::HostConfig;
use fairsync_ledger::{Access, Ledger};
use fairsync_model::{Time, now};
use rustix::process::{Signal, getpid, kill_process};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::output;
use example::{CAMPUS, PAST};
use home::Home;
use world::World;

/// How often the made-up collectors report.
const POLL: Duration = Duration::from_secs(10);

/// Run the daemon on a synthetic site, and print the address of its status page
///
/// The site is the campus example, with two months of history. The simulator takes the place of its
/// two Slurm clusters, so no scheduler is needed or touched. Ctrl-C ends it.
#[derive(clap::Args)]
pub struct Args {
    /// A loopback address to serve on; port 0 takes a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0", value_parser = loopback)]
    listen: SocketAddr,
    /// Keep the policy and the ledger here, and go on from them next time [default: a temporary
    /// directory]
    #[arg(long)]
    dir: Option<PathBuf>,
}

fn loopback(text: &str) -> Result<SocketAddr, String> {
    let address: SocketAddr =
        text.parse().map_err(|_| "write an address and a port, such as 127.0.0.1:8000")?;
    let refusal = "the demo asks for no credentials, so it listens only on 127.0.0.1 or [::1]";
    address.ip().is_loopback().then_some(address).ok_or_else(|| refusal.to_owned())
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let mut signals = Signals::listen().context("cannot handle signals")?;
        // Held until the daemon binds it, so that a port in use is found before any work is done.
        let port = TcpListener::bind(self.listen).map_err(|cause| {
            anyhow!("cannot listen on {}: {cause}; choose another --listen", self.listen)
        })?;
        let address = port.local_addr()?;
        let home = Home::open(self.dir)?;
        let present = now();
        let config = home.configure(address, present)?;
        let (ledger, mut world) = tokio::select! {
            prepared = prepare(&home, &config, present) => prepared?,
            _ = signals.receive() => return Ok(ExitCode::SUCCESS),
        };
        let config = HostConfig { clusters: world.clusters(), ..config };
        drop(port);
        let attend = async {
            is_ready(address).await;
            output::text(&welcome(&home, address))?;
            loop {
                tokio::time::sleep(POLL).await;
                if let Err(error) = world.run_until(&ledger, now()).await {
                    tracing::warn!("cannot store synthetic records: {error}");
                }
            }
        };
        // The daemon alone would outlive its terminal, and miss a signal from before its start.
        let relay = async {
            signals.receive().await;
            kill_process(getpid(), Signal::TERM)?;
            std::future::pending().await
        };
        let outcome: Result<()> = tokio::select! {
            biased;
            ended = fairsync_daemon::run(config) => ended.map_err(Into::into),
            failed = attend => failed,
            failed = relay => failed,
        };
        ledger.close().await;
        outcome.map(|()| ExitCode::SUCCESS)
    }
}

/// Brings the ledger and the clusters up to the present.
async fn prepare(home: &Home, config: &HostConfig, present: Time) -> Result<(Ledger, World)> {
    if !home.ledger().exists() && home.example.site == CAMPUS.site {
        tracing::info!("making {PAST} of synthetic history");
        // A scratch ledger does not wait for the disk, and leaves nothing if this is cut off.
        let scratch = Ledger::scratch().await?;
        past::replay(&scratch, config, present).await?;
        scratch.close().await;
        home.adopt_ledger(&scratch.name())?;
    }
    let ledger = Ledger::open(&config.ledger, Access::Create).await?;
    let mut world = World::restore(home.example, &ledger, now()).await?;
    world.run_until(&ledger, now()).await?;
    Ok((ledger, world))
}

/// Returns once the daemon has a plan to show.
async fn is_ready(address: SocketAddr) {
    let ask = || async {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n").await?;
        let mut head = [0; 12];
        stream.read_exact(&mut head).await.map(|_| head.ends_with(b" 200"))
    };
    while !matches!(tokio::time::timeout(POLL, ask()).await, Ok(Ok(true))) {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

fn welcome(home: &Home, address: SocketAddr) -> String {
    let (policy, config) = (home.policy(), home.host_config());
    let fate = if home.is_temporary() { "and removes its files" } else { "and its files stay" };
    let (site, suggestion) = (home.example.site, home.example.suggestion);
    let group = home.example.streams[0].group;
    format!(
        "\nStatus page: http://{address}/\n\n\
         This is the {site} example. All data is synthetic, and no scheduler is touched.\n\
         Edit the policy, and the daemon follows it at once. {suggestion}, in\n  {}\n\
         Look behind the page with `status`, `history`, `report` or `explain {group}`, as in\n  \
         fairsync status --config {}\n\
         Ctrl-C ends the demo, {fate}.\n\n",
        policy.display(),
        config.display()
    )
}
