//! For a setting that divides a cluster, such as a quota.
//!
//! Each group is given what it runs here now, times a factor that falls with its lead. The cluster
//! itself then remembers the correction, so no error needs to last, and no state is kept.

use fairsync_model::{ACCEPT_SURPLUS, Decimal, Demand, HtcondorSetting, Setting, Value};
use fairsync_policy::Family;
use num_bigint::BigUint;
use num_traits::FromPrimitive;

use super::lead::{Leads, percent, upper_mean};
use crate::case::{Case, Weighed};
use crate::quotas::lend;
use crate::weights::{Weight, Weights};

/// A lead of 1% takes a fifth off the factor.
const GAIN: f64 = 24.0;
const LEAST_FACTOR: f64 = 1.0 / 64.0;
const MOST_FACTOR: f64 = 4.0;
/// Under a cap, for a group that may not want more: what it does not use stands idle.
const MOST_FACTOR_IF_IDLE: f64 = 1.15;
/// The part of its due that a group is offered where it does not run, so that it can begin.
const FOOTHOLD: f64 = 0.01;
/// Shared out among siblings, and added to what each runs before the factor and taken off after it.
/// A factor alone would take long to move a group onto a cluster, and never move one off it.
const LEVER: f64 = 0.15;

pub fn values(case: &Case, leads: &Leads, lending_headroom: Option<Decimal>) -> Weighed {
    // A value that stands may hold a loan.
    let standing = lending_headroom.is_none().then(|| case.standing());
    let mut weighed = case.weighed_near(standing.as_deref(), &|family, _| {
        Ok(weigh(case, leads, family, lending_headroom.is_some()))
    });
    if let Some(headroom) = lending_headroom {
        weighed.values =
            weighed.values.and_then(|mut parts| lend(case, &mut parts, headroom).map(|()| parts));
    }
    weighed
}

fn weigh(case: &Case, leads: &Leads, family: &Family, lends: bool) -> Weights {
    let all = || family.members.iter().map(|&index| &leads.members[index]);
    let level = upper_mean(all().map(|lead| (lead.score, lead.here + FOOTHOLD * lead.due)), 0.5);
    let is_unused = all().all(|lead| lead.here == 0.0);
    let weight = |&index: &usize| {
        let lead = &leads.members[index];
        let waits = leads.demand.as_ref().map(|all| all[index].idle > 0);
        let is_cap = !lends && is_cap(case, index);
        // HTCondor serves the subgroup that holds least of its own quota, so the quota of one
        // that has no job here is lost to its siblings even with surplus.
        let is_away =
            !lends && leads.demand.as_ref().is_some_and(|all| all[index] == Demand::default());
        let leaves_idle = is_away || (is_cap && waits == Some(false));
        let (most, most_offer) = if leaves_idle || (is_cap && waits.is_none()) {
            (MOST_FACTOR_IF_IDLE, 1.0)
        } else {
            (MOST_FACTOR, 2.0)
        };
        let full = libm::exp2(-GAIN * (lead.score - level)).max(LEAST_FACTOR);
        let start = if is_unused { lead.due } else { lead.here };
        // A group that is far behind gets its whole due at once, unless that would lie idle.
        let offer = lead.due * (FOOTHOLD * if leaves_idle { 1.0 } else { full }).min(most_offer);
        let factor = full.min(most);
        // Only where a weight of 0 leaves no core idle.
        let levers = !(is_cap || lends || is_unused || is_away);
        let lever = if levers { LEVER / family.members.len() as f64 } else { 0.0 };
        let offer = if levers && full < 1.0 { 0.0 } else { offer };
        let moved = ((start + lever) * factor - lever).max(0.0);
        let amount = if lead.due == 0.0 { 0.0 } else { offer.max(moved) };
        let step = || match is_unused {
            _ if lead.due == 0.0 => "so its weight is 0".to_owned(),
            _ if moved < offer => {
                let why = match leaves_idle {
                    true => "it has no job waiting here".to_owned(),
                    false => format!(
                        "it runs little here, and stands at {} of those who set the pace here",
                        percent(libm::exp(lead.score - level))
                    ),
                };
                format!(
                    "{why}, so its weight is an offer: its due of {} × {:.3} = {}",
                    percent(lead.due),
                    offer / lead.due,
                    percent(offer)
                )
            }
            _ if levers => format!(
                "it has {} of what runs here lately, and stands at {} of those who set the pace here, which gives a factor of {factor:.3}: its weight is max(0, ({0} + {2}) × {factor:.3} − {2}) = {3}",
                percent(start),
                percent(libm::exp(lead.score - level)),
                percent(lever),
                percent(amount)
            ),
            is_unused => format!(
                "{}, {}, × {factor:.2} for standing at {} of those who set the pace here, is a weight of {}",
                match is_unused {
                    true => "nothing has run here lately, so its due",
                    false => "its part of what runs here lately",
                },
                percent(start),
                percent(libm::exp(lead.score - level)),
                percent(amount)
            ),
        };
        let steps = case.rule.explain(|| vec![step()]);
        Weight { amount: fixed_point(amount), reason: String::new(), steps }
    };
    Weights {
        members: family.members.iter().map(weight).collect(),
        scale: fixed_point(1.0),
        void: None,
    }
}

pub fn fixed_point(number: f64) -> BigUint {
    BigUint::from_f64(libm::ldexp(number, 64)).unwrap_or_default()
}

/// Whether the member cannot run beyond its value, even on cores that nobody wants.
fn is_cap(case: &Case, index: usize) -> bool {
    let rule = case.rule;
    match rule.cluster_kind.setting(&rule.setting) {
        Some(Setting::Htcondor(HtcondorSetting::Quota | HtcondorSetting::DynamicQuota)) => {
            let reading =
                case.inputs.cluster(rule).and_then(|cluster| cluster.settings.get(ACCEPT_SURPLUS));
            let observed = reading.and_then(|reading| {
                reading.values.get(&rule.members[index].object).or(reading.unlisted.as_ref())
            });
            // No surplus is HTCondor's default, and to assume it costs nothing if the queue is seen.
            let is_queue_seen = case.inputs.cluster(rule).is_some_and(|seen| seen.demand.is_some());
            let is_refused = observed.map_or(is_queue_seen, |flag| *flag != Value::whole(1));
            rule.accept_surplus.map_or(is_refused, |accepts| !accepts)
        }
        Some(Setting::Slurm(_) | Setting::Csv2(_) | Setting::Cobald(_)) => true,
        Some(Setting::Kubernetes(_) | Setting::Openstack(_)) => rule.hard_quota().is_some(),
        Some(Setting::Htcondor(_) | Setting::Custom) | None => false,
    }
}
