//! What the engine asks of every system.

use std::collections::BTreeSet;

use async_trait::async_trait;
use fairsync_model::accounts::PlannedObject;
use fairsync_model::{ClusterSnapshot, Fault, FaultKind, Value};

/// What to observe.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub settings: BTreeSet<String>,
    /// The number of cores is needed too.
    pub pool: bool,
    /// So are the queue, and the scheduler's own count of usage. Failing to read them fails nothing.
    pub demand: bool,
    /// So are the accounts, with what the host knows of these names.
    pub accounts: Option<Names>,
    /// The only objects that are needed, for a system that takes a call for each.
    pub objects: Option<BTreeSet<String>>,
}

/// What to look up on the host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Names {
    pub users: BTreeSet<String>,
    pub unix_groups: BTreeSet<String>,
}

/// One value to set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub setting: String,
    pub object: String,
    pub value: Value,
}

/// One cluster, as the engine calls it.
#[async_trait]
pub trait Target: Send + Sync {
    /// Reads the settings of all objects. Failures are part of the snapshot.
    async fn observe(&self, scope: &Scope) -> ClusterSnapshot;

    /// Sends each write, and says which were refused. Success proves nothing: only a read-back does.
    /// `before` is the observation that the writes were planned on.
    async fn write(&self, before: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), String>>;

    /// [`Target::write`], with the kind of each failure. Unless a target says more, it is a refusal.
    async fn try_write(
        &self,
        before: &ClusterSnapshot,
        writes: &[Write],
    ) -> Vec<Result<(), Fault>> {
        let outcomes = self.write(before, writes).await;
        outcomes.into_iter().map(|outcome| outcome.map_err(Fault::refused)).collect()
    }

    /// Like [`Target::try_write`], for objects. They come in an order that is safe to stop in.
    async fn change(
        &self,
        _: &ClusterSnapshot,
        changes: &[&PlannedObject],
    ) -> Vec<Result<(), Fault>> {
        no_objects(changes)
    }

    /// Whether this user could write `setting`, as far as can be told without changing anything.
    async fn check_rights(&self, before: &ClusterSnapshot, setting: &str) -> Result<(), String>;
}

/// A built-in [`Target`], which gives the kind of every failure.
#[async_trait]
pub(crate) trait Driver: Send + Sync {
    /// See [`Target::observe`]. A failure of one setting alone goes into its reading.
    async fn snapshot(&self, scope: &Scope) -> Result<ClusterSnapshot, Fault>;

    /// See [`Target::write`].
    async fn send(&self, before: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), Fault>>;

    /// See [`Target::change`].
    async fn alter(
        &self,
        _: &ClusterSnapshot,
        changes: &[&PlannedObject],
    ) -> Vec<Result<(), Fault>> {
        no_objects(changes)
    }

    /// See [`Target::check_rights`].
    async fn may_write(&self, before: &ClusterSnapshot, setting: &str) -> Result<(), Fault>;
}

#[async_trait]
impl<D: Driver> Target for D {
    async fn observe(&self, scope: &Scope) -> ClusterSnapshot {
        self.snapshot(scope).await.unwrap_or_else(ClusterSnapshot::from)
    }

    async fn write(&self, before: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), String>> {
        let outcomes = self.send(before, writes).await;
        outcomes.into_iter().map(|outcome| outcome.map_err(String::from)).collect()
    }

    async fn try_write(
        &self,
        before: &ClusterSnapshot,
        writes: &[Write],
    ) -> Vec<Result<(), Fault>> {
        self.send(before, writes).await
    }

    async fn change(
        &self,
        before: &ClusterSnapshot,
        changes: &[&PlannedObject],
    ) -> Vec<Result<(), Fault>> {
        self.alter(before, changes).await
    }

    async fn check_rights(&self, before: &ClusterSnapshot, setting: &str) -> Result<(), String> {
        Ok(self.may_write(before, setting).await?)
    }
}

/// Makes one call after another. Once three in a row have failed in a way that may pass, the system
/// is taken to be down, and the rest are not tried.
pub(crate) async fn until_down(
    calls: Vec<impl Future<Output = Result<(), Fault>>>,
) -> Vec<Result<(), Fault>> {
    let mut outcomes: Vec<Result<(), Fault>> = Vec::new();
    let mut down = None;
    for call in calls {
        if let Some(fault) = &down {
            outcomes.push(Err(Fault::passing(format!("not tried, since {fault}"))));
            continue;
        }
        if let Err(halted) = fairsync_base::Halt::check() {
            outcomes.push(Err(halted));
            continue;
        }
        outcomes.push(call.await);
        if let [.., Err(first), Err(second), Err(third)] = &outcomes[..]
            && [first, second, third].iter().all(|fault| fault.kind == FaultKind::Passing)
        {
            down = Some(third.clone());
        }
    }
    outcomes
}

fn no_objects(changes: &[&PlannedObject]) -> Vec<Result<(), Fault>> {
    vec![Err(Fault::misconfigured("this cluster has no accounts to manage")); changes.len()]
}
