//! The single records behind a group's usage, for `explain`.

use fairsync_ledger::Ledger;
use fairsync_model::{RecordShare, Time};
use fairsync_planner::Attribution;
use fairsync_policy::Policy;

use crate::Result;

/// For each of a group's rules, the `most` records that count most, up to the mark `last_record`.
/// Unlike a plan, this reads every record.
pub async fn largest_records(
    ledger: &Ledger,
    policy: &Policy,
    group: &str,
    (at, last_record): (Time, i64),
    most: usize,
) -> Result<Vec<RecordShare>> {
    let rules =
        policy.rules.iter().filter(|rule| rule.members.iter().any(|member| member.group == group));
    let mut lists = Vec::new();
    for rule in rules.filter(|_| most > 0) {
        for (metering, consumed) in [(rule.kind.contributed(), false), (rule.kind.consumed(), true)]
        {
            lists.extend(metering.map(|m| {
                (rule, consumed, Attribution::new(policy, m, at), Vec::<RecordShare>::new())
            }));
        }
    }
    let Some(from) = lists.iter().map(|(_, _, attribution, _)| attribution.query.from).min() else {
        return Ok(Vec::new());
    };
    let visit = ledger.visit((from, at), last_record, |record| {
        for (rule, consumed, attribution, top) in &mut lists {
            let share = attribution
                .of(&record)
                .filter(|(owner, _, amount)| *owner == group && amount.millionths() > 0);
            let Some((_, cluster, amount)) = share else { continue };
            let rank = top.partition_point(|other| {
                (amount, &other.record_id) < (other.amount, &record.record_id)
            });
            if rank < most {
                let share = RecordShare {
                    rule: rule.name.clone(),
                    consumed: *consumed,
                    record_id: record.record_id.clone(),
                    cluster: cluster.to_owned(),
                    start_time: record.start_time,
                    stop_time: record.stop_time,
                    amount,
                };
                top.insert(rank, share);
                top.truncate(most);
            }
        }
    });
    visit.await?;
    Ok(lists.into_iter().flat_map(|(.., top)| top).collect())
}
