//! Taking a large pool's connections in batches. One at a time, each would wake the daemon three
//! times and find the processor's caches cold, which more than doubles its load with 10,000 agents.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// About 2,000 agents that poll once a minute.
const BUSY_POLLS_A_SECOND: f64 = 32.0;
const PAUSE: Duration = Duration::from_millis(100);

/// The agents' polls since they were last counted.
#[derive(Default)]
pub struct PollCount(AtomicU32);

impl PollCount {
    pub fn note(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

/// Whether the server takes connections in batches just now.
pub struct Batching {
    counted: Instant,
    is_busy: bool,
}

impl Batching {
    pub fn new() -> Self {
        Self { counted: Instant::now(), is_busy: false }
    }

    /// Lets connections pile up for a moment, if many agents are polling.
    pub async fn pause_if_busy(&mut self, polls: &PollCount) {
        let seconds = self.counted.elapsed().as_secs_f64();
        if seconds >= 1.0 {
            let rate = f64::from(polls.0.swap(0, Ordering::Relaxed)) / seconds;
            *self = Self { counted: Instant::now(), is_busy: rate >= BUSY_POLLS_A_SECOND };
        }
        if self.is_busy {
            tokio::time::sleep(PAUSE).await;
        }
    }
}
