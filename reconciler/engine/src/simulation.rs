//! A simulation on the records of a ledger and its peers.

use std::collections::BTreeMap;

use fairsync_ledger::Ledger;
use fairsync_model::Record;
use fairsync_simulator::{Report, Study, Workload, sources};

use crate::remote::Peers;
use crate::{Error, Result};

/// Reads all that `study` needs, and only then runs it.
pub async fn simulate(ledger: &Ledger, peers: &Peers, study: Study<'_>) -> Result<Report> {
    let sources: Vec<_> = study.policies().flat_map(sources).collect();
    let url = |cluster: &str| peers.of(cluster).map(|peer| &peer.url);
    let mut origins = BTreeMap::from([(url(""), peers.all.as_ref())]);
    origins.extend(sources.iter().map(|source| (url(&source.name), peers.of(&source.name))));
    let span = study.reads();
    let mut workload = Workload::new(study.policies());
    for (origin, peer) in origins {
        let ledger = match peer {
            Some(peer) => peer.copy_since(span.start).await.map_err(Error::Other)?,
            None => ledger.clone(),
        };
        if let Some(horizon) = ledger.horizon().await?.filter(|&t| t > study.rules_read_from()) {
            return Err(fairsync_ledger::Error::Pruned(horizon).into());
        }
        // A cluster's records count only from its own ledger, though another may have copies.
        let counts = |record: &Record| {
            let source = sources.iter().find(|source| source.matcher.matches(&record.meta));
            url(source.map_or("", |source| &source.name)) == origin
        };
        let add = |record: &Record, known: &mut Option<bool>| {
            if *known.get_or_insert_with(|| counts(record)) {
                workload.record(record);
            }
            Ok::<_, Error>(())
        };
        ledger.each_stopped((span.start, span.end), add).await?;
        let open = ledger.open_records().await?;
        open.iter().filter(|record| counts(record)).for_each(|record| workload.record(record));
    }
    study.report(&workload).map_err(Error::Other)
}
