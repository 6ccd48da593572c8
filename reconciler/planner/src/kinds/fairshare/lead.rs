//! How far each group is ahead of its siblings.
//!
//! The arithmetic is in floats, with libm's functions, which give the same bits on every machine.

use fairsync_model::text::grouped;
use fairsync_model::{Decimal, Demand, Figure, Figures, MILLION};
use fairsync_policy::{Fairshare, Family, Rule};
use num_bigint::BigUint;
use num_traits::ToPrimitive;

use super::queue;
use crate::case::Case;
use crate::metering::{Metered, SCALE, meter};
use crate::values::Wanted;
use crate::weights::{Weights, rivals};

/// What a group's present pace counts for, beside its mean pace over the rule's memory. It damps
/// the loop, and keeps the pace of a group that is owed much to about four times its due.
const PACE_WEIGHT: f64 = 0.3;
/// While the mean pace lags behind the present one, as in a young ledger, that weight shrinks with
/// it, down to this part. Otherwise what a group took at the start would be repaid only slowly.
const LEAST_PACE_PART: f64 = 0.2;
/// How far a parent's lead is bent for its subgroups' sake, so that parents that are even
/// still trade places between clusters. It is also what this can cost them, so it is
/// divided by the root of the parent's part of the whole: a small one risks less, and is noisier.
const BEND: f64 = 0.02;
/// No parent is taken to be a smaller part.
const LEAST_PART: f64 = 0.05;
/// The lead of subgroups that bends their parent's by half of that.
const HALF_BEND: f64 = 0.05;
/// Below this lead, about a fifth of their siblings' usage, subgroups are starving. The bend then
/// grows on, until their parent gets onto a cluster that it could otherwise do without.
const STARVING: f64 = -1.5;
/// No lead is larger. A group that is due nothing has this one.
const LARGEST: f64 = 7.0;

pub struct Leads {
    pub members: Vec<Lead>,
    /// From the top down.
    pub families: Vec<Family>,
    pub demand: Option<Vec<Demand>>,
}

/// Fractions are of the member's family.
#[derive(Clone, Default)]
pub struct Lead {
    /// What it is due now.
    pub due: f64,
    /// The same of the whole tree.
    due_of_all: f64,
    /// Of what ran on this cluster lately.
    pub here: f64,
    /// Of what ran on this cluster over the rule's memory.
    pub used_here: f64,
    /// Whether it has had, and is taking, more than its due.
    pub is_ahead: bool,
    /// The logarithm of its usage for its due, over that of its siblings, bent for its subgroups.
    pub score: f64,
    /// The same unbent, with that of the subgroups which set the pace here.
    carried: f64,
    reason: String,
    steps: Vec<String>,
    figures: Figures,
}

/// What is counted for one rule.
struct Counts<'a> {
    case: &'a Case<'a>,
    terms: &'a Fairshare,
    used: &'a Metered,
    recent: Metered,
}

fn float(number: &BigUint) -> f64 {
    number.to_f64().unwrap_or(f64::MAX)
}

pub fn decimal(number: f64) -> Decimal {
    Decimal::from_millionths((number * MILLION as f64).round() as i128)
}

pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}

/// Each over their sum, or all 0.
pub fn fractions(amounts: impl Iterator<Item = f64>) -> Vec<f64> {
    let amounts: Vec<f64> = amounts.collect();
    let sum: f64 = amounts.iter().sum();
    amounts.into_iter().map(|amount| if sum > 0.0 { amount / sum } else { 0.0 }).collect()
}

/// The mean of the highest values, which hold `part` of all weight. Those below are groups that
/// want no more, or that are catching up, and neither sets the pace.
pub fn upper_mean(weighted: impl Iterator<Item = (f64, f64)>, part: f64) -> f64 {
    let mut all: Vec<_> = weighted.collect();
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    let wanted = part * all.iter().map(|&(_, weight)| weight).sum::<f64>();
    let (mut left, mut sum) = (wanted, 0.0);
    for (value, weight) in all {
        let taken = weight.min(left);
        (left, sum) = (left - taken, sum + value * taken);
    }
    if wanted > 0.0 { sum / wanted } else { 0.0 }
}

/// The steady rate at which each member of a family would have used as much.
fn rates(metered: &Metered, family: &Family) -> Vec<f64> {
    let query = &metered.query;
    let seconds = query.accrued(SCALE, query.from.timestamp(), query.to.timestamp()) as f64;
    family.members.iter().map(|&index| float(&metered.sums[index]) / seconds).collect()
}

impl Leads {
    pub fn new(case: &Case, terms: &Fairshare) -> Result<Self, String> {
        let used = case.consumed.trusted()?;
        // Whatever is odd about these records was said when they were first counted.
        let recent = meter(
            case.inputs.policy,
            case.rule,
            &terms.recent,
            case.inputs.usage,
            &mut Vec::new(),
        )?;
        let counts = Counts { case, terms, used, recent };
        let members = vec![Lead::default(); case.rule.members.len()];
        let mut leads =
            Self { members, families: case.rule.families(), demand: queue::demand(case) };
        for family in &leads.families {
            counts.compare(family, &mut leads.members)?;
        }
        for family in leads.families.iter().rev() {
            let Some(parent) = family.parent else { continue };
            let below = family.members.iter().map(|&index| &leads.members[index]);
            let pace = upper_mean(below.map(|lead| (lead.carried, lead.here)), 0.3);
            let pace = leads.first_in_line(family, parent).unwrap_or(pace);
            leads.members[parent].bend(pace, case.rule);
        }
        let queues = leads.members.iter_mut().zip(leads.demand.iter().flatten());
        case.rule.explain(|| {
            queues.for_each(|(lead, demand)| lead.note_queue(*demand, &case.rule.cluster))
        });
        Ok(leads)
    }

    /// Where none of a family runs here: the lead of the one that would get its first core.
    fn first_in_line(&self, family: &Family, parent: usize) -> Option<f64> {
        let demand = self.demand.as_ref().filter(|all| all[parent].running == 0)?;
        let waiting = family.members.iter().filter(|&&index| demand[index].idle > 0);
        waiting.map(|&index| self.members[index].carried).min_by(f64::total_cmp)
    }
}

impl Counts<'_> {
    /// Its parent has been compared before it.
    fn compare(&self, family: &Family, leads: &mut [Lead]) -> Result<(), String> {
        let of =
            |sums: &[BigUint]| fractions(family.members.iter().map(|&index| float(&sums[index])));
        let (means, paces, here) =
            (rates(self.used, family), rates(&self.recent, family), of(&self.recent.here));
        let (past, present) = (means.iter().sum::<f64>(), paces.iter().sum::<f64>());
        // A young ledger's mean pace is too low.
        let all = past.max(present);
        let gots = fractions(means.iter().copied());
        let rate =
            |index| decimal(all * gots[family.members.partition_point(|&other| other < index)]);
        let had = self.case.dues(&[]).consumed(family, rate, self.used.query.to);
        let declared = self.due(family, had.to_f64(), true)?;
        let declared = if family.parent.is_none() { declared.unless_void()? } else { declared };
        let capacity = self.capacity(family, all, (&means, &paces), &here);
        let [then, now] = [true, false].map(|over_span| self.due(family, capacity, over_span));
        let (then, now) = (self.in_force(family, &then?), self.in_force(family, &now?));
        let then = |slot: usize| if then[slot] > 0.0 { then[slot] } else { now[slot] };
        let pace_weight = PACE_WEIGHT * (past / all).max(LEAST_PACE_PART);
        let ahead = |slot: usize| {
            (now[slot] > 0.0)
                .then(|| means[slot] / then(slot) + pace_weight * paces[slot] / now[slot])
        };
        let aheads: Vec<Option<f64>> = (0..family.members.len()).map(ahead).collect();
        let level = upper_mean(
            aheads.iter().zip(&paces).filter_map(|(ahead, &pace)| Some(((*ahead)?, pace))),
            1.0,
        );
        let even = past + pace_weight * present;
        let level = if level > 0.0 { level } else { even };
        let (used_here, pace) = (of(&self.used.here), of(&self.recent.sums));
        self.case.rule.explain(|| self.describe(family, declared, leads));
        let family_part = family.parent.map_or(1.0, |parent| leads[parent].due_of_all);
        for (slot, &index) in family.members.iter().enumerate() {
            let lead = &mut leads[index];
            lead.score = match aheads[slot] {
                None => LARGEST,
                Some(_) if level <= 0.0 => 0.0,
                Some(ahead) => libm::log(ahead / level).clamp(-LARGEST, LARGEST),
            };
            (lead.due, lead.here, lead.used_here) = (now[slot], here[slot], used_here[slot]);
            lead.due_of_all = family_part * now[slot];
            (lead.carried, lead.is_ahead) =
                (lead.score, aheads[slot].is_none_or(|ahead| ahead > even));
            if self.case.rule.is_terse {
                continue;
            }
            if capacity != all && self.terms.contributed.is_none() {
                lead.steps.push(format!(
                    "pledges come first, so its standing goes by its {} of a rate of {capacity:.1}: the pledges, and for each share what those with shares that set the pace here take",
                    percent(now[slot])
                ));
            }
            lead.steps.push(match aheads[slot] {
                None => "it is due nothing now, so it comes last".to_owned(),
                Some(_) if level <= 0.0 => "none of them has used anything, so they are even".to_owned(),
                Some(ahead) => format!(
                    "lately it takes {0} of what they run; by past and present together it stands at {1:.3} × {2} / {3} + {4:.3} × {0} / {5} = {6} of its due",
                    percent(pace[slot]),
                    past / even,
                    percent(gots[slot]),
                    percent(then(slot)),
                    1.0 - past / even,
                    percent(now[slot]),
                    percent(ahead / even)
                ),
            });
        }
        Ok(())
    }

    fn due(&self, family: &Family, capacity: f64, over_span: bool) -> Result<Weights, String> {
        let (case, capacity) = (self.case, &Ok(decimal(capacity)));
        match &self.terms.contributed {
            Some(given) => Ok(Weights::contributed(
                case.rule,
                family,
                case.contributed.trusted()?,
                given.window,
            )),
            None if over_span => case.dues(&[]).over(family, capacity, &self.used.query),
            None => case.dues(&[]).at(family, capacity, case.inputs.at),
        }
    }

    /// As fractions. Siblings of which none is due anything are equals.
    fn in_force(&self, family: &Family, due: &Weights) -> Vec<f64> {
        let weigh =
            |(&index, weight): (&usize, &crate::weights::Weight)| match self.case.absences[index] {
                Some(_) => 0.0,
                None if due.void.is_some() => 1.0,
                None => float(&weight.amount),
            };
        fractions(family.members.iter().zip(&due.members).map(weigh))
    }

    /// What to divide so that pledges come first: they, and for each share what a share gets from
    /// those that set the pace here. The sum of all usage would not do, since a pledge may lie
    /// idle, and a group with shares may have a cluster to itself.
    fn capacity(
        &self,
        family: &Family,
        all: f64,
        (means, paces): (&[f64], &[f64]),
        here: &[f64],
    ) -> f64 {
        let (inputs, members) = (self.case.inputs, &self.case.rule.members);
        let groups =
            family.members.iter().map(|&index| &inputs.policy.groups[members[index].position]);
        let dues: Vec<_> =
            groups.map(|g| (g.pledge(inputs.at).to_f64(), g.share(inputs.at).to_f64())).collect();
        let (pledged, shares) =
            dues.iter().fold((0.0, 0.0), |sum, due| (sum.0 + due.0, sum.1 + due.1));
        if pledged == 0.0 {
            return all;
        }
        let taken =
            fractions(means.iter().zip(paces).map(|(mean, pace)| mean + PACE_WEIGHT * pace));
        let per_share = dues.iter().enumerate().filter(|(_, due)| due.1 > 0.0).map(
            |(slot, (pledge, share))| {
                ((taken[slot] * all - pledge).max(0.0) / share, here[slot] + 1e-6)
            },
        );
        pledged + (shares * upper_mean(per_share, 0.5)).max(0.01 * all.max(pledged))
    }

    /// Due, got and owed, as a group's leader would ask for them.
    fn describe(&self, family: &Family, due: Weights, leads: &mut [Lead]) {
        let (used, rule, when) = (self.used, self.case.rule, self.terms.consumed.window.phrase());
        let dues = fractions(due.members.iter().map(|weight| float(&weight.amount)));
        let gots = fractions(family.members.iter().map(|&index| float(&used.sums[index])));
        let (all, rivals) = (used.sum(&family.members), rivals(rule, family));
        let of_whole = [Figure::Due, Figure::Delivered].map(|figure| {
            family
                .parent
                .and_then(|parent| leads[parent].figures.get(&figure))
                .map_or(1.0, |part| part.to_f64())
        });
        for (slot, (&index, weight)) in family.members.iter().zip(due.members).enumerate() {
            let (lead, due, got) = (&mut leads[index], dues[slot], gots[slot]);
            let owed = ((due - got) * float(&all) / SCALE as f64).round();
            lead.reason = format!("due {}, got {} {when}", percent(due), percent(got));
            lead.steps = weight.steps;
            lead.steps.extend(used.steps[index].iter().map(|part| format!("consumed {part}")));
            lead.steps.push(format!(
                "of the {} that {rivals} consumed {when}, it was due {} and got {}: it {} {}",
                used.show(&all),
                percent(due),
                percent(got),
                if owed < 0.0 { "is ahead by" } else { "is owed" },
                used.report.show(decimal(owed.abs()))
            ));
            let owed = owed / used.report.shown_unit().1 as f64;
            let figures = [
                (Figure::Due, due * of_whole[0]),
                (Figure::Delivered, got * of_whole[1]),
                (Figure::OwedHours, owed),
            ];
            lead.figures = figures.map(|(figure, number)| (figure, decimal(number))).into();
        }
    }
}

impl Lead {
    /// `below` is the lead of the subgroups that would gain or lose by a change here.
    fn bend(&mut self, below: f64, rule: &Rule) {
        let unit = BEND / libm::sqrt(self.due_of_all.max(LEAST_PART));
        let bend = unit * (below / (below.abs() + HALF_BEND) + 2.0 * (below - STARVING).min(0.0));
        (self.score, self.carried) = (self.score + bend, self.carried + below);
        if bend.abs() >= 0.0005 && !rule.is_terse {
            let (side, way) = if bend > 0.0 { ("ahead", "higher") } else { ("behind", "lower") };
            let step = format!(
                "those of its subgroups that run or wait here are {side}, so here it is taken to stand {} {way}",
                percent(bend.abs())
            );
            self.steps.push(step);
        }
    }

    fn note_queue(&mut self, demand: Demand, cluster: &str) {
        self.figures.insert(Figure::IdleCores, Decimal::whole(demand.idle));
        let figure = |figure| self.figures.get(&figure).map_or(0.0, |part: &Decimal| part.to_f64());
        let is_short = figure(Figure::OwedHours) > 0.0
            && figure(Figure::Delivered) < 0.95 * figure(Figure::Due);
        self.steps.push(match demand.idle {
            0 if is_short => format!("it has no job waiting on {cluster}, so no value here can get it its due"),
            0 => format!("it has no job waiting on {cluster}"),
            _ if is_short && self.here > 0.9 => format!(
                "it already gets {} of what it and its siblings run on {cluster}, so there is no room here to repay it",
                percent(self.here)
            ),
            cores => format!("its jobs wait for {} cores on {cluster}", grouped(cores)),
        });
    }

    /// Puts its standing before the steps to a value.
    pub fn explain(self, wanted: &mut Wanted) {
        let reasons = [self.reason, std::mem::take(&mut wanted.reason)];
        wanted.reason =
            reasons.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("; ");
        wanted.steps.splice(..0, self.steps);
        wanted.figures.extend(self.figures);
    }
}
