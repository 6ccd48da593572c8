//! What entitles each member of a rule, before a range or a total makes values of it.

use fairsync_model::text::grouped;
use fairsync_model::{Decimal, MILLION, stamp};
use fairsync_policy::{Family, Rule, Window};
use num_bigint::BigUint;
use num_traits::Zero;

use crate::exact::{big, percent};
use crate::metering::{Metered, SCALE};

/// Those of one family.
pub struct Weights {
    pub members: Vec<Weight>,
    /// The weight that is shown as 1.
    pub scale: BigUint,
    /// Why nobody has any weight. At the top of the tree, the rule then holds.
    pub void: Option<String>,
}

pub struct Weight {
    pub amount: BigUint,
    /// One line for the plan.
    pub reason: String,
    pub steps: Vec<String>,
}

/// Who is compared, in words.
pub fn rivals(rule: &Rule, family: &Family) -> String {
    let parent = family.parent.map(|parent| &rule.members[parent].group);
    parent.map_or("all groups".to_owned(), |parent| format!("the subgroups of {parent}"))
}

impl Weights {
    pub fn sum(&self) -> BigUint {
        self.members.iter().map(|weight| &weight.amount).sum()
    }

    /// For a family at the top, or a rule that knows none.
    pub fn unless_void(mut self) -> Result<Self, String> {
        self.void.take().map_or(Ok(self), Err)
    }

    /// What each member gave.
    pub fn contributed(rule: &Rule, family: &Family, given: &Metered, window: Window) -> Self {
        let sum = given.sum(&family.members);
        let (total, rivals, when) = (given.show(&sum), rivals(rule, family), window.phrase());
        let period = format!("from {} to {}", stamp(given.report.from), stamp(given.report.to));
        let members = family.members.iter().map(|&member| {
            let amount = given.sums[member].clone();
            let (reason, steps) = rule.explain(|| {
                let share = percent(&amount, &sum);
                let mut steps: Vec<_> =
                    given.steps[member].iter().map(|part| format!("contributed {part}")).collect();
                steps.push(format!("that is {share} of the {total} that {rivals} gave {period}"));
                (format!("{share} of {total} {when}"), steps)
            });
            Weight { amount, reason, steps }
        });
        let void = sum.is_zero().then(|| match window {
            Window::Last(span) => format!("no group contributed in the last {span}"),
            _ => format!("no group contributed {when}"),
        });
        // Shown in hours, as in the lines above.
        let scale = big(if given.report.cumulative { SCALE } else { SCALE * 3_600 });
        Self { members: members.collect(), scale, void }
    }

    /// Each member's declared share.
    pub fn declared(shares: &[Decimal], is_terse: bool) -> Self {
        let total = Decimal::from_millionths(shares.iter().map(|share| share.millionths()).sum());
        let whole = big(total.millionths());
        let members = shares.iter().map(|&share| {
            let amount = big(share.millionths());
            if is_terse {
                return Weight { amount, reason: String::new(), steps: Vec::new() };
            }
            let reason = format!("{} of {} shares", grouped(share), grouped(total));
            let steps = vec![format!("the policy declares {reason}: {}", percent(&amount, &whole))];
            Weight { amount, reason, steps }
        });
        let void = whole.is_zero().then(|| "all shares are 0".to_owned());
        Self { members: members.collect(), scale: big(MILLION), void }
    }
}
