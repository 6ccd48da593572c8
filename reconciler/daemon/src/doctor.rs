//! The checks of `fairsync doctor` that concern the daemon's own parts.

use fairsync_engine::config::HostConfig;
use fairsync_engine::doctor::Findings;
use fairsync_engine::ledger::{Access, Ledger};

use crate::{Error, alerts, http, report, sample, stored_status};

pub async fn examine(config: &HostConfig, send_test_alert: bool, findings: &mut Findings) {
    if let Some(http) = &config.http {
        let is_running = match Ledger::open(&config.ledger, Access::Existing).await {
            Ok(ledger) => {
                ledger.has_leader(&stored_status::leader_name(config)).await.unwrap_or(false)
            }
            Err(_) => false,
        };
        let outcome = match http::bind(http) {
            Ok(_) => Ok(format!("{} is free", http.listen)),
            Err(Error::Io { .. }) if is_running => {
                Ok(format!("{} is in use, and the daemon is running", http.listen))
            }
            Err(Error::Other(why)) => Err(why),
            Err(error) => Err(format!("{error}; free the port, or change `http.listen`")),
        };
        findings.add("http", outcome);
    }
    sample::examine(config, findings).await;
    if let Some(queue) = config.apel.as_ref().map(|apel| &apel.queue) {
        let outcome = queue.check().and_then(|()| queue.check_drains());
        let outcome = outcome.map(|()| format!("{} can be written", queue.path.display()));
        findings.add("APEL queue", outcome.map_err(|error| error.to_string()));
    }
    if let Some(weekly) = &config.report {
        report::examine(weekly, findings);
    }
    alerts::examine(config, send_test_alert, findings).await;
}
