//! The daemon: follows the policy, reconciles on a schedule, and tells how it is doing.

pub mod agent;
mod alerts;
mod apel;
mod batching;
mod board;
pub mod collect;
mod context;
mod doctor;
mod error;
mod fetch;
mod follow;
mod http;
mod inbox;
mod job_source;
mod lead;
pub mod lock;
mod mail;
mod metrics;
mod notifier;
mod order_cache;
mod page;
mod preview;
mod readers;
mod reconcile;
mod report;
mod retention;
mod sample;
pub mod signals;
mod standings;
mod stored_status;
mod systemd;
pub mod throttling;

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use fairsync_engine::config::{Collector, HostConfig};
use fairsync_engine::ledger::{self, Ledger};
use fairsync_engine::spool::{Destination, Spool};
use fairsync_model::JobSource;
use tokio::task::JoinSet;

pub use doctor::examine;
pub use error::Error;
pub use http::{check_webhook, conditional_json, offered_token, parse_search};
pub use readers::Readers;
pub use retention::run_retention;
pub use stored_status::status_report;

use context::Context;
use error::crashed;
use inbox::Inbox;
use signals::{Signal, Signals};

/// Runs until SIGTERM or SIGINT. A cycle that is under way sends no further write, and reads back those that it sent.
pub async fn run(config: HostConfig) -> Result<(), Error> {
    let mut signals = Signals::listen().map_err(Error::io("cannot handle signals"))?;
    if config.policy.is_none() && config.http.is_none() && config.collectors.is_empty() {
        return Err(Error::Other(
            "there is nothing to do: the host config has no `policy`, `http` or `collectors`"
                .into(),
        ));
    }
    let _sole_daemon = lock_state_dir(&config)?;
    let ledger = Ledger::open_patiently(&config.ledger).await?;
    if !ledger.is_writable() {
        return Err(ledger::Error::ReadOnly(ledger.name()).into());
    }
    let spool = Spool::open(&config.state_dir, "http").map_err(Error::Other)?;
    let (inbox, inbox_task) = Inbox::new(ledger.clone(), spool);
    let context = Arc::new(Context::new(config, ledger, inbox));
    let mut services = JoinSet::new();
    services.spawn(inbox_task);
    start_services(&context, &mut services)?;
    let mut leading = tokio::spawn(lead::run(context.clone()));
    let outcome = loop {
        tokio::select! {
            signal = signals.receive() => match signal {
                Signal::Hangup => context.nudge.notify_one(),
                Signal::Stop => {
                    tracing::info!("stopping");
                    systemd::stopping();
                    context.stopping.send_replace(true);
                }
            },
            ended = &mut leading => break ended,
            // Half a daemon is worse than none: the service manager will start a whole one.
            Some(ended) = services.join_next() => return Err(crashed(ended.err())),
        }
    };
    services.shutdown().await;
    // A list that is still being read must not hold up the stop.
    let _ = tokio::time::timeout(Duration::from_secs(5), context.ledger.close()).await;
    outcome.map_err(|error| crashed(Some(error)))?
}

/// Those that every instance runs, leader or not.
fn start_services(context: &Arc<Context>, services: &mut JoinSet<()>) -> Result<(), Error> {
    if let Some(http) = &context.config.http {
        services.spawn(http::serve(context.clone(), http::bind(http)?));
    }
    for collector in &context.config.collectors {
        if !matches!(collector.setup.source, JobSource::SlurmEpilog { .. }) {
            services.spawn(run_collector(context.clone(), collector.clone()));
        }
    }
    services.spawn(standings::run(context.clone()));
    services.spawn(systemd::report(context.clone()));
    Ok(())
}

/// Every instance collects, leader or not: a record that comes twice is stored once.
async fn run_collector(context: Arc<Context>, collector: Collector) {
    let destination = match &context.config.peers.all {
        Some(server) => Destination::Remote(server.clone()),
        None => Destination::Local(context.ledger.clone()),
    };
    let report = |error| context.note_task(&format!("collector {}", collector.setup.name), error);
    match collect::Running::new(&collector, &context.config.state_dir, &destination) {
        Ok(running) => running.keep_polling(report).await,
        Err(error) => tracing::error!("{error}"),
    }
}

fn lock_state_dir(config: &HostConfig) -> Result<File, Error> {
    let directory = &config.state_dir;
    let unusable = || Error::io(format!("cannot use the state directory {}", directory.display()));
    std::fs::create_dir_all(directory).map_err(unusable())?;
    lock::try_lock(&directory.join("daemon.lock")).map_err(unusable())?.ok_or_else(|| {
        let directory = directory.display();
        Error::Other(format!("another fairsync daemon is running on {directory}; stop it first"))
    })
}
