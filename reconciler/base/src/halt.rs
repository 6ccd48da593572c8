//! Ending a row of writes after the one in flight.

use std::sync::{Arc, OnceLock};

use fairsync_model::Fault;

tokio::task_local! {
    static CURRENT: Halt;
}

/// An order that may be given to the work that runs under it.
#[derive(Clone, Default)]
pub struct Halt(Arc<OnceLock<String>>);

impl Halt {
    /// The one that this work runs under, or else a new one.
    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    /// Runs `work` to its end. If `order` ends first, no further write is begun, for the reason that it gives.
    pub async fn watch<T>(
        self,
        work: impl Future<Output = T>,
        order: impl Future<Output = String>,
    ) -> T {
        let ordering = async {
            let why = order.await;
            self.0.get_or_init(|| why);
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = ordering => never,
            done = CURRENT.scope(self.clone(), work) => done,
        }
    }

    /// To be asked before each write.
    pub fn check() -> Result<(), Fault> {
        let why = CURRENT.try_with(|halt| halt.0.get().cloned()).unwrap_or_default();
        why.map_or(Ok(()), |why| Err(Fault::passing(format!("not sent: {why}"))))
    }
}
