//! What is new in a listing, against the last poll's.

use std::collections::BTreeMap;

use fairsync_model::{CollectorSetup, Record, Time};
use sha2::{Digest, Sha256};

use super::{Cursor, Listing, Poll};
use crate::job::UnusableJob;
use crate::mapping::Mapping;

pub fn compare(
    setup: &CollectorSetup,
    listing: Listing,
    old: &Cursor,
    last_poll: Time,
    now: Time,
) -> Result<Poll, String> {
    let mapping = Mapping::new(setup)?;
    let cursor = Cursor {
        position: Some(listing.reached.unwrap_or(now)),
        floor: old.floor.or(Some(last_poll)),
        marks: listing.marks,
        watch: listing.watch,
        ..Cursor::default()
    };
    let mut poll =
        Poll { records: Vec::new(), set_aside: Vec::new(), warnings: Vec::new(), cursor };
    let mut found = BTreeMap::new();
    for job in listing.jobs {
        let outcome = job.and_then(|job| mapping.record(job));
        let id = outcome.as_ref().map_or_else(|unusable| &unusable.id, |record| &record.record_id);
        found.insert(id.clone(), outcome);
    }
    for id in &listing.unchanged {
        poll.cursor.seen.extend(old.seen.get(id).map(|digest| (id.clone(), digest.clone())));
        poll.cursor.open.extend(old.open.get(id).map(|record| (id.clone(), record.clone())));
    }
    for (id, record) in &old.open {
        if !listing.unchanged.contains(id) && !matches!(found.get(id), Some(Ok(_))) {
            poll.close_vanished(record, last_poll);
        }
    }
    for (id, outcome) in found {
        poll.note(id, outcome, old);
    }
    Ok(poll)
}

impl Poll {
    fn close_vanished(&mut self, record: &Record, last_poll: Time) {
        let reason = "it was running, and its end cannot be read; its record is closed at the last poll that saw it".to_owned();
        self.set_aside.push(UnusableJob {
            id: record.record_id.clone(),
            reason,
            body: String::new(),
        });
        let stop_time = Some(last_poll.max(record.start_time));
        self.records.push(Record { stop_time, ..record.clone() });
    }

    fn note(&mut self, id: String, outcome: Result<Record, UnusableJob>, old: &Cursor) {
        let content = match &outcome {
            Ok(record) => serde_json::json!(record).to_string(),
            Err(unusable) => unusable.reason.clone(),
        };
        let digest = hex::encode(&Sha256::digest(content)[..8]);
        let is_news = old.seen.get(&id) != Some(&digest);
        self.cursor.seen.insert(id.clone(), digest);
        match outcome {
            Ok(record) => {
                if record.stop_time.is_none() {
                    self.cursor.open.insert(id, record.clone());
                }
                self.records.extend(is_news.then_some(record));
            }
            Err(unusable) => self.set_aside.extend(is_news.then_some(unusable)),
        }
    }
}
