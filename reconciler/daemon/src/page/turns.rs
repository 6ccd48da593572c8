//! Pages are made one at a time, off the threads that reconcile, so they cannot starve a cycle.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::response::Failure;
use crate::Context;

const PATIENCE: Duration = Duration::from_secs(20);

static TURN: Semaphore = Semaphore::const_new(1);
/// Further readers are turned away at once, so they do not hold the server's connections.
static WAITING: Semaphore = Semaphore::const_new(16);

pub async fn in_turn(
    context: &Arc<Context>,
    make: impl AsyncFnOnce(&Context) -> Result<String, Failure> + Send + 'static,
) -> Result<String, Failure> {
    let _place = WAITING.try_acquire().map_err(|_| Failure::Busy)?;
    let context = context.clone();
    let making = async {
        let turn = TURN.acquire().await.ok()?;
        // The work keeps its turn to the end, even if its reader has left.
        let work = move || {
            let _turn = turn;
            Handle::current().block_on(async {
                tokio::select! {
                    page = make(&context) => page,
                    () = context.stopped() => Err(Failure::Busy),
                }
            })
        };
        tokio::task::spawn_blocking(work).await.ok()
    };
    tokio::time::timeout(PATIENCE, making).await.ok().flatten().unwrap_or(Err(Failure::Busy))
}
