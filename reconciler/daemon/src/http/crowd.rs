//! Taking a large pool's connections in batches. One at a time, each would wake the daemon three
//! times and find the processor's caches cold.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// About 2,000 agents that poll once a minute.
const CROWDED_POLLS_A_SECOND: f64 = 32.0;
const GATHER_FOR: Duration = Duration::from_millis(100);

/// The agents' polls since they were last counted.
#[derive(Default)]
pub struct Polls(AtomicU32);

impl Polls {
    pub fn note(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

pub struct Crowd {
    counted: Instant,
    is_there: bool,
}

impl Crowd {
    pub fn new() -> Self {
        Self { counted: Instant::now(), is_there: false }
    }

    /// Lets connections pile up for a moment, if many agents are polling.
    pub async fn gather(&mut self, polls: &Polls) {
        let seconds = self.counted.elapsed().as_secs_f64();
        if seconds >= 1.0 {
            let rate = f64::from(polls.0.swap(0, Ordering::Relaxed)) / seconds;
            *self = Self { counted: Instant::now(), is_there: rate >= CROWDED_POLLS_A_SECOND };
        }
        if self.is_there {
            tokio::time::sleep(GATHER_FOR).await;
        }
    }
}
