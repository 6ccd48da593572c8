use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use fairsync_collectors::live;
use fairsync_daemon::collect::Running;
use fairsync_daemon::throttling;
use fairsync_engine::config::HostConfig;
use fairsync_engine::spool::Destination;
use fairsync_ledger::Ledger;
use fairsync_model::text::count;
use fairsync_model::{Time, now};

use crate::host::ConfigArg;
use crate::output;
use crate::times::{check_order, past_time};

const EPILOG: &str = "slurm-epilog";
const THROTTLING: &str = "throttling";

/// Run the host config's collectors of one kind, without the daemon
///
/// Records go to the host config's ledger, and wait on disk while it is away. `slurm-epilog` is for
/// EpilogSlurmctld: it returns at once, and always with success. `throttling` gives finished records
/// their scaled scores, and lists those that it cannot scale.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fairsync collect slurm --config collector.yaml --from 2026-01-01 --to 2026-01-08"
)]
pub struct Args {
    #[arg(value_parser = PossibleValuesParser::new(live::kinds().chain([THROTTLING])))]
    kind: String,
    /// Read up to the present, send, and exit
    #[arg(long)]
    once: bool,
    /// Read again from this time, replace the stored records, and exit
    #[arg(long, value_name = "TIME", value_parser = past_time, conflicts_with = "once")]
    from: Option<Time>,
    /// With --from: up to this time [default: now]
    #[arg(long, value_name = "TIME", value_parser = past_time, requires = "from")]
    to: Option<Time>,
    #[command(flatten)]
    config: ConfigArg,
}

/// Whether the command line is the epilog's, for which a failure would drain nodes or hold jobs.
pub fn is_epilog() -> bool {
    let has = |wanted: &str| std::env::args_os().any(|word| word == wanted);
    has("collect") && has(EPILOG) && !has("--once") && !has("--help")
}

/// Leaves the work to a copy of ourselves that slurmctld does not wait for.
pub fn detach() {
    let mut copy = Command::new("/proc/self/exe");
    copy.args(std::env::args_os().skip(1)).arg("--once").process_group(0);
    if let Err(error) =
        copy.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    {
        output::warn(&format!("the job was not recorded: {error}"));
    }
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let config = self.config.require()?;
        check_order(("--from", self.from), ("--to", Some(self.to.unwrap_or_else(now))))?;
        if self.kind == THROTTLING {
            return self.scale(&config).await;
        }
        let destination = match destination(&config).await {
            // An epilog gets no second look at its job.
            Err(error) if self.kind == EPILOG => Destination::Unusable(error.to_string()),
            opened => opened?,
        };
        let chosen =
            config.collectors.iter().filter(|collector| collector.setup.source.kind() == self.kind);
        let running =
            chosen.map(|collector| Running::new(collector, &config.state_dir, &destination));
        let running = running.collect::<Result<Vec<_>, _>>().map_err(anyhow::Error::msg)?;
        ensure!(
            !running.is_empty(),
            "the host config has no collector of kind {0}; add `collectors: [{{kind: {0}, site_id: ID}}]`",
            self.kind
        );
        if self.kind == EPILOG {
            return record_ended_job(&running[0]).await;
        }
        if self.keeps_going() {
            return until_terminated(running.iter().map(|one| one.keep_polling(warn))).await;
        }
        self.read_once(&running).await
    }

    fn keeps_going(&self) -> bool {
        !self.once && self.from.is_none()
    }

    /// A collector that fails stops no other.
    async fn read_once(&self, running: &[Running<'_>]) -> Result<ExitCode> {
        let (mut news, mut problems) = (0, Vec::new());
        for one in running {
            let outcome = match self.from {
                Some(from) => one.read_again(from, self.to.unwrap_or_else(now).min(now())).await,
                None => one.catch_up().await,
            };
            match outcome {
                Ok(sent) => news += sent,
                Err(why) => problems.push(format!("{}: {why}", one.name())),
            }
        }
        ensure!(problems.is_empty(), "{}", problems.join("; "));
        output::text(&format!("{} sent\n", count(news, "record")))
    }

    async fn scale(&self, config: &HostConfig) -> Result<ExitCode> {
        ensure!(!config.throttling.is_empty(), "the host config has no `throttling` section");
        let ledger = Ledger::open_patiently(&config.ledger).await?;
        if self.keeps_going() {
            let all = config.throttling.iter();
            return until_terminated(all.map(|one| throttling::keep_scaling(&ledger, one, warn)))
                .await;
        }
        let again = self.from.map(|from| (from, self.to.unwrap_or_else(now)));
        let (mut text, mut problems) = (String::new(), Vec::new());
        for throttle in &config.throttling {
            let site_id = &throttle.site_id;
            let problem = match throttling::scale(&ledger, throttle, again).await {
                Ok(outcome) => {
                    text += &format!("{site_id}: {} scaled\n", count(outcome.scaled, "record"));
                    text.extend(outcome.listed().map(|line| format!("  {line}\n")));
                    outcome.problem()
                }
                Err(why) => Some(why),
            };
            problems.extend(problem.map(|problem| format!("{site_id}: {problem}")));
        }
        ledger.close().await;
        let code = output::text(&text)?;
        ensure!(problems.is_empty(), "{}", problems.join("; "));
        Ok(code)
    }
}

async fn record_ended_job(epilog: &Running<'_>) -> Result<ExitCode> {
    let variable = |name| {
        std::env::var(name)
            .with_context(|| format!("{name} is not set; this runs as EpilogSlurmctld"))
    };
    let cluster = variable("SLURM_CLUSTER_NAME")?;
    let job = variable("SLURM_JOB_ID")?.parse().context("SLURM_JOB_ID is not a job's number")?;
    epilog.record_ended(&cluster, job).await.map_err(anyhow::Error::msg)?;
    Ok(ExitCode::SUCCESS)
}

fn warn(error: Option<String>) {
    error.iter().for_each(|error| tracing::warn!("{error}"));
}

/// The tasks may be cut off anywhere, so there is nothing to finish.
async fn until_terminated(tasks: impl Iterator<Item = impl Future>) -> Result<ExitCode> {
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    tokio::select! {
        _ = futures_util::future::join_all(tasks) => {}
        _ = terminate.recv() => {}
    }
    Ok(ExitCode::SUCCESS)
}

async fn destination(config: &HostConfig) -> Result<Destination> {
    Ok(match &config.peers.all {
        Some(endpoint) => Destination::Remote(endpoint.clone()),
        None => Destination::Local(Ledger::open_patiently(&config.ledger).await?),
    })
}
