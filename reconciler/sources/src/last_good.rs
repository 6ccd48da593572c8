//! The newest valid revision, as the ledger keeps it.

use fairsync_ledger::Ledger;
use fairsync_model::Revision;

use crate::{Accepted, Loaded};

const LAST_GOOD: &str = "last good revision";

/// Keeps a valid revision's files, to go on with when the source is down or broken.
pub async fn remember_good(ledger: &Ledger, site: &str, revision: &Revision) -> crate::Result<()> {
    Ok(ledger.put_document(site, LAST_GOOD, revision).await?)
}

pub async fn last_good(ledger: &Ledger, site: &str) -> crate::Result<Option<Accepted>> {
    last_good_unless(ledger, site, "").await
}

/// The last good revision, unless it is the `known` one.
pub async fn last_good_unless(
    ledger: &Ledger,
    site: &str,
    known: &str,
) -> crate::Result<Option<Accepted>> {
    let revision: Option<Revision> = ledger.document(site, LAST_GOOD).await?;
    revision
        .filter(|revision| revision.id != known)
        .map(|revision| Loaded::from(revision).accept(Some(site)))
        .transpose()
}
