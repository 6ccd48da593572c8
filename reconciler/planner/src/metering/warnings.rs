//! What is odd about one cluster's records.

use std::collections::BTreeSet;

use fairsync_model::text::{count, printable, some_of};
use fairsync_model::{Lack, PARTITION, QOS, RuleUsage, SITE_ID, UsageTable};
use fairsync_policy::{Rule, Source};

use super::amounts::{in_seconds, weighted};
use super::reading::{Meter, Reading, seen};

impl Meter<'_> {
    pub(super) fn warn(
        &self,
        rule: &Rule,
        source: &Source,
        table: &UsageTable,
        reading: &Reading,
        report: &RuleUsage,
        warnings: &mut Vec<String>,
    ) {
        let cluster = &source.name;
        let mut warn = |text: String| warnings.push(format!("rule {}: {text}", rule.name));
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
        miscased_prices(source, table).into_iter().for_each(&mut warn);
        for (lack, records) in &reading.lacking {
            let records = count(records, "record");
            warn(format!("{records} on {cluster} left out: {lack}"));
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
}

/// Records that would have a price of their own, but for the case of a name.
fn miscased_prices(source: &Source, table: &UsageTable) -> BTreeSet<String> {
    let Some(tariff) = &source.tariff else { return BTreeSet::new() };
    let lists = [
        (PARTITION, Vec::from_iter(tariff.partition_prices.keys())),
        (QOS, Vec::from_iter(tariff.qos_factors.keys())),
    ];
    let classes =
        table.closed.iter().map(|row| &row.class).chain(table.open.iter().map(|open| &open.class));
    let mut found = BTreeSet::new();
    for class in classes.filter(|class| source.matcher.matches(&class.meta)) {
        for (key, listed) in &lists {
            for value in
                class.meta.get(*key).into_iter().flatten().filter(|value| !listed.contains(value))
            {
                found.extend(listed.iter().find(|name| name.eq_ignore_ascii_case(value)).map(|name| {
                    format!("on {}, the {key} `{}` pays the general prices: the policy spells it `{name}`", source.name, printable(value))
                }));
            }
        }
    }
    found
}
