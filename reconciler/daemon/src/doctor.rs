//! The checks of `fairsync doctor` that concern the daemon's own parts.

use fairsync_engine::config::{Auth, HostConfig};
use fairsync_engine::doctor::Findings;
use fairsync_engine::ledger::{Access, Ledger};
use fairsync_engine::source::last_good;
use fairsync_policy::did_you_mean;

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
        roles(config, &http.auth, findings).await;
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

/// Credentials that may do more than is usually needed, or that name groups which are not there.
async fn roles(config: &HostConfig, auth: &Auth, findings: &mut Findings) {
    let Auth::Accounts(callers) = auth else { return };
    let in_force = match Ledger::open(&config.ledger, Access::Existing).await {
        Ok(ledger) => last_good(&ledger, &config.site).await.ok().flatten(),
        Err(_) => None,
    };
    for (_, caller) in callers {
        let check = format!("role of {}", caller.name);
        if caller.may_read {
            let advice = "`read` lists every record with its user; a worker needs only `node`, another site `usage`, a group's leader `view`, Prometheus `metrics`, and a pipeline `preview`";
            findings.warn(&check, advice.to_owned());
        }
        let Some(in_force) = &in_force else { continue };
        let known = || in_force.policy.groups.iter().map(|group| group.name.as_str());
        let viewers = caller.parts.proxy.iter().flat_map(|proxy| proxy.viewers.values());
        for group in viewers.chain(&caller.parts.groups).flatten() {
            if known().all(|name| name != group) {
                let hint = did_you_mean(group, known());
                findings
                    .warn(&check, format!("the policy in force has no group `{group}`; {hint}"));
            }
        }
    }
}
