//! What the target's queue says of each member.

use fairsync_model::{ClusterKind, Demand, Setting, SlurmSetting};

use crate::case::Case;

/// Each member's jobs, with those below it, if they were observed.
pub fn demand(case: &Case) -> Option<Vec<Demand>> {
    let rule = case.rule;
    // Slurm's queue is read by account.
    let is_by_object = rule.cluster_kind != ClusterKind::Slurm
        || matches!(
            rule.cluster_kind.setting(&rule.setting)?,
            Setting::Slurm(
                SlurmSetting::Fairshare | SlurmSetting::MaxCores | SlurmSetting::AccountPriority
            )
        );
    let observed = case.inputs.cluster(rule)?.demand.as_ref().filter(|_| is_by_object)?;
    let mut all = vec![Demand::default(); rule.members.len()];
    for (index, member) in rule.members.iter().enumerate().rev() {
        // One system counts a subgroup's jobs for its parent too, and another does not.
        let own = observed.get(&member.object).copied().unwrap_or_default();
        let whole = Demand {
            running: own.running.max(all[index].running),
            idle: own.idle.max(all[index].idle),
        };
        all[index] = whole;
        if let Some(above) = member.parent.map(|parent| &mut all[parent]) {
            above.running = above.running.saturating_add(whole.running);
            above.idle = above.idle.saturating_add(whole.idle);
        }
    }
    Some(all)
}
