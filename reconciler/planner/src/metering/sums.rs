//! Each member's usage, summed over a metering's clusters.

use std::collections::BTreeMap;

use fairsync_model::text::{count, hours};
use fairsync_model::{
    Decimal, MILLION, RuleUsage, Span, Time, Usage, UsageQuery, day_or_stamp, stamp,
};
use fairsync_policy::{Metering, Policy, Rule, Source};
use num_bigint::BigUint;
use num_traits::Zero;

use super::amounts::{in_seconds, mean_rate, weighted};
use super::reading::{Answer, Meter, Part, Reading};
use crate::exact::{big, small};

/// One metering's result for the members of a rule.
pub struct Metered {
    /// Each member's usage with that of all groups below it, in units of 1/[`SCALE`].
    pub sums: Vec<BigUint>,
    /// Likewise, on the rule's own target alone.
    pub here: Vec<BigUint>,
    pub query: UsageQuery,
    /// Each member's usage in words, a line a cluster.
    pub steps: Vec<Vec<String>>,
    pub report: RuleUsage,
    /// Why these figures must not be acted on.
    pub doubt: Option<String>,
}

impl Metered {
    /// What these members used together.
    pub fn sum(&self, members: &[usize]) -> BigUint {
        members.iter().map(|&member| &self.sums[member]).sum()
    }

    /// With its unit.
    pub fn show(&self, sum: &BigUint) -> String {
        self.report.show(in_seconds(sum))
    }

    /// The steady rate at which a member would have used as much.
    pub fn mean_rate(&self, member: usize) -> Decimal {
        mean_rate(&(&self.sums[member] / big(MILLION)), &self.query)
    }
}

/// Fails when a source could not be read.
pub fn meter(
    policy: &Policy,
    rule: &Rule,
    metering: &Metering,
    usage: &Usage,
    warnings: &mut Vec<String>,
) -> Result<Metered, String> {
    let meter = Meter::new(policy, metering, usage.at);
    let answers = meter.answers(usage)?;
    let mut metered = meter.start(rule);
    let mut unassigned = BigUint::zero();
    for (position, (source, own)) in answers.iter().enumerate() {
        let reading = meter.read(source, own, &answers[..position]);
        meter.warn(rule, source, own[0].table, &reading, &metered.report, warnings);
        unassigned += weighted(&reading.unassigned, source);
        if reading.last_seen.is_none() {
            metered.doubt = metered.doubt.or_else(|| meter.slip(source, own[0].table, usage));
        }
        meter.add(rule, source, own, &reading, &mut metered);
    }
    metered.report.unassigned = in_seconds(&unassigned);
    let named = rule.members.iter().zip(&metered.sums);
    metered.report.groups = named.map(|(m, sum)| (m.group.clone(), in_seconds(sum))).collect();
    Ok(metered)
}

/// What a metering sums, in the singular.
pub fn unit(metering: &Metering) -> String {
    let factors = metering.measure.0.iter();
    let names = factors.map(|factor| match (factor.component.as_str(), &factor.score) {
        (fairsync_model::CORES, None) => "core".to_owned(),
        (fairsync_model::CORES, Some(score)) => score.clone(),
        (component, None) => component.to_owned(),
        (component, Some(score)) => format!("{component}×{score}"),
    });
    metering.currency.clone().unwrap_or_else(|| names.collect::<Vec<_>>().join("×"))
}

impl Meter<'_> {
    fn start(&self, rule: &Rule) -> Metered {
        let members = rule.members.len();
        Metered {
            sums: vec![BigUint::zero(); members],
            here: vec![BigUint::zero(); members],
            query: self.query.clone(),
            steps: vec![Vec::new(); members],
            doubt: None,
            report: RuleUsage {
                from: self.query.from,
                to: self.query.to,
                unit: unit(self.metering),
                parents: rule.parents(),
                half_life: self.query.half_life,
                cumulative: self.metering.measure.is_cumulative(),
                groups: BTreeMap::new(),
                unassigned: Decimal::ZERO,
                unmeasured_records: 0,
                last_seen: BTreeMap::new(),
            },
        }
    }

    fn add(
        &self,
        rule: &Rule,
        source: &Source,
        answers: &[Answer],
        reading: &Reading,
        metered: &mut Metered,
    ) {
        for (index, member) in rule.members.iter().enumerate() {
            let Part { amounts, records } = &reading.parts[member.position];
            let amount: BigUint = amounts.iter().sum();
            let weighted = weighted(&amount, source);
            let step = rule.explain(|| {
                let show = |amount| metered.report.show(Decimal::from_millionths(small(amount)));
                let mut step =
                    format!("{} on {} in {}", show(&amount), source.name, count(records, "record"));
                let next = self.policy.groups.get(member.position + 1);
                if next.is_some_and(|next| next.parent == Some(member.position)) {
                    step += ", its subgroups' included";
                }
                if let Some(half_life) = self.query.half_life {
                    step += &format!(", halved for each {half_life} of age");
                }
                if source.tariff.is_some() && !amount.is_zero() {
                    step += &format!(" ({})", self.itemised(answers, amounts));
                }
                if let Some(lookahead) = self.metering.lookahead {
                    step += &format!(", with running ones counted {lookahead} ahead");
                }
                if source.weight != Decimal::ONE {
                    let result = metered.report.show(in_seconds(&weighted));
                    step += &format!(", × weight {} = {result}", source.weight);
                }
                Some(step)
            });
            metered.steps[index].extend(step);
            if source.name == rule.cluster {
                metered.here[index].clone_from(&weighted);
            }
            metered.sums[index] += weighted;
        }
        metered.report.unmeasured_records += reading.lacking.values().sum::<u64>();
        metered.report.last_seen.insert(source.name.clone(), reading.last_seen);
        let unmeasurable =
            reading.unmeasurable.then(|| format!("no record of {} can be measured", source.name));
        let stale = self.staleness(rule, source, reading.last_seen);
        metered.doubt = metered.doubt.take().or(stale).or(unmeasurable);
    }

    /// What a charge is made of.
    fn itemised(&self, answers: &[Answer], amounts: &[BigUint]) -> String {
        let mut items = BTreeMap::<_, BigUint>::new();
        for (Answer { term, .. }, amount) in
            answers.iter().zip(amounts).filter(|(_, amount)| !amount.is_zero())
        {
            *items.entry((term.subject(), term.query.from)).or_default() += amount;
        }
        let items = items.iter().map(|(&(subject, from), amount)| {
            let since = if from > self.query.from {
                format!(" at the prices from {}", day_or_stamp(from))
            } else {
                String::new()
            };
            format!("{} for {subject}{since}", hours(Decimal::from_millionths(small(amount))))
        });
        items.collect::<Vec<_>>().join(", ")
    }

    fn staleness(&self, rule: &Rule, source: &Source, last_seen: Option<Time>) -> Option<String> {
        let limit = rule.guards.stale_after?;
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
