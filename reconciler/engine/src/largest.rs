//! The single records behind a group's usage, for `explain`.

use fairsync_ledger::Ledger;
use fairsync_model::{Record, RecordShare, Time};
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
    let (mut rankings, mut seen) = (Vec::new(), Vec::new());
    for rule in rules.filter(|_| most > 0) {
        for (metering, consumed) in [(rule.kind.contributed(), false), (rule.kind.consumed(), true)]
        {
            // The targets of one rule often count the same usage.
            let Some(metering) =
                metering.filter(|&own| !seen.contains(&(&rule.name, consumed, own)))
            else {
                continue;
            };
            seen.push((&rule.name, consumed, metering));
            let attribution = Attribution::new(policy, metering, at);
            rankings.push(Ranking { rule: &rule.name, consumed, attribution, top: Vec::new() });
        }
    }
    let Some(from) = rankings.iter().map(|ranking| ranking.attribution.query.from).min() else {
        return Ok(Vec::new());
    };
    let visit = ledger.visit((from, at), last_record, |record| {
        rankings.iter_mut().for_each(|ranking| ranking.consider(&record, group, most));
    });
    visit.await?;
    Ok(rankings.into_iter().flat_map(|ranking| ranking.top).collect())
}

/// The largest records so far, of what one rule counts as contributed or as consumed.
struct Ranking<'a> {
    rule: &'a str,
    consumed: bool,
    attribution: Attribution<'a>,
    top: Vec<RecordShare>,
}

impl Ranking<'_> {
    fn consider(&mut self, record: &Record, group: &str, most: usize) {
        if !self.attribution.counts_for(record, group) {
            return;
        }
        let counted = self.attribution.of(record).filter(|(.., amount)| amount.millionths() > 0);
        let Some((_, cluster, amount)) = counted else { return };
        let rank = self.top.partition_point(|other| {
            (amount, &other.record_id) < (other.amount, &record.record_id)
        });
        if rank < most {
            let share = RecordShare {
                rule: self.rule.to_owned(),
                consumed: self.consumed,
                record_id: record.record_id.clone(),
                cluster: cluster.to_owned(),
                start_time: record.start_time,
                stop_time: record.stop_time,
                amount,
            };
            self.top.insert(rank, share);
            self.top.truncate(most);
        }
    }
}
