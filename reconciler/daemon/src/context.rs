//! What all parts of the daemon share.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::State;
use fairsync_engine::config::HostConfig;
use fairsync_engine::ledger::Ledger;
use tokio::sync::{Mutex, Notify, watch};

use crate::batching::PollCount;
use crate::board::Board;
use crate::inbox::Inbox;
use crate::order_cache::OrderCache;
use crate::readers::Readers;

/// How a route gets the context.
pub type Shared = State<Arc<Context>>;

pub struct Context {
    pub config: HostConfig,
    pub ledger: Ledger,
    pub inbox: Inbox,
    pub board: watch::Sender<Board>,
    pub orders: OrderCache,
    pub polls: PollCount,
    pub readers: Readers,
    /// The public page and when it is due again. A failure is kept too, so that anyone's requests
    /// cost one reading a minute at most.
    pub public_page: Mutex<Option<(Instant, Option<String>)>>,
    /// Asks for a look at the policy source now.
    pub nudge: Notify,
    pub stopping: watch::Sender<bool>,
}

impl Context {
    pub fn new(config: HostConfig, ledger: Ledger, inbox: Inbox) -> Self {
        Self {
            board: watch::Sender::new(Board::new(&config)),
            config,
            ledger,
            inbox,
            orders: OrderCache::default(),
            polls: PollCount::default(),
            readers: Readers::default(),
            public_page: Mutex::default(),
            nudge: Notify::new(),
            stopping: watch::Sender::new(false),
        }
    }

    /// Notes how a recurring task went the last time.
    pub fn note_task(&self, task: &str, error: Option<String>) {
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

    pub async fn stopped(&self) {
        // The sender lives as long as `self`, so this cannot fail.
        let _ = self.stopping.subscribe().wait_for(|&stopping| stopping).await;
    }
}
