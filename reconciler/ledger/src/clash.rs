//! What becomes of a record whose id may be known already.

use fairsync_model::{OnClash, Record};

/// What storing a record did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    New,
    /// It was there already, or it opens a record that is known.
    Repeated,
    /// It took the place of the stored one.
    Updated,
    /// Its id is stored with other content, which stays.
    Clash,
}

pub fn outcome_of(stored: Option<&Record>, new: &Record, on_clash: OnClash) -> Stored {
    let Some(stored) = stored else { return Stored::New };
    match (stored.stop_time, new.stop_time, on_clash) {
        _ if stored == new => Stored::Repeated,
        (_, _, OnClash::Overwrite) => Stored::Updated,
        // Old news that a record is open never reopens it.
        (Some(_), None, _) | (None, None, OnClash::Keep | OnClash::Refuse) => Stored::Repeated,
        (None, Some(_), OnClash::Keep) | (_, _, OnClash::Replace) => Stored::Updated,
        (Some(_), Some(_), OnClash::Keep) | (_, Some(_), OnClash::Refuse) => Stored::Clash,
    }
}
