//! The daemon: follows the policy, reconciles on a schedule, and tells how it is doing.

pub mod agent;
mod alerts;
mod apel;
mod board;
pub mod collect;
mod doctor;
mod follow;
mod http;
mod inbox;
mod lead;
mod mail;
mod metrics;
mod notifier;
mod page;
mod preview;
mod reconcile;
mod report;
mod retention;
mod standings;
mod stored_status;
mod systemd;
pub mod throttling;

use std::fs::{File, TryLockError};
use std::sync::Arc;
use std::time::Duration;

use fairsync_engine::config::{Collector, HostConfig};
use fairsync_engine::ledger::{self, Ledger};
use fairsync_engine::spool::{Destination, Spool};
use fairsync_model::JobSource;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

pub use doctor::examine;
pub use http::parse_search;
pub use stored_status::status_report;

use board::Board;
use inbox::Inbox;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Ledger(#[from] ledger::Error),
    #[error("{what}: {cause}")]
    Io { what: String, cause: std::io::Error },
    #[error("{0}")]
    Other(String),
}

impl Error {
    fn io(what: impl Into<String>) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::Io { what: what.into(), cause }
    }
}

/// What all parts of the daemon share.
struct Context {
    config: HostConfig,
    ledger: Ledger,
    inbox: Inbox,
    board: watch::Sender<Board>,
    orders: http::OrderCache,
    polls: http::Polls,
    public_page: page::PublicCache,
    /// Asks for a look at the policy source now.
    nudge: Notify,
    stopping: watch::Sender<bool>,
}

impl Context {
    /// Notes how a recurring task went the last time.
    fn note_task(&self, task: &str, error: Option<String>) {
        self.board.send_if_modified(|board| {
            // Only the leader's problems are reported, so the log must tell of the others'.
            if let Some(error) = error.as_ref().filter(|_| board.standby) {
                tracing::warn!("{task}: {error}");
            }
            let errors = &mut board.status.task_errors;
            let before = errors.remove(task);
            errors.extend(error.clone().map(|error| (task.to_owned(), error)));
            before != error
        });
    }

    async fn stopped(&self) {
        // The sender lives as long as `self`, so this cannot fail.
        let _ = self.stopping.subscribe().wait_for(|&stopping| stopping).await;
    }
}

/// Runs until SIGTERM or SIGINT. A cycle that is under way is finished first.
pub async fn run(config: HostConfig) -> Result<(), Error> {
    let listen = |kind| signal(kind).map_err(Error::io("cannot handle signals"));
    let (mut terminate, mut interrupt, mut hangup) = (
        listen(SignalKind::terminate())?,
        listen(SignalKind::interrupt())?,
        listen(SignalKind::hangup())?,
    );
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
    let (inbox, inbox_task) =
        Inbox::new(ledger.clone(), Spool::open(&config.state_dir, "http").map_err(Error::Other)?);
    let board = watch::Sender::new(Board::new(&config));
    let context = Arc::new(Context {
        config,
        ledger,
        inbox,
        board,
        orders: http::OrderCache::default(),
        polls: http::Polls::default(),
        public_page: page::PublicCache::default(),
        nudge: Notify::new(),
        stopping: watch::Sender::new(false),
    });

    let mut services = JoinSet::new();
    services.spawn(inbox_task);
    if let Some(http) = &context.config.http {
        services.spawn(http::serve(context.clone(), http::bind(http)?));
    }
    let polling = context
        .config
        .collectors
        .iter()
        .filter(|one| !matches!(one.setup.source, JobSource::SlurmEpilog { .. }));
    polling.for_each(|collector| {
        drop(services.spawn(run_collector(context.clone(), collector.clone())))
    });
    services.spawn(standings::run(context.clone()));
    services.spawn(systemd::report(context.clone()));
    let mut leading = tokio::spawn(lead::run(context.clone()));
    let outcome = loop {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {
                context.nudge.notify_one();
                continue;
            }
            ended = &mut leading => break ended,
            // Half a daemon is worse than none: the service manager will start a whole one.
            Some(ended) = services.join_next() => return Err(crashed(ended.err())),
        }
        tracing::info!("stopping");
        systemd::stopping();
        context.stopping.send_replace(true);
    };
    services.shutdown().await;
    // A list that is still being read must not hold up the stop.
    let _ = tokio::time::timeout(Duration::from_secs(5), context.ledger.close()).await;
    outcome.map_err(|error| crashed(Some(error)))?
}

fn crashed(error: Option<tokio::task::JoinError>) -> Error {
    Error::Other(format!(
        "a part of the daemon ended unexpectedly{}",
        error.map(|error| format!(": {error}")).unwrap_or_default()
    ))
}

/// Every instance collects, leader or not: a record that comes twice is stored once.
async fn run_collector(context: Arc<Context>, collector: Collector) {
    let destination = context
        .config
        .peers
        .all
        .clone()
        .map_or_else(|| Destination::Local(context.ledger.clone()), Destination::Remote);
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
    let lock = File::options()
        .append(true)
        .create(true)
        .open(directory.join("daemon.lock"))
        .map_err(unusable())?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::Error(cause)) => Err(unusable()(cause)),
        Err(TryLockError::WouldBlock) => Err(Error::Other(format!(
            "another fairsync daemon is running on {}; stop it first",
            directory.display()
        ))),
    }
}
