//! Making the further columns of a row fit into a record.

use fairsync_model::{GROUP_ID, Record, SITE_ID, SUBMIT_TIME, TIME_LIMIT, fit_name};

use crate::table::normal;
use crate::{Options, sacct, times};

/// Gives the submit time and the time limit their usual form, and cuts what is too long for meta.
pub fn meta(record: &mut Record, options: &Options) {
    for (key, values) in std::mem::take(&mut record.meta) {
        let (key, values): (_, Vec<_>) = match &*normal(&key) {
            GROUP_ID | SITE_ID => (Some(key), values),
            SUBMIT_TIME => (
                Some(SUBMIT_TIME.to_owned()),
                Vec::from_iter(times::submit_time(&values[0], options)),
            ),
            TIME_LIMIT if key == TIME_LIMIT => (Some(key), Vec::from_iter(time_limit(&values[0]))),
            _ => (fit_name(key), values.into_iter().filter_map(fit_name).collect()),
        };
        record.meta.extend(key.filter(|_| !values.is_empty()).map(|key| (key, values)));
    }
}

/// `[D-]HH:MM:SS` as seconds. Other text stays, since a policy may match on it.
fn time_limit(text: &str) -> Option<String> {
    let length =
        Some(text).filter(|text| text.matches(':').count() == 2).and_then(sacct::milliseconds);
    match length {
        Some(length) => Some((length / 1_000).to_string()),
        None if text.eq_ignore_ascii_case("unlimited") => None,
        None => fit_name(text.to_owned()),
    }
}
