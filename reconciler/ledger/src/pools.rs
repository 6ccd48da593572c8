//! The last report of each COBalD pool.

use fairsync_model::{PoolReport, SettingKey};

use crate::{Ledger, Result};

/// One document a pool, so that reports to different instances cannot overwrite each other.
fn document(key: &SettingKey) -> Result<String> {
    Ok(format!("pool {}", serde_json::to_string(&[&key.cluster, &key.object])?))
}

impl Ledger {
    pub async fn pool_report(&self, site: &str, key: &SettingKey) -> Result<Option<PoolReport>> {
        self.document(site, &document(key)?).await
    }

    pub async fn put_pool_report(
        &self,
        site: &str,
        key: &SettingKey,
        report: &PoolReport,
    ) -> Result<()> {
        self.put_document(site, &document(key)?, report).await
    }
}
