//! `budget`: the core limit that makes a grant last.

use std::ops::Range;

use fairsync_model::text::{grouped, hours, some_of};
use fairsync_model::{Decimal, Figure, Figures, MILLION, Time, Value, stamp};
use fairsync_policy::{Budget, Rule};

use crate::Inputs;
use crate::case::{Case, Settled, Verdict};
use crate::exact::{big, percent, ratio, small};
use crate::metering::{Metered, SCALE, meter, unit};
use crate::values::Wanted;

/// One group's grant, and what it has spent of it. Amounts are the measure's seconds, in millionths.
struct Spending<'a> {
    terms: &'a Budget,
    period: Range<Time>,
    grant: i128,
    spent: i128,
    /// Up to when `spent` is known.
    known: Time,
    /// What they are in, such as core-hours.
    unit: &'a str,
    /// What a core-hour has cost so far, where the measure is not cores and the limit is.
    per_core: Option<Decimal>,
}

pub fn plan(case: &mut Case, terms: &Budget) -> Settled {
    let Inputs { policy, usage, .. } = case.inputs;
    // Whatever is odd about these records was said when they were charged.
    let cores =
        terms.cores.as_ref().map(|cores| meter(policy, case.rule, cores, usage, &mut Vec::new()));
    let spent = cores.transpose().and_then(|cores| Ok((case.consumed.readable()?, cores)));
    let (spent, cores) =
        spent.map_or_else(|why| (Err(why), None), |(spent, cores)| (Ok(spent), cores));
    let verdict = judge(case.inputs, case.rule, terms, spent, cores.as_ref());
    let is_not_over = terms.schedule.period(case.inputs.at).end > case.inputs.at;
    let is_idle = |wanted: &Wanted| {
        wanted.value == Decimal::ZERO
            && is_not_over
            && wanted.figures.get(&Figure::BudgetLeftCoreHours) != Some(&Decimal::ZERO)
    };
    let members = case.rule.members.iter().zip(&verdict.members);
    let idle = Vec::from_iter(
        members
            .filter(|(_, own)| own.as_ref().is_some_and(is_idle))
            .map(|(member, _)| &member.group),
    );
    if !idle.is_empty() {
        case.warnings.push(format!(
            "rule {} allows {} no core, although the grant is not spent: a budget paces cores evenly from its start; to let a group spend its hours when it likes, use the kind `grants`",
            case.rule.name,
            some_of(&idle)
        ));
    }
    case.settle(verdict).headed("Budget", "Core limit")
}

fn judge(
    inputs: Inputs,
    rule: &Rule,
    terms: &Budget,
    spent: Result<&Metered, String>,
    cores: Option<&Metered>,
) -> Verdict {
    let unit = format!("{}-hours", unit(&terms.spent));
    let period = terms.schedule.period(inputs.at);
    let doubt = spent.as_ref().map_or_else(|why| Some(why.clone()), |spent| spent.doubt.clone());
    let wanted = |(index, member): (usize, _)| {
        let grant = terms.core_hours[index].millionths() * 3_600;
        let per_core = spent
            .as_ref()
            .ok()
            .zip(cores)
            .map(|(spent, cores)| ratio(&spent.sums[index], &cores.sums[index]));
        let per_core = per_core.filter(|&cost| cost > Decimal::ZERO);
        let mut spending = Spending {
            terms,
            period: period.clone(),
            grant,
            spent: 0,
            known: inputs.at,
            unit: &unit,
            per_core,
        };
        let parts = spent.as_ref().ok().map(|spent| spending.charge(spent, index, inputs.usage.at));
        let mut wanted = match spending.why_stopped(inputs.at, parts.is_some()) {
            Some(why) => stop(why),
            None if doubt.is_none() => spending.pace(inputs.at),
            // Not even a part of the usage is known, as when it is in the archive.
            None if parts.is_none() => return None,
            None => spending.ceiling(inputs.at, inputs.standing_value(&rule.key(member))?)?,
        };
        if let Some(parts) = parts {
            let parts = parts.iter().map(|part| format!("spent {part}"));
            wanted.steps = parts.chain(spending.describe()).chain(wanted.steps).collect();
            wanted.figures = spending.figures();
        }
        Some(wanted)
    };
    let members: Vec<_> = rule.members.iter().enumerate().map(wanted).collect();
    let is_over =
        |wanted: &Option<Wanted>| wanted.as_ref().is_some_and(|wanted| wanted.falls_at_once);
    Verdict { held: doubt.filter(|_| !members.iter().all(is_over)), members }
}

fn stop(reason: String) -> Wanted {
    let steps = vec![format!("{reason}, so the limit is 0")];
    Wanted { falls_at_once: true, ..Wanted::new(Decimal::ZERO, reason, steps) }
}

fn in_hours(amount: i128) -> String {
    hours(Decimal::from_millionths(amount))
}

fn seconds(from: Time, to: Time) -> i128 {
    (to - from).num_seconds().into()
}

impl Spending<'_> {
    /// Books what a member had spent at `taken_at`, and gives that in words.
    fn charge<'m>(&mut self, spent: &'m Metered, member: usize, taken_at: Time) -> &'m [String] {
        self.known = taken_at.max(self.period.start);
        // Usage that was taken in before this period began holds nothing of it.
        if taken_at <= self.period.start {
            return &[];
        }
        self.spent = small(&(&spent.sums[member] / big(SCALE / MILLION)));
        &spent.steps[member]
    }

    /// Why nothing may run. No doubt about usage matters: missing records only add to what is spent.
    fn why_stopped(&self, at: Time, is_charged: bool) -> Option<String> {
        if at < self.period.start {
            Some(format!("the grant begins at {}", stamp(self.period.start)))
        } else if at >= self.period.end {
            Some(format!("the grant ended at {}", stamp(self.period.end)))
        } else if is_charged && self.left() == 0 {
            Some(format!("the grant of {} {} is spent", in_hours(self.grant), self.unit))
        } else {
            None
        }
    }

    /// For a rule that holds: the true pace is no faster than the known one, so a limit above that
    /// must come down.
    fn ceiling(&self, at: Time, limit: &Value) -> Option<Wanted> {
        let mut most = self.pace(at);
        most.reason += "; the most that can be right while the rule holds";
        (limit.is_unlimited() || limit.number() > Some(most.value)).then_some(most)
    }

    fn left(&self) -> i128 {
        (self.grant - self.spent).max(0)
    }

    /// When the grant would be spent at the average pace so far, if within a thousand years.
    fn projected_end(&self) -> Option<Time> {
        let elapsed = seconds(self.period.start, self.known);
        let lasts =
            (self.spent > 0).then(|| small(&(big(elapsed) * big(self.grant) / big(self.spent))))?;
        let lasts = i64::try_from(lasts).ok().filter(|&lasts| lasts < 1 << 35)?;
        Time::from_timestamp(self.period.start.timestamp() + lasts, 0)
    }

    fn describe(&self) -> impl Iterator<Item = String> {
        let unit = self.unit;
        let balance = format!(
            "that is {} of the {} {unit} granted from {} to {}, and leaves {}",
            percent(&big(self.spent), &big(self.grant)),
            in_hours(self.grant),
            stamp(self.period.start),
            stamp(self.period.end),
            in_hours(self.left())
        );
        let end = self.projected_end().filter(|_| self.left() > 0);
        let end =
            end.map(|end| format!("at the average pace so far it would last until {}", stamp(end)));
        [balance].into_iter().chain(end)
    }

    fn figures(&self) -> Figures {
        let core_hours = |amount| Decimal::from_millionths(amount / 3_600);
        let end = self.projected_end().map(|end| Decimal::whole(end.timestamp()));
        let all = [
            (Figure::BudgetSpentCoreHours, core_hours(self.spent)),
            (Figure::BudgetLeftCoreHours, core_hours(self.left())),
        ];
        all.into_iter().chain(end.map(|end| (Figure::BudgetProjectedEnd, end))).collect()
    }

    fn pace(&self, at: Time) -> Wanted {
        let Budget { burst, step, max_cores, .. } = *self.terms;
        let remaining = seconds(self.known, self.period.end).max(1);
        let hours_left = in_hours(remaining * MILLION);
        let (unit, per_core) = (self.unit, self.per_core.unwrap_or(Decimal::ONE));
        let even = small(
            &(big(self.left()) * big(MILLION) / (big(remaining) * big(per_core.millionths()))),
        );
        let rounded = Decimal::from_millionths(even).rounded_down(step.millionths());
        let mut value = rounded.min(max_cores);
        let mut reason = format!("{} {unit} left for {hours_left} hours", in_hours(self.left()));
        let mut steps = vec![format!(
            "limit = {} {unit} / {hours_left} hours = {}",
            in_hours(self.left()),
            grouped(ratio(&big(self.left()), &big(remaining * MILLION)))
        )];
        if self.per_core.is_some() {
            let cores = grouped(Decimal::from_millionths(even));
            steps.push(format!(
                "a core-hour has cost {} so far, so in cores that is {cores}",
                grouped(per_core)
            ));
        } else if self.terms.cores.is_some() {
            steps
                .push("nothing has been charged yet, so a core-hour is taken to cost 1".to_owned());
        }
        if value < rounded {
            steps.push(format!("that is cut to max_cores, {max_cores}"));
        } else if rounded.millionths() < even {
            steps.push(format!("rounded down to a multiple of {step}, that is {rounded}"));
        }
        if let Some(burst) = burst {
            let Range { start, end } = self.period;
            let due =
                big(self.grant) * big(seconds(start, self.known)) / big(seconds(start, end).max(1));
            let ahead = self.spent - small(&due);
            let side = if ahead < 0 { "behind" } else { "ahead of" };
            let lead = format!("spending is {} {unit} {side} an even pace", in_hours(ahead.abs()));
            if ahead < burst.millionths() * 3_600 {
                value = max_cores;
                reason += "; within the burst";
                steps.push(format!(
                    "{lead}, within the burst of {burst}, so the limit is max_cores, {max_cores}"
                ));
            } else {
                steps.push(format!("{lead}, so the burst of {burst} is used up"));
            }
        }
        // Usage is taken in less often than limits are set, and a burst could overrun in between.
        if value.millionths().saturating_mul(seconds(self.known, at)) >= self.left() {
            let mut stopped = stop(format!(
                "at {value} cores since {}, the grant may be spent",
                stamp(self.known)
            ));
            stopped.steps.splice(..0, steps);
            return stopped;
        }
        Wanted::new(value, reason, steps)
    }
}
