//! What one GOCDB site must send, to bring a month at APEL from what it may hold to what is true.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::Time;
use fairsync_policy::apel::{Apel, Messages};
use fairsync_policy::digest;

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
        }
        let lost =
            before.days.iter().map(|(&day, sent)| sent.jobs.saturating_sub(jobs(&after.days, day)));
        Ok(Self {
            summaries: Records { zeros, current: summaries },
            syncs: Records { zeros: sync_zeros, current: syncs },
            days,
            stranded: lost.sum(),
            is_needed: (again || before.digest != after.digest) && !during.is_blank(),
            during,
            after,
        })
    }
}
