//! Readiness, status line and watchdog for systemd. Outside it, all of this does nothing.

use std::sync::Arc;
use std::time::Duration;

use fairsync_model::text::{count, short};
use sd_notify::NotifyState;

use crate::Context;

fn tell(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::debug!("cannot reach systemd: {error}");
    }
}

pub fn stopping() {
    tell(NotifyState::Stopping);
}

/// The daemon is ready once it listens: a forge that is down must not fail its start.
pub async fn report(context: Arc<Context>) {
    tell(NotifyState::Ready);
    let watchdog = sd_notify::watchdog_enabled();
    loop {
        let (is_alive, line) = {
            let board = context.board.borrow();
            let revision =
                board.status.in_force.as_ref().map_or("none", |revision| short(&revision.id));
            (
                board.is_alive(),
                format!("revision {revision}, {}", count(board.status.problems().len(), "problem")),
            )
        };
        tell(NotifyState::Status(&line));
        if is_alive && watchdog.is_some() {
            tell(NotifyState::Watchdog);
        }
        tokio::time::sleep(
            watchdog.map_or(Duration::MAX, |limit| limit / 3).min(Duration::from_secs(10)),
        )
        .await;
    }
}
