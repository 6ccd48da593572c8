//! What is odd about one cluster's records.

use std::collections::BTreeSet;

use fairsync_model::text::{count, excerpt, printable, some_of};
use fairsync_model::{Lack, RuleUsage, SITE_ID, UsageTable};
use fairsync_policy::Source;

use super::amounts::{in_seconds, weighted};
use super::reading::{Meter, Reading};

impl Meter<'_> {
    pub(super) fn warn(
        &self,
        source: &Source,
        table: &UsageTable,
        reading: &Reading,
        report: &RuleUsage,
        warnings: &mut Vec<String>,
    ) {
        let cluster = &source.name;
        let mut warn = |text: String| warnings.push(format!("rule {}: {text}", self.rule.name));
        if reading.last_seen.is_none() {
            let classes =
                table.closed.iter().map(|r| &r.class).chain(table.open.iter().map(|r| &r.class));
            let sites: BTreeSet<_> =
                classes.filter_map(|c| c.meta.get(SITE_ID)).flatten().collect();
            let sites: Vec<String> = sites.into_iter().map(|site| printable(site)).collect();
            let known = if sites.is_empty() { "none".to_owned() } else { some_of(&sites) };
            warn(format!(
                "no record matches {cluster} ({}); site_id values seen: {known}",
                source.matcher
            ));
        }
        if !reading.unassigned_ids.is_empty() {
            let amount = report.show(in_seconds(&weighted(&reading.unassigned, source)));
            let names: Vec<&String> = reading.unassigned_ids.iter().collect();
            let (names, hint) = (some_of(&names), self.case_hint(source, table));
            warn(format!("{amount} on {cluster} match no group (group_id {names}){hint}"));
        }
        for (&lack, records) in &reading.lacking {
            let records = count(records, "record");
            warn(format!(
                "{records} on {cluster} left out: {}{}",
                self.describe(lack),
                seen(table, lack)
            ));
        }
        if reading.defaulted > 0 {
            let records = count(reading.defaulted, "record");
            warn(format!(
                "{records} on {cluster} counted with default_score{}",
                seen(table, Lack::Scores(0))
            ));
        }
        if !reading.expired.is_empty() {
            warn(format!(
                "{} on {cluster} open for longer than max_open ({}), and counted only that long: {}",
                count(reading.expired.len(), "record"),
                source.max_open,
                some_of(&reading.expired)
            ));
        }
    }

    fn describe(&self, lack: Lack) -> String {
        let factors = self.metering.measure.0.iter().enumerate();
        match lack {
            Lack::Scores(missing) => {
                let lacked = factors.filter(|(index, _)| missing >> index & 1 == 1);
                let names: Vec<_> =
                    lacked.filter_map(|(_, factor)| factor.score.as_ref()).collect();
                format!("missing the score {}; set default_score to count them", some_of(&names))
            }
            Lack::Component(index) => {
                let factor = self.metering.measure.0.get(usize::from(index));
                format!("missing the component {}", factor.map_or("", |factor| &factor.component))
            }
            Lack::Unfinished => {
                "a cumulative amount counts only once its record has stopped".into()
            }
            Lack::TooLarge => "the measure is above 10^15".to_owned(),
        }
    }
}

/// What such records have instead.
fn seen(table: &UsageTable, lack: Lack) -> String {
    let names = Vec::from_iter(table.names_seen(lack).iter().map(|name| printable(name)));
    match lack {
        _ if names.is_empty() => String::new(),
        Lack::Scores(_) => format!("; scores seen: {}", some_of(&names)),
        Lack::Component(_) => format!("; components seen: {}", excerpt(&names.join(", "), 200)),
        _ => String::new(),
    }
}
