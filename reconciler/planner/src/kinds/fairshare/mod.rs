//! `fairshare`: each group gets its due over all clusters, as far as demand and placement allow.
//!
//! `lead` works out how far each group is ahead of its siblings. A setting then either divides the
//! cluster, or orders its queue.

mod divide;
mod fair_tree;
mod lead;
mod order;
mod queue;

use fairsync_model::{Setting, SlurmSetting};
use fairsync_policy::{Fairshare, Form};

use crate::case::{Case, Settled, Weighed};
pub use lead::Leads;
pub use order::precedence;

pub fn plan(case: &mut Case, terms: &Fairshare) -> Settled {
    let weighed = match Leads::new(case, terms) {
        Ok(leads) => values(case, terms, leads),
        Err(why) => Err(why).into(),
    };
    case.settle_weighed(weighed).headed("Fairshare", "Value")
}

fn values(case: &Case, terms: &Fairshare, leads: Leads) -> Weighed {
    let rule = case.rule;
    let is_fair_tree =
        rule.cluster_kind.setting(&rule.setting) == Some(Setting::Slurm(SlurmSetting::Fairshare));
    let mut weighed = match rule.form {
        _ if is_fair_tree => fair_tree::values(case, &leads),
        Form::Range { min, max, .. } if rule.spec.is_rank => {
            Ok(order::ranks(case, &leads, min, max)).into()
        }
        _ => divide::values(case, &leads, terms.lending_headroom),
    };
    let members = weighed.values.iter_mut().flatten().zip(leads.members);
    rule.explain(|| members.for_each(|(wanted, lead)| lead.explain(wanted)));
    weighed
}
