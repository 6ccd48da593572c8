//! Reading an AUDITOR, which has no sums, and which answers 200 whatever becomes of its database.

use std::collections::{BTreeMap, HashSet};

use fairsync_base::web;
use fairsync_ledger::{Ledger, OnClash, Stored};
use fairsync_model::text::grouped;
use fairsync_model::{
    Class, ClassUsage, Decimal, OpenRecord, Record, Time, UsageQuery, UsageTable,
};
use reqwest::Method;

use super::{Endpoint, RecordStream};

const PAGE: usize = 20_000;
/// Records held at once: the open ones, or those that share one stop.
const MOST_HELD: usize = 1_000_000;

fn in_query(time: Time) -> String {
    time.format("%Y-%m-%dT%H:%M:%S%.fZ").to_string()
}

impl Endpoint {
    /// Shows `take` each record of a list. `limit` is asked for, and held to.
    async fn each_record(
        &self,
        query: &str,
        limit: Option<usize>,
        mut take: impl FnMut(Record) + Send,
    ) -> Result<(), String> {
        let name = self.name();
        let ending = limit.map(|limit| format!("&limit={limit}")).unwrap_or_default();
        let request = self.request(Method::GET, &format!("/records?{query}{ending}"))?;
        let mut response = self.server().send(request).await?;
        let (mut stream, mut count) = (RecordStream::default(), 0);
        while let Some(piece) = response.chunk().await.map_err(web::describe)? {
            let foreign = |why| format!("{name} sent something that is not a record: {why}");
            let records = stream.push(&piece).map_err(foreign)?;
            count += records.len();
            if let Some(limit) = limit.filter(|&limit| count > limit) {
                return Err(format!(
                    "{name} sent more than the {limit} records that were asked for"
                ));
            }
            records.into_iter().for_each(&mut take);
        }
        if stream.is_whole() { Ok(()) } else { Err(format!("the answer of {name} was cut short")) }
    }

    /// The open records, and then those that stopped last.
    pub async fn latest_records(&self, most: usize) -> Result<Vec<Record>, String> {
        let mut found = Vec::new();
        self.each_record("sort_by[desc]=stop_time", Some(most), |record| found.push(record))
            .await?;
        Ok(found)
    }

    /// Shows that the database answers, by the one column that has an index.
    pub(super) async fn check_any_record(&self) -> Result<(), String> {
        let mut is_there = false;
        self.each_record("sort_by[asc]=record_id", Some(1), |_| is_there = true).await?;
        if is_there { Ok(()) } else { Err(self.no_record()) }
    }

    fn no_record(&self) -> String {
        format!("{} returned no record at all; is its database down?", self.name())
    }

    /// The limit to try after one that was too small for the records that are `what`.
    fn raised(&self, limit: usize, what: &str) -> Result<usize, String> {
        if limit >= MOST_HELD {
            let most = grouped(MOST_HELD);
            return Err(format!("{} has {most} or more records that {what}", self.name()));
        }
        Ok(MOST_HELD.min(limit * 4))
    }

    /// The open records, and the latest stop of any other. No filter finds open records, but
    /// they come first in this order.
    async fn open_records(&self) -> Result<(Vec<Record>, Option<Time>), String> {
        let mut limit = 1_000;
        loop {
            let (mut open, mut latest) = (Vec::new(), None);
            self.each_record("sort_by[desc]=stop_time", Some(limit), |record| {
                if record.stop_time.is_some() {
                    latest = latest.max(record.stop_time)
                } else {
                    open.push(record)
                }
            })
            .await?;
            self.check_health().await?;
            match open.len() {
                0 if latest.is_none() => return Err(self.no_record()),
                found if found < limit || latest.is_some() => return Ok((open, latest)),
                _ => limit = self.raised(limit, "are open")?,
            }
        }
    }

    /// A list in the order of stops is whole only if it reaches the latest stop that is known.
    fn check_whole(&self, reached: Option<Time>, latest: Option<Time>) -> Result<(), String> {
        if reached < latest {
            Err(format!("the list of {} ends early; is its database down?", self.name()))
        } else {
            Ok(())
        }
    }

    pub(super) async fn usage_from_records(
        &self,
        query: &UsageQuery,
    ) -> Result<UsageTable, String> {
        let (mut open, latest) = self.open_records().await?;
        let mut still_open: HashSet<_> =
            open.iter().map(|record| record.record_id.clone()).collect();
        let mut reached = None;
        let mut classes = BTreeMap::<Class, ClassUsage>::new();
        let count = |record: Record| {
            let Some(stop) = record.stop_time else { return };
            reached = reached.max(Some(stop));
            still_open.remove(&record.record_id);
            let Some((class, amount)) =
                query.share_of(&record, 0).filter(|_| stop >= record.start_time)
            else {
                return;
            };
            let row = classes.entry(class.clone()).or_insert(ClassUsage {
                class,
                amount: Decimal::ZERO,
                records: 0,
                last_seen: query.from,
            });
            row.amount = Decimal::from_millionths(row.amount.millionths().saturating_add(amount));
            (row.records, row.last_seen) = (row.records + 1, row.last_seen.max(stop.min(query.to)));
        };
        self.each_record(&format!("stop_time[gt]={}", in_query(query.from)), None, count).await?;
        self.check_whole(reached, latest.filter(|&latest| latest > query.from))?;
        self.check_health().await?;
        open.retain(|record| {
            still_open.contains(&record.record_id)
                && record.start_time.timestamp() < query.to.timestamp()
        });
        let open = open
            .into_iter()
            .map(|record| OpenRecord::new(record, &query.keys, &query.measure))
            .collect();
        Ok(UsageTable { origin: String::new(), closed: classes.into_values().collect(), open })
    }

    /// A scratch ledger with the open records, and those that stopped at `since` or later.
    pub async fn copy_since(&self, since: Time) -> Result<Ledger, String> {
        let failed = |error: fairsync_ledger::Error| error.to_string();
        let ledger = Ledger::scratch().await.map_err(failed)?;
        ledger.put_document("", &self.bookmark(), &since).await.map_err(failed)?;
        self.copy_to(&ledger, false, |_, _| {}).await.map(|()| ledger)
    }

    /// The document that says how far a copy has come.
    fn bookmark(&self) -> String {
        format!("copied from {}", self.name())
    }

    /// Copies all records into `ledger`. It goes on where an earlier copy stopped, unless `afresh`.
    /// `progress` is told what became of each record; nothing, if it is not valid.
    pub async fn copy_to(
        &self,
        ledger: &Ledger,
        afresh: bool,
        mut progress: impl FnMut(&str, Option<Stored>),
    ) -> Result<(), String> {
        let failed = |error: fairsync_ledger::Error| error.to_string();
        let mut store = async |records: Vec<Record>| {
            let (valid, invalid): (Vec<_>, Vec<_>) =
                records.into_iter().partition(|record| record.validate().is_ok());
            invalid.iter().for_each(|record| progress(&record.record_id, None));
            let outcomes = ledger.store(valid.clone(), OnClash::Keep).await.map_err(failed)?;
            valid
                .iter()
                .zip(outcomes)
                .for_each(|(record, outcome)| progress(&record.record_id, Some(outcome)));
            Ok::<_, String>(())
        };
        let (open, latest) = self.open_records().await?;
        store(open).await?;
        let (bookmark, began) = (self.bookmark(), fairsync_model::now());
        let mut reached: Option<Time> =
            ledger.document("", &bookmark).await.map_err(failed)?.filter(|_| !afresh);
        let mut limit = PAGE;
        loop {
            // The last stop is asked for again, since more records may share it.
            let (mut page, from) = (Vec::new(), in_query(reached.unwrap_or_default()));
            self.each_record(
                &format!("stop_time[gte]={from}&sort_by[asc]=stop_time"),
                Some(limit),
                |record| page.push(record),
            )
            .await?;
            let is_last = page.len() < limit;
            let last = page.iter().filter_map(|record| record.stop_time).max().max(reached);
            store(page).await?;
            // A stop in the future must not make the next copy skip what lies before it.
            if let Some(last) = last {
                ledger.put_document("", &bookmark, &last.min(began)).await.map_err(failed)?;
            }
            let is_stuck = std::mem::replace(&mut reached, last) == last;
            if is_last {
                self.check_whole(reached, latest)?;
                return self.check_health().await;
            }
            limit = if is_stuck { self.raised(limit, "stop at the same time")? } else { PAGE };
        }
    }
}
