//! Numbers and spans that go by date.

use std::collections::BTreeMap;

use fairsync_model::{day_or_stamp, parse_time};

use crate::document::{Document, NumberOr, Path, Timestamp};
use crate::group_syntax::DatedSpec;
use crate::{Dated, Lifetime};

/// The dates may stand in any order.
pub(super) fn dated(document: &mut Document, path: &Path, spec: &DatedSpec) -> Dated {
    let steps = match spec {
        NumberOr::Number(number) => return Dated::always(number.0),
        NumberOr::Map(steps) => steps,
    };
    if document.keys(path).is_empty() {
        document.error(path, "there is no number", "write one, or `{2027-04-01: NUMBER}`");
    }
    let mut by_date = BTreeMap::new();
    for (text, number) in steps {
        match parse_time(text) {
            Err(problem) => {
                let hint = "each key is the date from which its number holds";
                document.key_error(&path.at(text), problem, hint);
            }
            Ok(date) => {
                if let Some((other, _)) = by_date.insert(date, (text, number.0)) {
                    let message = format!("two numbers for {}", day_or_stamp(date));
                    document.clash(&path.at(text), &path.at(other), message, "keep one");
                }
            }
        }
    }
    Dated(by_date.into_iter().map(|(date, (_, number))| (date, number)).collect())
}

/// The `from` and `until` of the map at `path`.
pub(super) fn lifetime(
    document: &mut Document,
    path: &Path,
    from: Option<&Timestamp>,
    until: Option<&Timestamp>,
) -> Lifetime {
    // Most groups have neither, and paths take time to build.
    if from.or(until).is_none() {
        return Lifetime::default();
    }
    let from = Timestamp::read(from, document, &path.at("from"));
    let until = Timestamp::read(until, document, &path.at("until"));
    let lifetime = Lifetime { from, until };
    if lifetime.is_empty() {
        let hint = "`until` is the first moment after the end";
        document.error(&path.at("until"), "`until` is not after `from`", hint);
    }
    lifetime
}
