//! Keeping the status in the ledger, where `fairsync status` finds it even when the daemon is gone.

use std::sync::Arc;
use std::time::Duration;

use fairsync_engine::ledger::{Ledger, Result};
use fairsync_model::Status;

use crate::Context;

const DOCUMENT: &str = "status";

pub async fn stored_status(ledger: &Ledger, site: &str) -> Result<Option<Status>> {
    ledger.document(site, DOCUMENT).await
}

pub async fn write(context: &Context) -> Result<()> {
    let status = context.board.borrow().status.clone();
    context.ledger.put_document(&status.site, DOCUMENT, &status).await
}

pub async fn run(context: Arc<Context>) {
    let mut board = context.board.subscribe();
    loop {
        board.mark_unchanged();
        if let Err(error) = write(&context).await {
            tracing::warn!("cannot store the status: {error}");
            tokio::time::sleep(Duration::from_secs(30)).await;
        } else if board.changed().await.is_err() {
            return;
        }
    }
}
