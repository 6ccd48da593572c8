//! What a metering makes of single records.

use fairsync_model::{Decimal, Record, Time, UsageQuery};
use fairsync_policy::{GroupIndex, Metering, Policy, Source};

use super::amounts::{in_seconds, scored, weighted};
use crate::queries::query;
use crate::terms::{Term, terms};

pub struct Attribution<'a> {
    policy: &'a Policy,
    metering: &'a Metering,
    pub query: UsageQuery,
    /// For each source.
    readers: Vec<(GroupIndex<'a>, Vec<Term>)>,
}

impl<'a> Attribution<'a> {
    pub fn new(policy: &'a Policy, metering: &'a Metering, at: Time) -> Self {
        let query = query(policy, metering, at);
        let reader = |source: &Source| {
            (GroupIndex::on(&policy.groups, source), terms(metering, source, &query))
        };
        let readers = metering.sources.iter().map(reader).collect();
        Self { policy, metering, query, readers }
    }

    /// The group and cluster that a record counts for, and how much, in weighted amount-seconds.
    pub fn of(&self, record: &Record) -> Option<(&'a str, &'a str, Decimal)> {
        let mut sources = self.metering.sources.iter().zip(&self.readers);
        let (source, (index, terms)) =
            sources.find(|(source, _)| source.matcher.matches(&record.meta))?;
        let group = &self.policy.groups[index.find(&record.meta)?];
        let cost = |term: &Term| {
            let share = |query: &UsageQuery| query.share_of(record, source.max_open.seconds());
            let (class, amount) = share(&term.query)?;
            let later = term.later.as_ref().and_then(share).map_or(0, |(_, amount)| amount);
            Some(term.cost(&record.meta, scored(term, class.lack, amount - later)?))
        };
        let amount =
            weighted(&terms.iter().filter_map(cost).reduce(|sum, cost| sum + cost)?, source);
        Some((&group.name, &source.name, in_seconds(&amount)))
    }
}

/// The first of the site's own clusters that a record belongs to, and its group there.
pub fn group_and_cluster<'a>(
    policy: &'a Policy,
    record: &Record,
) -> Option<(Option<&'a str>, &'a str)> {
    let mut sources = policy.clusters.iter().map(|cluster| &cluster.source);
    let source = sources.find(|source| source.matcher.matches(&record.meta))?;
    let group = GroupIndex::new(&policy.groups, &source.name).find(&record.meta);
    Some((group.map(|at| &*policy.groups[at].name), &source.name))
}
