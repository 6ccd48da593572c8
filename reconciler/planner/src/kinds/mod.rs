//! The kinds of rule. Each gives every member a weight or a value, and says how it got there.

pub mod accounts;
mod balance;
mod budget;
mod contribution;
mod fairshare;
mod fixed;
pub mod grants;
mod sharing;
mod softmax;

use fairsync_policy::RuleKind;

use crate::case::{Case, Settled};

pub fn plan(case: &mut Case) -> Settled {
    match &case.rule.kind {
        RuleKind::Contribution(given) => contribution::plan(case, given),
        RuleKind::Fixed(numbers) => fixed::plan(case, numbers),
        RuleKind::Balance { basis, consumed } => balance::plan(case, basis, consumed),
        RuleKind::Sharing(owners) => sharing::plan(case, owners),
        RuleKind::Softmax(terms) => softmax::plan(case, terms),
        RuleKind::Budget(terms) => budget::plan(case, terms),
        RuleKind::Fairshare(terms) => fairshare::plan(case, terms),
        RuleKind::Accounts(_) => fixed::plan(case, &[]),
        RuleKind::Grants(_) => grants::plan(case),
    }
}
