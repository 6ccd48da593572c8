//! A month's jobs, summed as APEL wants them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use fairsync_ledger::Ledger;
use fairsync_model::{Record, Time};
use fairsync_policy::apel::{Apel, Messages};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::job::JobRow;
use crate::mapper::EXCLUDED;
use crate::{Job, Key, Mapper, Month, Result, Totals, message};

const MOST_UNFOLDED: usize = 20_000;

/// The records that cannot be reported for one reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Unreported {
    pub count: u64,
    /// The first ones.
    pub record_ids: Vec<String>,
    #[serde(skip)]
    pub earliest_end: Option<Time>,
}

/// The individual jobs of one day, in a form that tells whether any has changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Day {
    pub jobs: u64,
    pub checksum: u128,
}

#[derive(Clone, Debug, Default)]
pub struct SiteTally {
    /// Sums that are not yet in `rows`, by their key's address: comparing its texts for every job
    /// would be slow.
    unfolded: HashMap<usize, (Arc<Key>, Totals)>,
    /// By folded key: the first of its spellings, and its totals.
    rows: BTreeMap<Key, (Key, Totals)>,
    /// By days since 1970; only where individual jobs are sent.
    pub(crate) days: BTreeMap<i64, Day>,
    pub(crate) job_rows: BTreeMap<i64, BTreeSet<JobRow>>,
    /// By reason.
    pub unreported: BTreeMap<String, Unreported>,
    /// The records that `exclude` leaves out.
    pub excluded: u64,
}

impl SiteTally {
    pub fn summaries(&self) -> impl Iterator<Item = &(Key, Totals)> {
        self.rows.values()
    }

    pub fn by_vo(&self) -> BTreeMap<String, Totals> {
        self.by(|key| &key.vo)
    }

    pub fn by_submit_host(&self) -> BTreeMap<String, Totals> {
        self.by(|key| &key.submit_host)
    }

    fn by(&self, field: impl Fn(&Key) -> &Option<String>) -> BTreeMap<String, Totals> {
        let mut sums = BTreeMap::<_, (String, Totals)>::new();
        for (folded, (key, totals)) in &self.rows {
            let first = || (field(key).clone().unwrap_or_default(), Totals::default());
            sums.entry(field(folded)).or_insert_with(first).1 += *totals;
        }
        sums.into_values().collect()
    }

    fn add(&mut self, job: Job) {
        let totals = Totals::of(&job);
        let address = Arc::as_ptr(&job.key).addr();
        self.unfolded.entry(address).or_insert((job.key, Totals::default())).1 += totals;
        if self.unfolded.len() >= MOST_UNFOLDED {
            self.fold();
        }
    }

    fn fold(&mut self) {
        for (_, (key, totals)) in self.unfolded.drain() {
            let first = || (Key::clone(&key), Totals::default());
            let (spelling, sum) = self.rows.entry(key.folded()).or_insert_with(first);
            *sum += totals;
            if *key < *spelling {
                spelling.clone_from(&key);
            }
        }
    }
}

/// Every site of a mapping, with or without jobs.
#[derive(Clone, Debug)]
pub struct Tally(pub BTreeMap<String, SiteTally>);

pub(crate) fn day_of(job: &Job) -> i64 {
    job.end / 86_400
}

impl Tally {
    /// `listed` is how many ids to keep for each reason that records are not reported for.
    pub async fn take(
        ledger: &Ledger,
        apel: &Apel,
        month: Month,
        now: Time,
        listed: usize,
    ) -> Result<Self> {
        let mut sites: BTreeMap<_, _> =
            apel.sites.keys().map(|site| (site.clone(), SiteTally::default())).collect();
        each_job(ledger, apel, month, now, |site, record, job| {
            let Some(tally) = sites.get_mut(site) else { return Ok(()) };
            match job {
                Ok(job) => {
                    if apel.messages == Messages::Jobs {
                        let digest = Sha256::digest(message::job(site, &job));
                        let number =
                            digest.iter().fold(0, |sum: u128, &byte| sum << 8 | u128::from(byte));
                        let day = tally.days.entry(day_of(&job)).or_default();
                        *day =
                            Day { jobs: day.jobs + 1, checksum: day.checksum.wrapping_add(number) };
                        tally.job_rows.entry(day_of(&job)).or_default().insert(JobRow::of(&job));
                    }
                    tally.add(job);
                }
                Err(why) if why == EXCLUDED => tally.excluded += 1,
                Err(why) => {
                    let unreported = tally.unreported.entry(why).or_default();
                    unreported.count += 1;
                    unreported.earliest_end =
                        unreported.earliest_end.into_iter().chain(record.stop_time).min();
                    if unreported.record_ids.len() < listed {
                        unreported.record_ids.push(record.record_id.clone());
                    }
                }
            }
            Ok(())
        })
        .await?;
        sites.values_mut().for_each(SiteTally::fold);
        Ok(Self(sites))
    }
}

/// Shows `visit` each record of the mapping's sites that ended in `month`, in constant memory.
/// It fails if some of them have been pruned.
pub(crate) async fn each_job(
    ledger: &Ledger,
    apel: &Apel,
    month: Month,
    now: Time,
    mut visit: impl FnMut(&str, &Record, Result<Job, String>) -> Result<()>,
) -> Result<()> {
    let from = month.start().max(apel.publish_since);
    let mut mapper = Mapper::new(apel, now);
    let map = |record: &Record, common: &mut Option<_>| match mapper.map(record, common) {
        Some((site, job)) => visit(site, record, job),
        None => Ok(()),
    };
    ledger.each_stopped((from, month.next().start()), map).await?;
    // Asked last, since records may be pruned while they are read.
    match ledger.horizon().await? {
        Some(horizon) if horizon >= from => Err(fairsync_ledger::Error::Pruned(horizon).into()),
        _ => Ok(()),
    }
}
