//! The rows of a file on their way from the parser to the ledger.

use anyhow::{Result, anyhow};
use fairsync_collectors::Entry;
use fairsync_model::Record;
use tokio::sync::mpsc::Sender;

use crate::stragglers::Stragglers;

pub const BATCH: usize = 1_000;
/// Bytes in a batch, which only very large records reach.
const HEAVIEST_BATCH: usize = 4 << 20;

/// Each with the number of its line.
pub type Batch = Vec<(u64, Entry)>;

pub struct Batches {
    sender: Sender<Batch>,
    batch: Batch,
    bytes: usize,
    stragglers: Stragglers,
}

impl Batches {
    pub fn to(sender: Sender<Batch>) -> Self {
        Self { sender, batch: Vec::new(), bytes: 0, stragglers: Stragglers::default() }
    }

    pub fn take(&mut self, line: u64, entry: Entry) -> Result<()> {
        match entry {
            Entry::Record(record) if self.stragglers.keeps(line, &record)? => {
                if self.stragglers.is_full() { self.add_stragglers() } else { Ok(()) }
            }
            entry => self.add(line, entry),
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.add_stragglers()?;
        self.send()
    }

    fn add_stragglers(&mut self) -> Result<()> {
        for kept in self.stragglers.drain()? {
            let (line, record) = kept?;
            self.add(line, Entry::Record(record))?;
        }
        Ok(())
    }

    fn add(&mut self, line: u64, entry: Entry) -> Result<()> {
        self.bytes += size_in_memory(&entry);
        self.batch.push((line, entry));
        if self.batch.len() == BATCH || self.bytes > HEAVIEST_BATCH { self.send() } else { Ok(()) }
    }

    fn send(&mut self) -> Result<()> {
        self.bytes = 0;
        let batch = std::mem::take(&mut self.batch);
        self.sender.blocking_send(batch).map_err(|_| anyhow!("the import has ended"))
    }
}

/// Roughly, its bytes in memory.
fn size_in_memory(entry: &Entry) -> usize {
    let Entry::Record(Record { meta, components, .. }) = entry else { return 0 };
    let scores = components.iter().flat_map(|component| &component.scores).map(|score| &score.name);
    let names =
        meta.keys().chain(meta.values().flatten()).chain(components.iter().map(|one| &one.name));
    names.chain(scores).map(|name| name.len() + size_of::<String>()).sum()
}
