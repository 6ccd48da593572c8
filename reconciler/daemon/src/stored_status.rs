//! Keeping the status in the ledger, where `fairsync status` finds it even when the daemon is gone.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fairsync_engine::config::HostConfig;
use fairsync_engine::ledger::{JournalFilter, Ledger, Result};
use fairsync_engine::spool::Spool;
use fairsync_model::{Outcome, PoolStatus, Setting, Status, now};
use fairsync_reports::status::{Records, Report};

use crate::Context;

const DOCUMENT: &str = "status";

/// The name under which a daemon leads and keeps its status. One without a policy has a name of
/// its own, so that it never keeps the site's reconciler waiting.
pub fn leader_name(config: &HostConfig) -> String {
    if config.policy.is_some() { config.site.clone() } else { ledger_service_name(&config.site) }
}

fn ledger_service_name(site: &str) -> String {
    format!("{site}+records")
}

pub async fn stored_status(ledger: &Ledger, site: &str) -> Result<Option<Status>> {
    ledger.document(site, DOCUMENT).await
}

pub async fn write(context: &Context) -> Result<()> {
    let status = context.board.borrow().status.clone();
    context.ledger.put_document(&leader_name(&context.config), DOCUMENT, &status).await
}

pub async fn run(context: Arc<Context>) {
    let mut board = context.board.subscribe();
    loop {
        board.mark_unchanged();
        if let Err(error) = write(&context).await {
            tracing::warn!("cannot store the status: {error}");
            tokio::time::sleep(Duration::from_secs(30)).await;
        } else if board.changed().await.is_err() {
            return;
        }
    }
}

/// All that `fairsync status` shows. `state_dir` is where this host's spools are.
pub async fn status_report(
    ledger: &Ledger,
    site: &str,
    state_dir: Option<&Path>,
) -> Result<Report> {
    let stored = stored_status(ledger, site).await?;
    let has_had_reconciler = stored.is_some();
    let mut status =
        stored.unwrap_or_else(|| Status { site: site.to_owned(), ..Status::default() });
    let (mut is_running, state) = (ledger.has_leader(site).await?, ledger.state(site).await?);
    if ledger.has_leader(&ledger_service_name(site)).await? {
        let keeper = stored_status(ledger, &ledger_service_name(site)).await?.unwrap_or_default();
        status.task_errors.extend(keeper.task_errors);
        is_running |= !has_had_reconciler;
    }
    let plan = ledger.plan_at(site, None).await?.map(|recorded| recorded.plan);
    // Without a daemon, the last word may be a manual apply's.
    if let Some(plan) =
        plan.as_ref().filter(|plan| !is_running && Some(plan.at) > status.last_cycle)
    {
        status.note(
            plan,
            ledger.revision(site, &plan.revision).await?.as_ref().map(Into::into),
            None,
        );
        status.usage_at = state.usage_at;
    }
    let last = JournalFilter {
        outcome: Some(Outcome::Applied),
        limit: Some(1),
        ..JournalFilter::default()
    };
    let (refused_count, mut refused) = ledger.refused(5).await?;
    refused.iter_mut().for_each(|one| one.body.clear());
    let (spooled_files, spool_files_set_aside) = state_dir.map(Spool::backlog).unwrap_or_default();
    let collectors = ledger.heartbeats().await?.into_iter().map(|(_, beat)| beat).collect();
    let mut pools = Vec::new();
    for (key, owned) in state.owned_of(Setting::POOL_MAX_CORES) {
        pools.push(PoolStatus {
            cluster: key.cluster.clone(),
            pool: key.object.clone(),
            limit: owned.applied.clone(),
            report: ledger.pool_report(site, key).await?,
        });
    }
    Ok(Report {
        pools,
        last_change: ledger.journal(site, &last).await?.pop(),
        records: Records {
            collectors,
            refused_count,
            refused,
            spooled_files,
            spool_files_set_aside,
        },
        ..Report::new(status, state, plan.as_ref(), is_running, now())
    })
}
