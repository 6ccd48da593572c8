//! What becomes of a record whose id may be known already.

use fairsync_model::{OnClash, Record, SITE_ID};

use crate::facts::{Believe, Together, together};
use crate::runs::{Progress, Run};
use crate::throttled;

/// What an id holds after a second record came under it. Nothing if the two clash.
pub fn meet(stored: &Record, new: Record, on_clash: OnClash) -> Option<Record> {
    match (on_clash, stored.stop_time, new.stop_time) {
        _ if *stored == new => Some(new),
        (OnClash::Keep, ..) => fuller(stored, new),
        // Old news that a record is open never reopens it.
        (OnClash::Replace, Some(_), None) | (OnClash::Refuse, _, None) => Some(stored.clone()),
        (OnClash::Overwrite | OnClash::Replace, ..) => Some(new),
        (OnClash::Refuse, _, Some(_)) => None,
    }
}

/// Two records that agree on all that both say make one with the facts of both. Of two that do not,
/// one wins only if the other was made before the job had ended.
fn fuller(stored: &Record, new: Record) -> Option<Record> {
    let joined = match Run::of(stored).zip(Run::of(&new)) {
        Some((stored, new)) => stored.join(new),
        None if (stored.start_time, stored.stop_time) == (new.start_time, new.stop_time) => {
            let Together { record, differ } = together(stored, &new, Believe::Stored, &[]);
            (!differ && record.validate().is_ok()).then_some(record)
        }
        None => further_runs(stored, &new),
    };
    let progress = |record: &Record| match Run::of(record) {
        Some(run) => run.progress(),
        None if record.stop_time.is_some() => Progress::Over,
        None => Progress::Open,
    };
    joined.or_else(|| match (progress(stored), progress(&new)) {
        (known, later) if later > known => Some(new),
        (known, earlier) if earlier < known || earlier == Progress::Open => Some(stored.clone()),
        _ => None,
    })
}

/// An HTCondor job's record holds all its runs so far, so a dump made while it was held has too few.
/// One that shows it running cannot be told from old news, and reopens nothing.
fn further_runs(stored: &Record, new: &Record) -> Option<Record> {
    let is_same_job = stored.record_id.starts_with("condor-")
        && stored.meta.get(SITE_ID) == new.meta.get(SITE_ID);
    let is_further = match (stored.stop_time, new.stop_time) {
        _ if !is_same_job => return None,
        (Some(known), Some(stop)) => stop - new.start_time > known - stored.start_time,
        (None, None) => new.start_time > stored.start_time,
        _ => return None,
    };
    if !is_further {
        return Some(stored.clone());
    }
    let Together { mut record, .. } = together(stored, new, Believe::New, &[]);
    (record.start_time, record.stop_time) = (new.start_time, new.stop_time);
    throttled::forget(&mut record);
    record.validate().is_ok().then_some(record)
}
