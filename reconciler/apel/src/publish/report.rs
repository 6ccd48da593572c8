//! What became of one month.

use std::collections::BTreeMap;

use fairsync_model::text::{count, some_of};
use serde::Serialize;

use super::update::Update;
use crate::{Month, SiteTally, Totals, Unreported};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case", tag = "outcome", content = "reason")]
pub enum Outcome {
    Published,
    /// A dry run found something to send.
    Pending,
    Unchanged,
    /// It is not this run's to send.
    Skipped(String),
    /// It should be sent, and cannot be.
    Refused(String),
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub month: Month,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub messages: usize,
    /// Summaries of an earlier mapping that are set to 0.
    pub zeroed: usize,
    /// By GOCDB site, then by VO.
    pub totals: BTreeMap<String, BTreeMap<String, Totals>>,
    /// By GOCDB site, then by reason.
    pub unreported: BTreeMap<String, BTreeMap<String, Unreported>>,
    /// By GOCDB site, how many records `exclude` leaves out.
    pub excluded: BTreeMap<String, u64>,
    pub notes: Vec<String>,
}

impl Report {
    pub fn refusal(&self) -> Option<String> {
        let Outcome::Refused(why) = &self.outcome else { return None };
        Some(format!("{} is refused: {why}", self.month))
    }

    pub(super) fn new(month: Month, outcome: Outcome) -> Self {
        let (totals, unreported, excluded, notes) = Default::default();
        Self { month, outcome, messages: 0, zeroed: 0, totals, unreported, excluded, notes }
    }

    pub(super) fn note(&mut self, site: &str, tally: SiteTally, update: &Update) {
        self.zeroed += update.summaries.zeros.len();
        self.totals.insert(site.to_owned(), update.after.by_vo.clone());
        if !tally.unreported.is_empty() {
            self.unreported.insert(site.to_owned(), tally.unreported);
        }
        self.excluded.extend((tally.excluded > 0).then(|| (site.to_owned(), tally.excluded)));
        let stranded = update.stranded.saturating_sub(update.doubled.len() as u64);
        if stranded > 0 {
            self.notes.push(format!(
                "APEL keeps {} of {site} that would no longer be reported; one whose stop has moved to another month counts twice",
                count(stranded, "job")
            ));
        }
    }

    pub(super) fn note_doubled(&mut self, site: &str, ids: &[String]) {
        self.notes.push(format!(
            "APEL will count {} of {site} twice, since it takes a corrected stop for another job; have its operators remove the old row of {}",
            count(ids.len(), "job"),
            some_of(ids)
        ));
    }
}
