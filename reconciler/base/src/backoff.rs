//! Waits that grow with each failure, up to a cap.

use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    longest: Duration,
    failures: u32,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { first: first.min(longest), longest, failures: 0 }
    }

    /// The wait after one more failure. Up to a quarter is cut at random, so that sites which
    /// share a server do not all come back at once.
    pub fn next_wait(&mut self) -> Duration {
        let full = self.first.saturating_mul(1 << self.failures.min(20)).min(self.longest);
        self.failures = self.failures.saturating_add(1);
        full.mul_f64(1.0 - fastrand::f64() / 4.0)
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_up_to_the_cap_and_differ() {
        fastrand::seed(1);
        let mut backoff = Backoff::new(Duration::from_secs(4), Duration::from_secs(32));
        let waits: Vec<f64> = (0..100).map(|_| backoff.next_wait().as_secs_f64()).collect();
        assert!(waits[..4].is_sorted() && (3.0..=4.0).contains(&waits[0]));
        assert!(waits[3..].iter().all(|wait| (24.0..=32.0).contains(wait)) && waits[4] != waits[5]);
        backoff.reset();
        assert!(backoff.next_wait().as_secs() <= 4);
    }
}
