//! Times as flags take them.

use anyhow::{Result, bail};
use fairsync_model::{Span, Time, now, parse_time};

pub fn whole_second(text: &str) -> Result<Time, String> {
    parse_time(text).map(|time| chrono::SubsecRound::trunc_subsecs(time, 0))
}

/// A time, or a duration that means so long ago.
pub fn past_time(text: &str) -> Result<Time, String> {
    match text.trim_end_matches(" ago").parse::<Span>() {
        Ok(span) => Ok(now() - span.delta()),
        Err(_) => whole_second(text).map_err(|problem| problem + "; or 2h for two hours ago"),
    }
}

/// Each end is a flag and its time. A reversed range would pass for one that holds nothing.
pub fn check_order(start: (&str, Option<Time>), end: (&str, Option<Time>)) -> Result<()> {
    match (start, end) {
        ((first, Some(from)), (last, Some(to))) if from > to => bail!("{first} is after {last}"),
        _ => Ok(()),
    }
}
