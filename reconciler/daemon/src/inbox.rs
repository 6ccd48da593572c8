//! From many senders to the ledger, several to a commit; or to the spool while it is away.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fairsync_engine::ledger::Ledger;
use fairsync_engine::spool::{Destination, Spool};
use fairsync_model::{Receipt, Submission};
use futures_util::FutureExt;
use tokio::sync::{Notify, mpsc, oneshot};

const MOST_AT_ONCE: usize = 64;
/// AUDITOR's clients give up after 30 s, and some then die.
const PATIENCE: Duration = Duration::from_secs(8);

/// A burst of writes is over after a pause this long. Its records are summed together.
const PAUSE: Duration = Duration::from_secs(1);
const LONGEST_BURST: Duration = Duration::from_secs(60);

type Queued = (Submission, oneshot::Sender<Result<Receipt, String>>);

pub struct Inbox(mpsc::Sender<Queued>);

impl Inbox {
    /// The inbox, and the task that works it.
    pub fn new(ledger: Ledger, spool: Spool) -> (Self, impl Future<Output = ()>) {
        let (sender, queue) = mpsc::channel(MOST_AT_ONCE);
        let task = async move {
            // On a task of its own, so that it can have a core of its own.
            let (stored, mut summing) = (Arc::new(Notify::new()), tokio::task::JoinSet::new());
            summing.spawn(keep_sums(ledger.clone(), stored.clone()));
            tokio::select! {
                () = work(ledger, spool, queue, &stored) => {}
                _ = summing.join_next() => {}
            }
        };
        (Self(sender), task)
    }

    /// Returns only when the submission is on disk, in the ledger or in the spool.
    pub async fn submit(&self, submission: Submission) -> Result<Receipt, String> {
        let (reply, answer) = oneshot::channel();
        self.0.send((submission, reply)).await.map_err(|_| "the daemon is stopping")?;
        answer.await.map_err(|_| "the daemon is stopping")?
    }
}

async fn keep_sums(ledger: Ledger, stored: Arc<Notify>) {
    loop {
        stored.notified().await;
        if let Err(error) = sum_new_records(&ledger, &stored).await {
            tracing::warn!("cannot keep sums of usage: {error}");
        }
    }
}

async fn sum_new_records(ledger: &Ledger, stored: &Notify) -> fairsync_engine::ledger::Result<()> {
    let began = Instant::now();
    while began.elapsed() < LONGEST_BURST {
        tokio::time::sleep(PAUSE).await;
        if stored.notified().now_or_never().is_none() {
            break;
        }
        ledger.keep_pace().await?;
    }
    ledger.catch_up().await
}

async fn work(
    ledger: Ledger,
    spool: Spool,
    mut queue: mpsc::Receiver<Queued>,
    stored_some: &Notify,
) {
    let destination = Destination::Local(ledger.clone());
    // While anything waits in the spool, all goes there, so that a stop never overtakes its start.
    let mut is_spooling = !spool.is_empty().unwrap_or(false);
    let (mut back, mut last_file) = (Box::pin(await_ledger(&ledger, Duration::ZERO)), None);
    loop {
        let mut batch = Vec::new();
        tokio::select! {
            biased;
            () = &mut back, if is_spooling => {
                let retry = drain_spool(&spool, &destination).await;
                is_spooling = retry.is_some();
                back = Box::pin(await_ledger(&ledger, retry.unwrap_or_default()));
                continue;
            }
            taken = queue.recv_many(&mut batch, MOST_AT_ONCE) => if taken == 0 { return },
        }
        let (submissions, replies): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let stored = if is_spooling { None } else { store(&ledger, &submissions).await };
        let receipts = match stored {
            Some(receipts) => receipts.into_iter().map(Ok).collect(),
            None => {
                is_spooling = true;
                let spooled =
                    tokio::task::block_in_place(|| spool.push(&submissions, &mut last_file));
                vec![
                    spooled.map(|()| Receipt { spooled: true, ..Receipt::default() });
                    submissions.len()
                ]
            }
        };
        // A sender that has left needs no answer.
        replies.into_iter().zip(receipts).for_each(|(reply, receipt)| drop(reply.send(receipt)));
        stored_some.notify_one();
        // The answers go out first, and the records are freed while the senders send more.
        tokio::task::yield_now().await;
    }
}

async fn store(ledger: &Ledger, submissions: &[Submission]) -> Option<Vec<Receipt>> {
    let outcome = tokio::time::timeout(PATIENCE, ledger.submit_unsummed(submissions)).await;
    let outcome = outcome.map_or(Err("it does not answer".to_owned()), |done| {
        done.map_err(|error| error.to_string())
    });
    outcome
        .inspect_err(|why| {
            tracing::warn!("records go to the spool until the ledger is back: {why}")
        })
        .ok()
}

async fn await_ledger(ledger: &Ledger, first_wait: Duration) {
    tokio::time::sleep(first_wait).await;
    let ledger = ledger.clone();
    // On a task of its own, so that it never holds the write lock while we are busy.
    let probing = tokio::spawn(async move {
        while !matches!(tokio::time::timeout(PATIENCE, ledger.check_storable()).await, Ok(Ok(()))) {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    });
    // If the probe broke, trying to send will tell.
    let _ = probing.await;
}

/// Gives when to go on, unless the spool is empty. New senders wait meanwhile, so it stops after a while.
async fn drain_spool(spool: &Spool, destination: &Destination) -> Option<Duration> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE / 2 {
        let sent = tokio::time::timeout(PATIENCE * 2, spool.send_some(destination)).await;
        match sent.unwrap_or_else(|_| Err("the ledger does not answer".to_owned())) {
            Ok(false) => {}
            Ok(true) => {
                tracing::info!("the spool is empty");
                return None;
            }
            Err(why) => {
                tracing::warn!("the spool must wait: {why}");
                return Some(Duration::from_secs(1));
            }
        }
    }
    Some(Duration::from_millis(10))
}
