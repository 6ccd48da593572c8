//! Two APEL mappings, tried on the same records.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_apel::{Key, Month, Tally};
use fairsync_ledger::Ledger;
use fairsync_model::{Accounted, AccountingMove, AccountingReview, Time};
use fairsync_policy::apel::Apel;

use crate::remote::Peers;

/// Each month is read twice, and a pipeline waits for it.
const MOST_MONTHS: usize = 12;
/// A server's records are copied first.
const MOST_REMOTE_MONTHS: usize = 2;

/// Nothing if the mappings say the same.
pub async fn review(
    ledger: Option<&Ledger>,
    peers: &Peers,
    mappings: [Option<&Apel>; 2],
    at: Time,
) -> Option<AccountingReview> {
    let [old, new] = mappings.map(|mapping| mapping.map(Apel::facts));
    if old == new {
        return None;
    }
    let unknown = |why| AccountingReview { unknown: Some(why), ..AccountingReview::default() };
    Some(compare(ledger, peers, mappings, at).await.unwrap_or_else(unknown))
}

async fn compare(
    ledger: Option<&Ledger>,
    peers: &Peers,
    mappings: [Option<&Apel>; 2],
    at: Time,
) -> Result<AccountingReview, String> {
    let both = || mappings.iter().flatten();
    let own_ledgers = Peers { all: None, ..peers.clone() };
    own_ledgers.check_local(both().flat_map(|mapping| mapping.clusters()))?;
    let since = both().map(|mapping| mapping.publish_since).min().unwrap_or(at);
    let mut months: Vec<Month> = Month::of(since).through(Month::of(at)).collect();
    let most = if peers.all.is_some() { MOST_REMOTE_MONTHS } else { MOST_MONTHS };
    months.drain(..months.len().saturating_sub(most));
    let ledger = match (&peers.all, months.first()) {
        (Some(server), Some(first)) => server.copy_since(first.start()).await?,
        _ => ledger.ok_or("a published file holds no records; give --ledger")?.clone(),
    };
    let horizon = ledger.horizon().await.map_err(|error| error.to_string())?;
    let mut review = AccountingReview::default();
    for month in months.into_iter().filter(|month| horizon < Some(month.start())) {
        let mut rows = BTreeMap::<_, [Accounted; 2]>::new();
        let mut keys = [BTreeSet::<(String, Key)>::new(), BTreeSet::new()];
        for (side, mapping) in mappings.iter().enumerate() {
            let Some(mapping) = mapping else { continue };
            let tally = Tally::take(&ledger, mapping, month, at, 0).await;
            for (site, tally) in tally.map_err(|error| error.to_string())?.0 {
                for (vo, totals) in tally.by_vo() {
                    rows.entry((site.clone(), Some(vo))).or_default()[side] =
                        Accounted { jobs: totals.jobs, work: totals.work, cpu_seconds: totals.cpu };
                }
                keys[side].extend(tally.summaries().map(|(key, _)| (site.clone(), key.clone())));
                let unreported = tally.unreported.values().map(|some| some.count).sum();
                rows.entry((site, None)).or_default()[side].jobs = unreported;
            }
        }
        let is_kept = |site: &String| mappings[1].is_some_and(|new| new.sites.contains_key(site));
        review.rows_replaced +=
            keys[0].difference(&keys[1]).filter(|(site, _)| is_kept(site)).count();
        let moved = rows.into_iter().filter(|(_, [without, with])| without != with);
        review.moves.extend(moved.map(|((site, vo), [without, with])| AccountingMove {
            month: month.to_string(),
            closed: month < Month::of(at),
            site,
            vo,
            without,
            with,
        }));
        review.months.push(month.to_string());
    }
    Ok(review)
}
