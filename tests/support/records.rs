//! A daemon that only keeps records, and what is sent to it.

use fairsync_ledger::{Access, Ledger};
use serde_json::{Value, json};

use super::{Site, web};

pub const JSON: &str = "Content-Type: application/json";

/// Eight cores of `group` on `site_id`, for the day before last at [`super::AT`].
pub fn record(id: &str, site_id: &str, group: &str) -> Value {
    json!({
        "record_id": id,
        "meta": {"site_id": [site_id], "group_id": [group]},
        "components": [{"name": "Cores", "amount": 8, "scores": []}],
        "start_time": "2026-01-13T00:00:00Z",
        "stop_time": "2026-01-14T00:00:00Z",
    })
}

/// Objects on lines, or back to back.
#[track_caller]
pub fn objects(text: &str) -> Vec<Value> {
    serde_json::Deserializer::from_str(text).into_iter().map(Result::unwrap).collect()
}

impl Site {
    /// A host config with no policy, on a port that outlasts restarts. Gives the address too.
    pub fn ledger_server(http: &str) -> (Self, String) {
        let (site, address) = (Self::new(), format!("127.0.0.1:{}", web::free_port()));
        site.write(
            "host.yaml",
            format!(
                "site: lab\nledger: ledger.db\nstate_dir: state\nhttp: {{listen: '{address}', {http}}}\n"
            ),
        );
        (site, address)
    }

    /// A host config with one collector, which has these keys.
    pub fn collector(ledger: &str, keys: &str) -> Self {
        let site = Self::new();
        site.write(
            "host.yaml",
            format!("site: lab\nledger: {ledger}\nstate_dir: state\ncollectors: [{{{keys}}}]\n"),
        );
        site
    }

    /// With an `sacctmgr` that knows of no PrivateData, for tests that do not run as root.
    pub fn stand_in_for_sacct(&self, body: &str) {
        self.script("sacct", body);
        self.script("sacctmgr", "true");
    }

    /// Works on `ledger.db` directly, and makes it if it is not there.
    pub fn in_ledger(&self, work: impl AsyncFnOnce(&Ledger)) {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let file = self.path("ledger.db").display().to_string();
            let ledger = Ledger::open(&file, Access::Create).await.unwrap();
            work(&ledger).await;
            ledger.close().await;
        });
    }

    #[track_caller]
    pub fn exported(&self) -> Vec<Value> {
        objects(&self.run("export --ledger ledger.db").exits(0).stdout)
    }
}
