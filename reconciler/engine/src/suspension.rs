//! Suspending a site or a rule, and resuming it.

use std::collections::BTreeSet;

use fairsync_ledger::Ledger;
use fairsync_model::{Resumed, Suspension, Time};
use fairsync_policy::did_you_mean;

use crate::cycle::LOCK_PATIENCE;
use crate::{Error, Result};

const RESUMPTIONS_KEPT: usize = 100;

/// Earlier orders stay in force, so a short one cannot end a longer. Once this returns, no write that
/// the order covers is under way.
pub async fn suspend(ledger: &Ledger, site: &str, order: Suspension) -> Result<()> {
    if let Some(rule) = &order.rule {
        let planned =
            ledger.plan_at(site, None).await?.into_iter().flat_map(|recorded| recorded.plan.rules);
        let owning = ledger.state(site).await?.owned.into_values().map(|owned| owned.rule);
        let known: BTreeSet<String> = planned.map(|rule| rule.rule).chain(owning).collect();
        // A mistyped name would leave the operator believing that the rule stands still.
        if !known.contains(rule) {
            let hint = match known.is_empty() {
                true => "until a cycle has ended, suspend the whole site".to_owned(),
                false => did_you_mean(rule, known.iter().map(String::as_str)),
            };
            return Err(Error::Other(format!("no rule `{rule}` has run at {site}; {hint}")));
        }
    }
    let mut change = ledger.change_state(site).await?;
    change.state.suspensions.retain(|other| other.is_active(order.since));
    change.state.suspensions.push(order);
    change.commit().await?;
    let waited = ledger.lock_site(site, LOCK_PATIENCE).await;
    waited.map(drop).map_err(|error| {
        Error::Other(format!(
            "the suspension is recorded, but a cycle may still be writing: {error}"
        ))
    })
}

/// Ends the suspension of one rule, or every suspension. Gives those that ended.
pub async fn resume(
    ledger: &Ledger,
    site: &str,
    rule: Option<&str>,
    by: &str,
    at: Time,
) -> Result<Vec<Suspension>> {
    let mut change = ledger.change_state(site).await?;
    let state = &mut change.state;
    state.suspensions.retain(|order| order.is_active(at));
    if rule.is_some() && state.suspensions.iter().any(|order| order.rule.is_none()) {
        return Err(Error::Other(
            "the whole site is suspended; resume it without --rule".to_owned(),
        ));
    }
    let ended: Vec<_> = state
        .suspensions
        .extract_if(.., |order| rule.is_none() || order.rule.as_deref() == rule)
        .collect();
    state.resumed.extend(ended.iter().map(|order| Resumed {
        suspension: order.clone(),
        by: by.to_owned(),
        at,
    }));
    state.resumed.drain(..state.resumed.len().saturating_sub(RESUMPTIONS_KEPT));
    change.commit().await?;
    Ok(ended)
}
