//! Every group's usage on each cluster, without the words that a rule's members get.

use fairsync_model::{Decimal, Span, Time, Usage};
use fairsync_policy::{Metering, Policy};
use num_bigint::BigUint;

use super::amounts::{in_seconds, weighted};
use super::reading::Meter;

pub struct ClusterUsage {
    pub cluster: String,
    /// By position in the policy, in amount-seconds. A group's includes that of all below it.
    pub groups: Vec<Decimal>,
    pub last_seen: Option<Time>,
    /// It has records, and none that can be measured.
    pub is_unmeasurable: bool,
}

/// Fails when a cluster's usage is not among `usage`, or could not be read.
pub fn by_cluster(
    policy: &Policy,
    metering: &Metering,
    usage: &Usage,
) -> Result<Vec<ClusterUsage>, String> {
    to_limits(policy, metering, usage, None)
}

/// With `to_limit`, running jobs count up to their time limit, which is that where they have none.
pub fn to_limits(
    policy: &Policy,
    metering: &Metering,
    usage: &Usage,
    to_limit: Option<Span>,
) -> Result<Vec<ClusterUsage>, String> {
    let meter = Meter { to_limit, ..Meter::new(policy, metering, usage.at) };
    let answers = meter.answers(usage)?;
    let cluster = |position: usize| {
        let (source, own) = &answers[position];
        let reading = meter.read(source, own, &answers[..position]);
        let amounts = reading.parts.iter().map(|part| part.amounts.iter().sum::<BigUint>());
        ClusterUsage {
            cluster: source.name.clone(),
            groups: amounts.map(|amount| in_seconds(&weighted(&amount, source))).collect(),
            last_seen: reading.last_seen,
            is_unmeasurable: reading.unmeasurable,
        }
    };
    Ok((0..answers.len()).map(cluster).collect())
}
