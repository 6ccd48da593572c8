//! What two records of one job say together.

use fairsync_model::{Component, Record, SUBMIT_TIME, TIME_LIMIT, parse_time, stamp};

/// Which of two records is believed where they differ.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Believe {
    Stored,
    New,
}

pub struct Together {
    /// Has the id and the times of the stored record.
    pub record: Record,
    /// Whether the two gave different values for one fact.
    pub differ: bool,
}

/// Every fact of either. Of the components in `totals`, which grow during a run, the larger counts.
pub fn together(stored: &Record, new: &Record, believe: Believe, totals: &[&str]) -> Together {
    let (mut record, mut differ) = (stored.clone(), false);
    let mut takes_new = |is_different: bool| {
        differ |= is_different;
        is_different && believe == Believe::New
    };
    for (key, values) in &new.meta {
        let is_better = record.meta.get(key).is_none_or(|known| {
            match (is_well_spelt(key, known), is_well_spelt(key, values)) {
                (false, true) => true,
                (true, false) => false,
                _ => takes_new(known != values),
            }
        });
        if is_better {
            record.meta.insert(key.clone(), values.clone());
        }
    }
    for (index, component) in new.components.iter().enumerate() {
        // A record may hold one name twice.
        let is_namesake = |other: &&Component| other.name == component.name;
        let earlier = new.components[..index].iter().filter(is_namesake).count();
        let mut namesakes = record.components.iter_mut().filter(|own| own.name == component.name);
        let Some(known) = namesakes.nth(earlier) else {
            record.components.insert(index.min(record.components.len()), component.clone());
            continue;
        };
        if totals.contains(&&*known.name) {
            known.amount = known.amount.max(component.amount);
        } else if takes_new(known.amount != component.amount) {
            known.amount = component.amount;
        }
        for score in &component.scores {
            match known.scores.iter_mut().find(|own| own.name == score.name) {
                Some(own) if takes_new(own.value != score.value) => own.value = score.value,
                Some(_) => {}
                None => known.scores.push(score.clone()),
            }
        }
    }
    Together { record, differ }
}

/// A CSV column or a collector's field of such a name may have been stored as it was written.
fn is_well_spelt(key: &str, values: &[String]) -> bool {
    match (key, values) {
        (SUBMIT_TIME, [text]) => parse_time(text).is_ok_and(|time| stamp(time) == *text),
        (TIME_LIMIT, [text]) => text.parse::<u64>().is_ok(),
        _ => true,
    }
}
