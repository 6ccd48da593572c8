//! What the records that cannot be measured have instead, so that a misspelt name can be seen.
//!
//! It travels in a table as a row of no records, which no cluster matches.

use std::collections::BTreeSet;

use crate::{Class, ClassUsage, Decimal, Lack, Measure, Record, Time, UsageTable};

/// No record's meta has these keys.
const COMPONENTS: &str = "\0components";
const SCORES: &str = "\0scores";

impl UsageTable {
    pub fn lacks_names(&self) -> bool {
        let closed = self.closed.iter().filter(|row| row.records > 0).map(|row| &row.class);
        let mut classes = closed.chain(self.open.iter().map(|open| &open.class));
        classes.any(|class| matches!(class.lack, Some(Lack::Scores(_) | Lack::Component(_))))
    }

    /// Notes the components and scores of those of `sample` that `measure` finds lacking.
    pub fn note_names(&mut self, measure: &Measure, sample: &[Record]) {
        let lacks = |record: &&Record| measure.flow(&record.components, Some(1)).lack.is_some();
        let all = sample.iter().filter(lacks).flat_map(|record| &record.components);
        let components = BTreeSet::from_iter(all.clone().map(|one| one.name.clone()));
        let scores = all.flat_map(|one| &one.scores).map(|score| score.name.clone());
        let meta = [(COMPONENTS, components), (SCORES, scores.collect())]
            .map(|(key, names)| (key.to_owned(), Vec::from_iter(names)));
        let (class, last_seen) = (Class { meta: meta.into(), lack: None }, Time::UNIX_EPOCH);
        self.closed.push(ClassUsage { class, amount: Decimal::ZERO, records: 0, last_seen });
    }

    /// The names that were noted, of the sort that is lacking.
    pub fn names_seen(&self, lack: Lack) -> &[String] {
        let key = if matches!(lack, Lack::Scores(_)) { SCORES } else { COMPONENTS };
        self.closed.last().and_then(|row| row.class.meta.get(key)).map_or(&[], Vec::as_slice)
    }
}
