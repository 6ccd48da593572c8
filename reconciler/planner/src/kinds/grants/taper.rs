//! Near the end of a grant, a group may run only on as many cores as what is left can hold.
//!
//! A block alone would not do: when jobs end early it is lifted, and a whole cluster fills again.

use fairsync_model::{Amounts, CORES, Component, Decimal, MILLION, Meta, Time};
use fairsync_policy::{Grants, Rule};

use crate::metering::Prices;

/// In percent of what is granted.
const LAST_PART: i128 = 5;

pub fn is_near_end(amounts: &Amounts) -> bool {
    amounts.free() * 100 < amounts.granted.millionths() * LAST_PART
}

/// The cores on the rule's cluster, with how they are worked out. Nothing where cores are free.
pub fn cores(
    rule: &Rule,
    terms: &Grants,
    amounts: &Amounts,
    at: Time,
) -> Option<(Decimal, String)> {
    let (limit, sources) = (terms.hold_running?, &terms.spent.sources);
    let own = sources.iter().find(|source| source.name == rule.cluster)?;
    let unweighted = Prices::at(own, at).rate(&Meta::new(), &[Component::unscored(CORES, 1)]);
    let price = unweighted.millionths().checked_mul(own.weight.millionths())? / MILLION;
    let each = price.checked_mul(i128::from(limit.seconds()) * sources.len() as i128)?;
    let allowed = i32::try_from((amounts.free() * 3_600).checked_div(each)?).ok()?;
    // Or the last hours could never be spent.
    let cores = allowed.max((amounts.held == Decimal::ZERO).into());
    let floor = if cores > allowed { ", and with no job running 1" } else { "" };
    let [free, price] = [amounts.free(), price].map(Decimal::from_millionths);
    let how = format!(
        "{free} / ({} × {price} a core-hour × {limit}) allows {allowed}{floor}",
        fairsync_model::text::count(sources.len(), "cluster")
    );
    Some((Decimal::whole(cores.into()), how))
}
