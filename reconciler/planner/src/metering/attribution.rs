//! What a metering makes of single records.

use fairsync_model::{Decimal, Record, Time, UsageQuery};
use fairsync_policy::{GroupIndex, Metering, Policy, Source};

use super::amounts::{in_seconds, scored, weighted};
use crate::queries::query;

pub struct Attribution<'a> {
    policy: &'a Policy,
    metering: &'a Metering,
    pub query: UsageQuery,
    indexes: Vec<GroupIndex<'a>>,
}

impl<'a> Attribution<'a> {
    pub fn new(policy: &'a Policy, metering: &'a Metering, at: Time) -> Self {
        let index = |source: &Source| GroupIndex::new(&policy.groups, &source.name);
        let indexes = metering.sources.iter().map(index).collect();
        Self { policy, metering, query: query(policy, metering, at), indexes }
    }

    /// The group and cluster that a record counts for, and how much, in weighted amount-seconds.
    pub fn of(&self, record: &Record) -> Option<(&'a str, &'a str, Decimal)> {
        let mut sources = self.metering.sources.iter().zip(&self.indexes);
        let (source, index) = sources.find(|(source, _)| source.matcher.matches(&record.meta))?;
        let group = &self.policy.groups[index.find(&record.meta)?];
        let (class, amount) = self.query.share_of(record, source.max_open.seconds())?;
        let amount = weighted(&scored(self.metering, class.lack, amount)?, source);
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
