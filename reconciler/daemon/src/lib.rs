//! The daemon: follows the policy, reconciles on a schedule, and tells how it is doing.

mod alerts;
mod board;
mod follow;
mod http;
mod metrics;
mod notifier;
mod preview;
mod reconcile;
mod stored_status;
mod systemd;

use std::fs::{File, TryLockError};
use std::sync::Arc;
use std::time::Duration;

use fairsync_engine::config::HostConfig;
use fairsync_engine::doctor::Findings;
use fairsync_engine::ledger::{self, Access, Ledger};
use fairsync_engine::source::Watch;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

pub use stored_status::stored_status;

use board::Board;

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
    board: watch::Sender<Board>,
    /// Asks for a look at the policy source now.
    nudge: Notify,
    stopping: watch::Sender<bool>,
}

impl Context {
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
    let policy = config.policy.clone().ok_or_else(|| {
        Error::Other(
            "the host config has no `policy`; add `policy: {git: URL}` or `policy: {dir: PATH}`"
                .into(),
        )
    })?;
    let _sole_daemon = lock_state_dir(&config)?;
    let ledger = Ledger::open(&config.ledger, Access::Create).await?;
    ledger.check_writable().await?;
    let board = watch::Sender::new(Board::new(&config, &policy));
    let context = Arc::new(Context {
        config,
        ledger,
        board,
        nudge: Notify::new(),
        stopping: watch::Sender::new(false),
    });

    let mut services = JoinSet::new();
    if let Some(http) = &context.config.http {
        services.spawn(http::serve(context.clone(), http::bind(http).await?));
    }
    services.spawn(systemd::report(context.clone()));
    let mut leading = tokio::spawn(lead(context.clone(), policy));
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
    context.ledger.close().await;
    outcome.map_err(|error| crashed(Some(error)))?
}

fn crashed(error: Option<tokio::task::JoinError>) -> Error {
    Error::Other(format!(
        "a part of the daemon ended unexpectedly{}",
        error.map(|error| format!(": {error}")).unwrap_or_default()
    ))
}

/// Of the daemons that share a ledger, one reconciles. The others wait for their turn.
async fn lead(context: Arc<Context>, policy: Watch) -> Result<(), Error> {
    let _leadership = loop {
        match context.ledger.lock_leader(&context.config.site).await {
            Ok(Some(lock)) => break lock,
            Ok(None) if !context.board.borrow().standby => {
                tracing::warn!("another daemon reconciles this site; standing by");
                context.board.send_modify(|board| board.standby = true);
            }
            Ok(None) => {}
            Err(error) => return Err(error.into()),
        }
        tokio::select! {
            () = context.stopped() => return Ok(()),
            () = tokio::time::sleep(Duration::from_secs(1)) => {}
        }
    };
    context.board.send_modify(|board| board.standby = false);
    tracing::info!(site = context.config.site, policy = %policy.source, mode = ?context.config.mode, "reconciling");
    let reconciler = reconcile::resume(&context).await?;
    let (offer, offered) = watch::channel(None);
    let mut helpers = JoinSet::new();
    helpers.spawn(follow::run(context.clone(), policy, offer));
    helpers.spawn(stored_status::run(context.clone()));
    helpers.spawn(alerts::run(context.clone()));
    if let Some(publish) = context.config.publish.clone() {
        helpers.spawn(preview::run(context.clone(), publish));
    }
    tokio::select! {
        () = reconcile::run(&context, reconciler, offered) => {}
        Some(ended) = helpers.join_next() => return Err(crashed(ended.err())),
    }
    helpers.shutdown().await;
    Ok(stored_status::write(&context).await?)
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

/// Adds the daemon's own checks to those of the engine.
pub async fn examine(config: &HostConfig, send_test_alert: bool, findings: &mut Findings) {
    if let Some(http) = &config.http {
        let is_running = match Ledger::open(&config.ledger, Access::Existing).await {
            Ok(ledger) => ledger.has_leader(&config.site).await.unwrap_or(false),
            Err(_) => false,
        };
        let outcome = match http::bind(http).await {
            Ok(_) => Ok(format!("{} is free", http.listen)),
            Err(_) if is_running => {
                Ok(format!("{} is in use, and the daemon is running", http.listen))
            }
            Err(error) => Err(format!("{error}; free the port, or change `http.listen`")),
        };
        findings.add("http", outcome);
    }
    alerts::examine(config, send_test_alert, findings).await;
}
