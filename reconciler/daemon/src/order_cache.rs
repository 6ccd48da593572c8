//! What the site's state tells those who pull their settings, ready to be looked up.
//!
//! It comes from the ledger, so a standby and a daemon that has just started serve the same.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fairsync_engine::ledger::Ledger;
use fairsync_model::{Assignment, SettingKey, State, Value};
use tokio::sync::Mutex;

const FRESH_FOR: Duration = Duration::from_secs(1);
/// Requests queue behind a read, so a longer one would use up the server's connections.
const LONGEST_READ: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Orders {
    /// The last applied value of every setting that is pulled.
    pub applied: BTreeMap<SettingKey, Value>,
    /// By node, then by cluster.
    pub nodes: HashMap<String, Vec<(String, Assignment)>>,
}

/// Reads the ledger when it is asked, and at most once in [`FRESH_FOR`].
#[derive(Default)]
pub struct OrderCache(Mutex<Cached>);

#[derive(Default)]
struct Cached {
    read_at: Option<Instant>,
    orders: Arc<Orders>,
    error: Option<String>,
}

impl OrderCache {
    /// Without the ledger there is no answer: old orders could undo what another instance gave.
    pub async fn get(&self, ledger: &Ledger, site: &str) -> Result<Arc<Orders>, String> {
        let mut cached = self.0.lock().await;
        if cached.read_at.is_none_or(|read_at| read_at.elapsed() >= FRESH_FOR) {
            cached.error = match tokio::time::timeout(LONGEST_READ, ledger.state(site)).await {
                Ok(state) => state.map(|state| cached.refresh(&state)).err().map(|e| e.to_string()),
                Err(_) => Some("the ledger does not answer".to_owned()),
            };
            cached.read_at = Some(Instant::now());
        }
        cached.error.clone().map_or_else(|| Ok(cached.orders.clone()), Err)
    }
}

impl Cached {
    fn refresh(&mut self, state: &State) {
        let pulled = state.owned.iter().filter(|(key, owned)| owned.kind.pulls(&key.setting));
        let applied = pulled.map(|(key, owned)| (key, &owned.applied));
        if applied.clone().eq(&self.orders.applied) {
            return;
        }
        let mut nodes = HashMap::<_, Vec<_>>::new();
        for ((cluster, node), assignment) in state.assignments() {
            nodes.entry(node).or_default().push((cluster, assignment));
        }
        let applied = applied.map(|(key, value)| (key.clone(), value.clone())).collect();
        self.orders = Arc::new(Orders { applied, nodes });
    }
}
