//! One page's worth of the journal.

use std::time::Duration;

use fairsync_engine::ledger::{JournalFilter, Result};
use fairsync_model::JournalEntry;
use fairsync_reports::site::{Bookmark, Visit};

use crate::Context;

/// How many changes the history's own page has, and how many the foot of another.
pub const PAGE: usize = 50;
pub const FEW: usize = 10;
/// The journal is asked for one group or for all, so those of several are looked for among this many.
const MOST_SEARCHED: usize = 5_000;
const PATIENCE: Duration = Duration::from_secs(5);

/// Whose changes are wanted.
pub enum Whose<'a> {
    All,
    One(&'a str),
    Those(&'a dyn Fn(&str) -> bool),
}

/// The newest `most` from the visit's bookmark on, and where the search is to go on.
pub async fn read(
    context: &Context,
    visit: &Visit,
    whose: Whose<'_>,
    most: usize,
) -> Result<(Vec<JournalEntry>, Option<Bookmark>)> {
    let end = Bookmark { time: visit.range.to, skip: 0 };
    let start = visit.filter.start.filter(|start| start.time <= end.time).unwrap_or(end);
    let searched = if matches!(whose, Whose::Those(_)) { MOST_SEARCHED } else { most };
    let filter = JournalFilter {
        since: Some(visit.range.from),
        until: Some(start.time),
        group: if let Whose::One(group) = whose { Some(group.to_owned()) } else { None },
        rule: visit.filter.rule.clone(),
        cause: visit.filter.cause,
        outcome: visit.filter.outcome,
        limit: Some(start.skip + searched + 1),
        ..JournalFilter::default()
    };
    let reading = context.ledger.journal(&context.config.site, &filter);
    let Ok(entries) = tokio::time::timeout(PATIENCE, reading).await else {
        return Ok((Vec::new(), Some(start)));
    };
    let (mut found, mut place) = (Vec::new(), Bookmark { skip: 0, ..start });
    for (index, entry) in entries?.into_iter().rev().enumerate() {
        if entry.time != place.time {
            place = Bookmark { time: entry.time, skip: 0 };
        }
        let is_wanted = index >= start.skip
            && !matches!(whose, Whose::Those(is_wanted) if !is_wanted(&entry.group));
        if index == start.skip + searched || (is_wanted && found.len() == most) {
            return Ok((found, Some(place)));
        }
        place.skip += 1;
        found.extend(is_wanted.then_some(entry));
    }
    Ok((found, None))
}
