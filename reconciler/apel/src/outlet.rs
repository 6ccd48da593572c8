//! Which queue a month went to. A trial's directory has a memory of its own, so that it neither
//! hides a month from the real queue, nor leaves keys there to be set to 0.

use std::path::{Path, PathBuf};

use fairsync_ledger::Ledger;

use crate::{Month, Result, Sent};

/// Where messages go, or in a dry run would go.
#[derive(Clone, Debug, Default)]
pub struct Outlet {
    /// Absent in a dry run that knows of no queue.
    path: Option<PathBuf>,
    is_trial: bool,
}

/// What an outlet has got of one month.
pub(crate) struct Memory {
    pub sent: Option<Sent>,
    /// It went to another directory, so all must be sent again.
    pub went_elsewhere: bool,
    document: String,
}

impl Outlet {
    /// The queue that this host delivers to APEL.
    pub fn own(path: &Path) -> Self {
        let resolved = path.canonicalize().or_else(|_| std::path::absolute(path));
        Self { path: Some(resolved.unwrap_or_else(|_| path.to_owned())), is_trial: false }
    }

    /// The directory that was asked for, else the host's queue.
    pub fn chosen(asked: Option<&Path>, hosts: Option<&Path>) -> Self {
        let hosts = hosts.map(Self::own).unwrap_or_default();
        let asked = asked.map(Self::own).filter(|asked| asked.path != hosts.path);
        asked.map_or(hosts, |asked| Self { is_trial: true, ..asked })
    }

    /// What a directory has not got itself starts as that of the host's queue, since APEL may hold
    /// those keys. A directory that becomes the host's queue brings its memory along.
    pub(crate) async fn recall(&self, ledger: &Ledger, site: &str, month: Month) -> Result<Memory> {
        let (mut sent, mut document) = (Sent::load(ledger, site, month).await?, Sent::name(month));
        let Some(path) = &self.path else {
            return Ok(Memory { sent, went_elsewhere: false, document });
        };
        let queue = |sent: &Option<Sent>| sent.as_ref().and_then(|sent| sent.queue.clone());
        let (hosts, here) = (queue(&sent), path.display().to_string());
        let is_trial = self.is_trial && hosts.as_ref() != Some(&here);
        if is_trial || hosts.is_none() {
            let own = format!("{document} to {here}");
            sent = ledger.document(site, &own).await?.or(sent);
            document = if is_trial { own } else { document };
        }
        let went_elsewhere = queue(&sent).is_some_and(|queue| queue != here);
        Ok(Memory { sent, went_elsewhere, document })
    }

    /// Notes that `sent` is what this outlet has got.
    pub(crate) async fn remember(
        &self,
        ledger: &Ledger,
        site: &str,
        memory: &Memory,
        sent: &Sent,
    ) -> Result<()> {
        let queue = self.path.as_ref().map(|path| path.display().to_string());
        Ok(ledger.put_document(site, &memory.document, &Sent { queue, ..sent.clone() }).await?)
    }
}
