//! Each member's usage, summed over a metering's clusters.

use std::collections::{BTreeMap, HashMap};

use fairsync_model::text::count;
use fairsync_model::{Decimal, Lack, RuleUsage, Span, Time, Usage, UsageTable, stamp};
use fairsync_policy::{Metering, Policy, Rule, Source};
use num_bigint::BigUint;
use num_traits::Zero;

use super::amounts::{in_seconds, weighted};
use super::reading::{Meter, Part, Reading};
use crate::exact::small;
use crate::queries::query;

/// One metering's result for the members of a rule.
pub struct Metered {
    /// Each member's usage, in units of 1/[`SCALE`].
    pub sums: Vec<BigUint>,
    pub total: BigUint,
    /// Each member's usage in words, a line a cluster.
    pub steps: Vec<Vec<String>>,
    pub report: RuleUsage,
    /// Why these figures must not be acted on.
    pub doubt: Option<String>,
}

/// Fails when a source could not be read.
pub fn meter(
    policy: &Policy,
    rule: &Rule,
    metering: &Metering,
    usage: &Usage,
    warnings: &mut Vec<String>,
) -> Result<Metered, String> {
    let meter = Meter { policy, rule, metering, query: query(policy, metering, usage.at) };
    let mut tables: Vec<(&Source, &UsageTable)> = Vec::new();
    for source in &metering.sources {
        match usage.tables.get(&(source.name.clone(), meter.query.clone())) {
            Some(Ok(table)) => tables.push((source, table)),
            Some(Err(error)) => return Err(format!("no usage of {}: {error}", source.name)),
            None => return Err(format!("no usage of {} was read", source.name)),
        }
    }
    let mut metered = meter.start();
    let mut unassigned = BigUint::zero();
    for (position, &(source, table)) in tables.iter().enumerate() {
        let reading = meter.read(source, table, &tables[..position]);
        meter.warn(source, table, &reading, &metered.report, warnings);
        unassigned += weighted(&reading.unassigned, source);
        if reading.last_seen.is_none() {
            metered.doubt = metered.doubt.or_else(|| meter.slip(source, table, usage));
        }
        meter.add(source, &reading, &mut metered);
    }
    metered.total = metered.sums.iter().sum();
    metered.report.unassigned = in_seconds(&unassigned);
    let named = rule.members.iter().zip(&metered.sums);
    metered.report.groups = named.map(|(m, sum)| (m.group.clone(), in_seconds(sum))).collect();
    Ok(metered)
}

impl Meter<'_> {
    fn start(&self) -> Metered {
        let factors = self.metering.measure.0.iter();
        let names = factors.map(|factor| match (factor.component.as_str(), &factor.score) {
            (fairsync_model::CORES, None) => "core".to_owned(),
            (fairsync_model::CORES, Some(score)) => score.clone(),
            (component, None) => component.to_owned(),
            (component, Some(score)) => format!("{component}×{score}"),
        });
        let members = self.rule.members.len();
        Metered {
            sums: vec![BigUint::zero(); members],
            total: BigUint::zero(),
            steps: vec![Vec::new(); members],
            doubt: None,
            report: RuleUsage {
                from: self.query.from,
                to: self.query.to,
                unit: names.collect::<Vec<_>>().join("×"),
                cumulative: self.metering.measure.is_cumulative(),
                groups: BTreeMap::new(),
                unassigned: Decimal::ZERO,
                unmeasured_records: 0,
                last_seen: BTreeMap::new(),
            },
        }
    }

    fn add(&self, source: &Source, reading: &Reading, metered: &mut Metered) {
        let groups = self.policy.groups.iter().enumerate();
        let positions: HashMap<&str, usize> =
            groups.map(|(at, group)| (&*group.name, at)).collect();
        let nothing = Part::default();
        for (index, member) in self.rule.members.iter().enumerate() {
            let part = positions.get(&*member.group).and_then(|at| reading.parts.get(at));
            let Part { amount, records } = part.unwrap_or(&nothing);
            let weighted = weighted(amount, source);
            let mut step = format!(
                "{} on {} in {}",
                metered.report.show(Decimal::from_millionths(small(amount))),
                source.name,
                count(records, "record")
            );
            if let Some(lookahead) = self.metering.lookahead {
                step += &format!(", with running ones counted {lookahead} ahead");
            }
            if source.weight != Decimal::ONE {
                let result = metered.report.show(in_seconds(&weighted));
                step += &format!(", × weight {} = {result}", source.weight);
            }
            metered.steps[index].push(step);
            metered.sums[index] += weighted;
        }
        let lacking: u64 = reading.lacking.values().sum();
        metered.report.unmeasured_records += lacking;
        metered.report.last_seen.insert(source.name.clone(), reading.last_seen);
        let none_measured = lacking > 0 && reading.parts.is_empty() && reading.unassigned.is_zero();
        let unmeasurable = (none_measured && !reading.lacking.keys().eq([&Lack::Unfinished]))
            .then(|| format!("no record of {} can be measured", source.name));
        let stale = self.staleness(source, reading.last_seen);
        metered.doubt = metered.doubt.take().or(stale).or(unmeasurable);
    }

    fn staleness(&self, source: &Source, last_seen: Option<Time>) -> Option<String> {
        let limit = self.rule.guards.stale_after?;
        match last_seen {
            None => Some(format!("{} has never shown life (stale_after: {limit})", source.name)),
            Some(seen) if self.query.to - seen >= limit.delta() => Some(format!(
                "{} has shown no life for {}, since {} (stale_after: {limit})",
                source.name,
                Span::roughly(seen, self.query.to),
                stamp(seen)
            )),
            Some(_) => None,
        }
    }
}
