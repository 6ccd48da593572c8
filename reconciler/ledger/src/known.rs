//! Taking a batch of records in among those that the ledger has of the same jobs.

use std::collections::HashMap;

use fairsync_model::{OnClash, Record};

use crate::clash::meet;
use crate::outcome::Stored;
use crate::runs::Run;
use crate::throttled;

/// One id: the row that the ledger has, with its number, and the record that it is to have.
pub struct Slot {
    pub stored: Option<(i64, Record)>,
    pub now: Option<Record>,
}

/// The stored records that bear on a batch, as the batch changes them.
#[derive(Default)]
pub struct Known {
    slots: Vec<Slot>,
    by_id: HashMap<String, usize>,
    /// By [`Run::prefixes`].
    by_job: HashMap<String, Vec<usize>>,
}

impl Known {
    pub fn new(stored: Vec<(i64, Record)>) -> Self {
        let mut known = Self::default();
        for (row, record) in stored {
            let slot = known.put(record.clone());
            known.slots[slot].stored = Some((row, record));
        }
        known
    }

    /// The slots that have changed, the new ones in the order of their arrival.
    pub fn changes(mut self) -> Vec<Slot> {
        self.slots.retain(|slot| slot.stored.as_ref().map(|row| &row.1) != slot.now.as_ref());
        self.slots
    }

    pub fn take_in(&mut self, mut new: Record, on_clash: OnClash) -> Stored {
        let namesake =
            self.by_id.get(&new.record_id).and_then(|&slot| self.slots[slot].now.as_ref());
        let (mut record, outcome) = match namesake {
            None => (new, Stored::New),
            Some(stored) => {
                throttled::inherit(&mut new, stored);
                match meet(stored, new, on_clash) {
                    None => return Stored::Clash,
                    Some(record) if record == *stored => (record, Stored::Repeated),
                    Some(record) => (record, Stored::Updated),
                }
            }
        };
        let id = record.record_id.clone();
        let mut joined = Vec::new();
        while on_clash != OnClash::Refuse
            && let Some((slot, whole)) = self.other_view(&record, &id)
        {
            joined.extend(self.slots[slot].now.take());
            record = whole;
        }
        let outcome = match (outcome, &*joined) {
            (_, []) => outcome,
            (Stored::New, [only]) if *only == record => Stored::Repeated,
            _ => Stored::Updated,
        };
        if let Some(&slot) = self.by_id.get(&id) {
            self.slots[slot].now = None;
        }
        self.put(record);
        outcome
    }

    /// A record of the same run whose id is not `id`, and what the two make together.
    fn other_view(&self, record: &Record, id: &str) -> Option<(usize, Record)> {
        let run = Run::of(record)?;
        let mut slots = run.prefixes().filter_map(|job| self.by_job.get(&job)).flatten();
        slots.find_map(|&slot| {
            let other = self.slots[slot].now.as_ref().filter(|other| other.record_id != id)?;
            let whole = Run::of(other)?.join(run)?;
            // The id that they would get may be that of a run which is not theirs.
            let taken = self.by_id.get(&whole.record_id).filter(|&&taken| taken != slot);
            let is_free = taken.is_none_or(|&taken| self.slots[taken].now.is_none());
            (is_free || whole.record_id == id).then_some((slot, whole))
        })
    }

    fn put(&mut self, record: Record) -> usize {
        let slot = *self.by_id.entry(record.record_id.clone()).or_insert(self.slots.len());
        if slot == self.slots.len() {
            self.slots.push(Slot { stored: None, now: None });
        }
        for job in Run::of(&record).into_iter().flat_map(Run::prefixes) {
            let slots = self.by_job.entry(job).or_default();
            if !slots.contains(&slot) {
                slots.push(slot);
            }
        }
        self.slots[slot].now = Some(record);
        slot
    }
}
