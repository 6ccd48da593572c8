//! One cluster's records, sorted into groups.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fairsync_model::text::printable;
use fairsync_model::{Class, GROUP_ID, Lack, Span, Time, UsageQuery, UsageTable};
use fairsync_policy::{GroupIndex, Metering, Policy, Rule, Source};
use num_bigint::BigUint;
use num_traits::Zero;

use super::amounts::scored;

/// One metering of one rule, and what the ledgers were asked for it.
pub struct Meter<'a> {
    pub policy: &'a Policy,
    pub rule: &'a Rule,
    pub metering: &'a Metering,
    pub query: UsageQuery,
}

/// A group's usage on one cluster, before the cluster's weight.
#[derive(Default)]
pub struct Part {
    pub amount: BigUint,
    pub records: u64,
}

#[derive(Default)]
pub struct Reading {
    /// By the group's position in the policy.
    pub parts: HashMap<usize, Part>,
    /// The usage that matches no group, and its `group_id`s.
    pub unassigned: BigUint,
    pub unassigned_ids: BTreeSet<String>,
    /// How many records cannot be measured, by reason.
    pub lacking: BTreeMap<Lack, u64>,
    /// How many were counted with a default score.
    pub defaulted: u64,
    /// The ids of records that have been open for longer than `max_open`.
    pub expired: Vec<String>,
    pub last_seen: Option<Time>,
}

impl Meter<'_> {
    pub(super) fn read(
        &self,
        source: &Source,
        table: &UsageTable,
        earlier: &[(&Source, &UsageTable)],
    ) -> Reading {
        let index = GroupIndex::new(&self.policy.groups, &source.name);
        // A record that two listed clusters match counts for the first.
        let taken = |class: &Class| {
            earlier.iter().any(|(s, t)| t.origin == table.origin && s.matcher.matches(&class.meta))
        };
        let mut reading = Reading::default();
        for row in table.closed.iter().filter(|row| source.matcher.matches(&row.class.meta)) {
            reading.last_seen = reading.last_seen.max(Some(row.last_seen));
            if !taken(&row.class) {
                self.count(&mut reading, &index, &row.class, row.amount.millionths(), row.records);
            }
        }
        for open in table.open.iter().filter(|open| source.matcher.matches(&open.class.meta)) {
            let start = open.start_time.timestamp();
            let expiry = start + source.max_open.seconds();
            let stop = expiry.min(self.query.to.timestamp());
            reading.last_seen = reading.last_seen.max(Time::from_timestamp(stop, 0));
            if taken(&open.class) {
                continue;
            }
            if expiry < self.query.to.timestamp() {
                reading.expired.push(printable(&open.record_id));
            }
            let ahead = self.metering.lookahead.filter(|_| stop < expiry).map_or(0, Span::seconds);
            let seconds = stop + ahead - start.max(self.query.from.timestamp());
            if seconds > 0 {
                let amount = open.per_second.millionths().saturating_mul(seconds.into());
                self.count(&mut reading, &index, &open.class, amount, 1);
            }
        }
        reading
    }

    fn count(
        &self,
        reading: &mut Reading,
        index: &GroupIndex,
        class: &Class,
        amount: i128,
        records: u64,
    ) {
        if records == 0 && amount == 0 {
            return;
        }
        let Some(amount) = scored(self.metering, class.lack, amount) else {
            class.lack.inspect(|&lack| *reading.lacking.entry(lack).or_default() += records);
            return;
        };
        if class.lack.is_some() {
            reading.defaulted += records;
        }
        if let Some(group) = index.find(&class.meta) {
            let part = reading.parts.entry(group).or_default();
            part.amount += amount;
            part.records += records;
        } else if !amount.is_zero() {
            reading.unassigned += amount;
            let name = class.meta.get(GROUP_ID).map_or("(none)".to_owned(), |ids| ids.join("+"));
            reading.unassigned_ids.insert(printable(&name));
        }
    }
}
