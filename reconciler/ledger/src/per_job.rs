//! Meta that differs from job to job. It is stored in the record's row, behind the amounts, and
//! leaves only its key in the shape, so that thousands of records still share one.

use fairsync_model::{ENDED_AT, Meta, SUBMIT_TIME, TASK_ID, TIME_LIMIT};
use serde::{Serialize, Serializer};

/// In the order of a row. A further key goes last.
pub const KEYS: [&str; 6] = [SUBMIT_TIME, TIME_LIMIT, TASK_ID, ENDED_AT, USER, STATE];
/// These two repeat, but would multiply the shapes of a large site.
const USER: &str = "user_id";
const STATE: &str = "state";

/// Makes `text` something that tells two records of one shape apart by their user and state.
pub fn write_repeating(meta: &Meta, text: &mut String) {
    text.clear();
    for key in [USER, STATE] {
        text.extend(meta.get(key).into_iter().flatten().map(String::as_str).chain([","]));
    }
}

/// The value as a row holds it, unless it has a character that means something there.
fn in_row(values: &[String]) -> Option<&str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b":+-._".contains(&byte);
    match values {
        [] => Some(""),
        [value] if value.bytes().all(is_plain) => Some(value),
        _ => None,
    }
}

/// What goes into the row.
pub fn values(meta: &Meta) -> impl Iterator<Item = &str> {
    KEYS.iter().filter_map(|key| in_row(meta.get(*key)?))
}

/// What goes into the shape.
pub struct Shared<'a>(pub &'a Meta);

impl Serialize for Shared<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_in_row = |key: &str, values| KEYS.contains(&key) && in_row(values).is_some();
        let entries = self.0.iter().map(|(key, values)| (key, values.as_slice()));
        serializer.collect_map(
            entries.map(|(key, values)| (key, if is_in_row(key, values) { &[] } else { values })),
        )
    }
}

/// The keys of a shape whose values are in the rows.
pub fn keys_in_rows(shape: &Meta) -> Vec<&'static str> {
    KEYS.into_iter().filter(|key| shape.get(*key).is_some_and(Vec::is_empty)).collect()
}

/// Puts a row's values in place of the last row's.
pub fn fill<'a>(meta: &mut Meta, keys: &[&str], mut values: impl Iterator<Item = &'a str>) {
    for key in keys {
        match (meta.get_mut(*key), values.next().unwrap_or_default()) {
            (None, _) => {}
            (Some(known), "") => known.clear(),
            (Some(known), value) => {
                known.resize(1, String::new());
                value.clone_into(&mut known[0]);
            }
        }
    }
}
