//! What a metering makes of single records.

use fairsync_model::{Decimal, Record, Time, UsageQuery};
use fairsync_policy::{Group, GroupIndex, Metering, Policy, Source};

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
        let (source, (index, _)) = self.source_of(record)?;
        let group = &self.policy.groups[index.find(&record.meta)?];
        Some((&group.name, &source.name, self.amount(record)?))
    }

    /// Whether a record counts for this group, or for one below it.
    pub fn counts_for(&self, record: &Record, group: &str) -> bool {
        let groups = &self.policy.groups;
        let owner = self.source_of(record).and_then(|(_, (index, _))| index.find(&record.meta));
        owner.is_some_and(|owner| {
            Group::ancestors(groups, owner).chain([owner]).any(|at| groups[at].name == group)
        })
    }

    fn source_of(&self, record: &Record) -> Option<(&'a Source, &(GroupIndex<'a>, Vec<Term>))> {
        let mut sources = self.metering.sources.iter().zip(&self.readers);
        sources.find(|(source, _)| source.matcher.matches(&record.meta))
    }

    /// How much a record counts, be it of no group.
    pub fn amount(&self, record: &Record) -> Option<Decimal> {
        let (source, (_, terms)) = self.source_of(record)?;
        let cost = |term: &Term| {
            let share = |query: &UsageQuery| query.share_of(record, source.max_open.seconds());
            let (class, amount) = share(&term.query)?;
            let later = term.later.as_ref().and_then(share).map_or(0, |(_, amount)| amount);
            Some(term.cost(&record.meta, scored(term, class.lack, amount - later)?))
        };
        let amount =
            weighted(&terms.iter().filter_map(cost).reduce(|sum, cost| sum + cost)?, source);
        Some(in_seconds(&amount))
    }
}

/// The first of the site's own clusters that a record belongs to, and its group there.
pub fn group_and_cluster<'a>(
    policy: &'a Policy,
    record: &Record,
) -> Option<(Option<&'a str>, &'a str)> {
    let mut sources = policy.clusters.iter().map(|cluster| &cluster.source);
    let source = sources.find(|source| source.matcher.matches(&record.meta))?;
    let group = GroupIndex::on(&policy.groups, source).find(&record.meta);
    Some((group.map(|at| &*policy.groups[at].name), &source.name))
}
