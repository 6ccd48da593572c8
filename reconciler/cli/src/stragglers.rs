//! Records that come far out of the order of time wait in a temporary file, and are stored in order.
//! Each would otherwise rewrite pages of its own, in the ledger's indexes and in its sums.

use std::collections::HashMap;
use std::fs::File;
use std::hash::BuildHasher;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use fairsync_ledger::is_known_by_id;
use fairsync_model::Record;
use foldhash::quality::RandomState;

/// So many go in as they come, since order gains little in a small ledger.
const FIRST: u64 = 20_000;
/// In seconds. A dump by job number is out of order by the length of its jobs.
const STRAGGLES: i64 = 7 * 86_400;
/// What is known of so many takes some 60 MB.
const MOST: usize = 900_000;

#[derive(Default)]
pub struct Stragglers {
    seen: u64,
    latest: i64,
    file: Option<BufWriter<File>>,
    /// Each one's place in time, and then in the file.
    places: Vec<(i64, u64, u32)>,
    /// By the hash of a job, the place in time of its last record, which a later one must not pass.
    jobs: HashMap<u64, i64, RandomState>,
    bytes: u64,
}

impl Stragglers {
    /// Keeps the record and the number of its line, or says that it can be stored now.
    pub fn keeps(&mut self, line: u64, record: &Record) -> Result<bool> {
        let time = record.stop_time.unwrap_or(record.start_time).timestamp();
        (self.seen, self.latest) = (self.seen + 1, self.latest.max(time));
        let id = &*record.record_id;
        let run = id.rsplit_once('-').filter(|_| !is_known_by_id(record));
        let job = self.jobs.hasher().hash_one(run.map_or(id, |(job, _start)| job));
        let place = match self.jobs.get(&job) {
            Some(&earlier) => earlier.max(time),
            None if self.seen > FIRST && time < self.latest - STRAGGLES => time,
            None => return Ok(false),
        };
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(BufWriter::new(
                tempfile::tempfile().context("cannot make a temporary file")?,
            )),
        };
        let text = serde_json::to_vec(&(line, record))?;
        file.write_all(&text).context("cannot write a temporary file")?;
        self.jobs.insert(job, place);
        self.places.push((place, self.bytes, u32::try_from(text.len())?));
        self.bytes += text.len() as u64;
        Ok(true)
    }

    pub fn is_full(&self) -> bool {
        self.places.len() >= MOST
    }

    /// Gives up all that it has kept, in order.
    pub fn drain(&mut self) -> Result<impl Iterator<Item = Result<(u64, Record)>> + use<>> {
        let Self { file, mut places, .. } = std::mem::replace(
            self,
            Self { seen: self.seen, latest: self.latest, ..Self::default() },
        );
        let file =
            file.map(BufWriter::into_inner).transpose().context("cannot write a temporary file")?;
        places.sort_unstable();
        Ok(places.into_iter().filter_map(move |(_, offset, length)| {
            let mut text = vec![0; length as usize];
            let read = file.as_ref()?.read_exact_at(&mut text, offset);
            Some(
                read.context("cannot read a temporary file")
                    .and_then(|()| Ok(serde_json::from_slice(&text)?)),
            )
        }))
    }
}

#[cfg(test)]
mod tests {
    use fairsync_model::Time;

    use super::*;

    #[test]
    fn they_come_back_in_the_order_of_time_but_one_jobs_records_keep_theirs() -> Result<()> {
        let mut stragglers = Stragglers { seen: FIRST, ..Stragglers::default() };
        let all = [("a", 90), ("b", 50), ("c", 20), ("d", 89), ("b", 10), ("e", 30), ("c", 90)];
        let mut kept = Vec::new();
        for (line, (id, day)) in (1..).zip(all) {
            let start_time = Time::UNIX_EPOCH + std::time::Duration::from_secs(day * 86_400);
            let (meta, components) = Default::default();
            let record =
                Record { record_id: id.to_owned(), meta, components, start_time, stop_time: None };
            kept.push(stragglers.keeps(line, &record)?);
        }
        assert_eq!(kept, [false, true, true, false, true, true, true]);
        let lines = stragglers.drain()?.map(|kept| Ok(kept?.0)).collect::<Result<Vec<_>>>()?;
        assert_eq!(lines, [3, 6, 2, 5, 7]);
        assert_eq!(stragglers.drain()?.count(), 0);
        Ok(())
    }
}
