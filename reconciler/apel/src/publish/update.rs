//! What one GOCDB site must send, to bring a month at APEL from what it may hold to what is true.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::Time;
use fairsync_policy::apel::{Apel, Messages};
use fairsync_policy::digest;

use crate::job::JobRow;
use crate::tally::Day;
use crate::{Key, Month, Result, SentSite, SiteTally, Totals, message};

pub struct Records {
    /// They set to 0 what was sent and is no longer right.
    pub zeros: Vec<String>,
    pub current: Vec<String>,
}

pub struct Update {
    pub summaries: Records,
    pub syncs: Records,
    /// The days whose individual jobs are sent.
    pub days: BTreeSet<i64>,
    /// Individual jobs that were sent, and no longer would be. APEL cannot be told.
    pub stranded: u64,
    /// Those of them whose stop has changed, and which APEL will therefore hold twice.
    pub doubled: BTreeSet<u64>,
    pub is_needed: bool,
    /// What APEL may hold while this is being sent.
    pub during: SentSite,
    pub after: SentSite,
}

impl Update {
    /// With `again`, all is sent even if nothing has changed.
    pub fn new(
        apel: &Apel,
        site: &str,
        month: Month,
        before: &SentSite,
        tally: &SiteTally,
        now: Time,
        again: bool,
    ) -> Result<Self> {
        let rows = || tally.summaries().filter(|_| apel.messages == Messages::Summaries);
        let hosts = tally.by_submit_host();
        let summaries = rows().map(|(key, totals)| message::summary(site, month, key, totals));
        let summaries: Vec<String> = summaries.collect::<Result<_>>()?;
        let syncs: Vec<String> = hosts
            .iter()
            .map(|(host, totals)| message::sync(site, month, host, totals.jobs))
            .collect();
        let days = tally.days.iter().map(|(day, jobs)| format!("{day} {}", jobs.checksum));
        let clusters = apel.sites.get(site).into_iter().flatten();
        let after = SentSite {
            clusters: clusters.flat_map(crate::sent::marks).collect(),
            keys: rows().map(|(key, _)| key.clone()).collect(),
            submit_hosts: hosts.into_keys().collect(),
            days: tally.days.clone(),
            rows: tally.job_rows.clone(),
            digest: Some(digest(summaries.iter().chain(&syncs).cloned().chain(days))),
            time: Some(now),
            by_vo: tally.by_vo(),
        };

        let zero = |key: &Key| message::summary(site, month, key, &Totals::default());
        let zeros: Vec<String> =
            before.keys.difference(&after.keys).map(zero).collect::<Result<_>>()?;
        let gone = before.submit_hosts.difference(&after.submit_hosts);
        let sync_zeros = gone.map(|host| message::sync(site, month, host, 0)).collect();
        let changed =
            after.days.iter().filter(|&(day, jobs)| again || before.days.get(day) != Some(jobs));
        let days: BTreeSet<i64> = changed.map(|(&day, _)| day).collect();
        let jobs = |days: &BTreeMap<i64, Day>, day| days.get(&day).map_or(0, |day| day.jobs);
        let mut during = SentSite { digest: None, ..before.clone() };
        during.clusters.extend(after.clusters.clone());
        during.keys.extend(after.keys.clone());
        during.submit_hosts.extend(after.submit_hosts.clone());
        for &day in &days {
            let jobs = jobs(&before.days, day).max(jobs(&after.days, day));
            during.days.insert(day, Day { jobs, checksum: 0 });
            during.rows.entry(day).or_default().extend(after.rows.get(&day).into_iter().flatten());
        }
        let lost =
            before.days.iter().map(|(&day, sent)| sent.jobs.saturating_sub(jobs(&after.days, day)));
        let (left_behind, doubled) = left_behind(before, &after);
        Ok(Self {
            summaries: Records { zeros, current: summaries },
            syncs: Records { zeros: sync_zeros, current: syncs },
            days,
            stranded: left_behind.max(lost.sum()),
            doubled,
            is_needed: (again || before.digest != after.digest) && !during.is_blank(),
            during,
            after,
        })
    }
}

/// How many rows of individual jobs were sent and are no longer right, and which of those jobs now
/// have another row.
fn left_behind(before: &SentSite, after: &SentSite) -> (u64, BTreeSet<u64>) {
    let is_current = |day, row| after.rows.get(day).is_some_and(|rows| rows.contains(row));
    let all = before.rows.iter().flat_map(|(day, rows)| rows.iter().map(move |row| (day, row)));
    let old =
        Vec::from_iter(all.filter(|&(day, row)| !is_current(day, row)).map(|(_, row)| row.job()));
    let jobs = BTreeSet::from_iter(&old);
    let current = after.rows.values().flatten().copied().map(JobRow::job);
    (old.len() as u64, current.filter(|job| jobs.contains(job)).collect())
}
