//! Reading the journal, from its loose entries and its packs.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use fairsync_model::{Cause, JournalEntry, Outcome, Time};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use crate::packs::{self, field};
use crate::sql::{Statement, is_sqlite};
use crate::{Ledger, Result, gzip};

/// Entries and packs that one statement finds.
const PAGE: usize = 500;

#[derive(Clone, Debug, Default)]
pub struct JournalFilter {
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub rule: Option<String>,
    pub group: Option<String>,
    pub cluster: Option<String>,
    pub cause: Option<Cause>,
    pub outcome: Option<Outcome>,
    /// The start of a revision's id.
    pub revision: Option<String>,
    /// Only the newest this many.
    pub limit: Option<usize>,
}

impl JournalFilter {
    fn accepts(&self, entry: &JournalEntry) -> bool {
        let [since, until] = self.seconds();
        [(&self.rule, &entry.rule), (&self.group, &entry.group), (&self.cluster, &entry.cluster)]
            .iter()
            .all(|(wanted, found)| wanted.as_ref().is_none_or(|wanted| wanted == *found))
            && self.cause.is_none_or(|cause| cause == entry.cause)
            && self.outcome.is_none_or(|outcome| outcome == entry.outcome)
            && self.revision.as_ref().is_none_or(|start| entry.revision.starts_with(start))
            && (since..=until).contains(&entry.time.timestamp())
    }

    fn seconds(&self) -> [i64; 2] {
        let second = |time: Option<Time>, open| time.map_or(open, |time| time.timestamp());
        [second(self.since, 0), second(self.until, i64::MAX)]
    }

    /// What the summary of a pack holds if any of its entries is accepted.
    fn summary_fields(&self) -> Vec<String> {
        let unclosed = |mut field: String| field.pop().map(|_| field);
        let fields = [
            self.rule.as_ref().map(|rule| field("rule", rule)),
            self.cluster.as_ref().map(|cluster| field("cluster", cluster)),
            self.cause.map(|cause| field("cause", cause)),
            self.outcome.map(|outcome| field("outcome", outcome)),
            self.revision.as_ref().and_then(|start| unclosed(field("revision", start))),
        ];
        fields.into_iter().flatten().collect()
    }

    /// What the JSON of an accepted entry holds, which spares parsing the others.
    fn entry_fields(&self) -> Vec<String> {
        let group = self.group.iter().map(|group| field("group", group));
        group.chain(self.summary_fields()).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    OldestFirst = 1,
    NewestFirst = -1,
}

/// The next loose entries and packs after `place`: a time, an id, and an entry unless it is a pack.
async fn page(
    connection: &mut AnyConnection,
    (site, filter): (&str, &JournalFilter),
    order: Order,
    place: [i64; 2],
) -> Result<Vec<AnyRow>> {
    let (beyond, direction, edge) = match order {
        Order::OldestFirst => (">", "ASC", "first_time"),
        Order::NewestFirst => ("<", "DESC", "last_time"),
    };
    let position = if is_sqlite(connection) { "instr" } else { "strpos" };
    let (in_entry, in_summary) = (filter.entry_fields(), filter.summary_fields());
    let has = |column, fields: &[String]| {
        format!(" AND {position}({column}, ?) > 0").repeat(fields.len())
    };
    let shard = filter.group.as_deref().map(packs::shard);
    let select = format!(
        "SELECT * FROM (SELECT time, id, entry FROM journal
            WHERE site = ? AND time >= ? AND time <= ? AND (time, id) {beyond} (?, ?){}
            ORDER BY time {direction}, id {direction} LIMIT {PAGE}) AS loose
        UNION ALL SELECT * FROM (SELECT {edge}, first_id, CAST(NULL AS TEXT) FROM journal_packs
            WHERE site = ? AND last_time >= ? AND first_time <= ? AND ({edge}, first_id) {beyond} (?, ?){}{}
            ORDER BY {edge} {direction}, first_id {direction} LIMIT {PAGE}) AS packed
        ORDER BY 1 {direction}, 2 {direction} LIMIT {PAGE}",
        has("entry", &in_entry),
        has("summary", &in_summary),
        if shard.is_some() { " AND shard = ?" } else { "" },
    );
    // SQLite would seek by the filter's bound, and pass over all that has been read.
    let [since, until] = filter.seconds();
    let left = match order {
        Order::OldestFirst => [since.max(place[0]), until],
        Order::NewestFirst => [since, until.min(place[0])],
    };
    let mut select = Statement::new(select);
    for fields in [in_entry, in_summary] {
        select = select.bind(site.to_owned()).bind_all(left).bind_all(place).bind_all(fields);
    }
    select.bind_all(shard).all(connection).await
}

impl Ledger {
    /// Matching entries, oldest first.
    pub async fn journal(&self, site: &str, filter: &JournalFilter) -> Result<Vec<JournalEntry>> {
        Ok(self.numbered_journal(site, filter).await?.into_iter().map(|(_, entry)| entry).collect())
    }

    /// [`Ledger::journal`], with each entry's number.
    pub async fn numbered_journal(
        &self,
        site: &str,
        filter: &JournalFilter,
    ) -> Result<Vec<(i64, JournalEntry)>> {
        let (mut entries, limit) = (Vec::new(), filter.limit.unwrap_or(usize::MAX));
        let keep = |id, entry| {
            entries.push((id, entry));
            if entries.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        self.walk(site, filter, Order::NewestFirst, keep).await?;
        entries.truncate(limit);
        entries.reverse();
        Ok(entries)
    }

    /// Shows `visit` what [`Ledger::journal`] gives. Without a limit, that takes constant memory.
    pub async fn each_entry(
        &self,
        site: &str,
        filter: &JournalFilter,
        mut visit: impl FnMut(JournalEntry) -> ControlFlow<()>,
    ) -> Result<()> {
        if filter.limit.is_some() {
            let _ = self.journal(site, filter).await?.into_iter().try_for_each(visit);
            return Ok(());
        }
        self.walk(site, filter, Order::OldestFirst, |_, entry| visit(entry)).await
    }

    /// The journal between two times, newest first. It reads no more than `most` entries.
    pub async fn last_changes(
        &self,
        site: &str,
        from: Time,
        to: Time,
        most: usize,
    ) -> Result<Vec<JournalEntry>> {
        let (since, until, limit) = (Some(from), Some(to), Some(most));
        let filter = JournalFilter { since, until, limit, ..JournalFilter::default() };
        Ok(self.journal(site, &filter).await?.into_iter().rev().collect())
    }

    async fn walk(
        &self,
        site: &str,
        filter: &JournalFilter,
        order: Order,
        mut visit: impl FnMut(i64, JournalEntry) -> ControlFlow<()>,
    ) -> Result<()> {
        let mut transaction = self.begin_read().await?;
        let (sign, fields) = (order as i64, filter.entry_fields());
        // Packs overlap, so an entry waits here until nothing can come before it.
        let mut waiting = BTreeMap::<(i64, i64), JournalEntry>::new();
        let mut place = [-sign * i64::MAX; 2];
        loop {
            let rows = page(&mut transaction, (site, filter), order, place).await?;
            for row in &rows {
                place = [row.try_get(0)?, row.try_get(1)?];
                while let Some(next) =
                    waiting.first_entry().filter(|next| next.key().0 < sign * place[0])
                {
                    let ((_, id), entry) = next.remove_entry();
                    if visit(sign * id, entry).is_break() {
                        return Ok(());
                    }
                }
                let lines = match row.try_get::<Option<String>, _>(2)? {
                    Some(entry) => format!("[{},{entry}]", place[1]),
                    None => packs::lines_of(&mut transaction, place[1]).await?,
                };
                for line in
                    lines.lines().filter(|line| fields.iter().all(|field| line.contains(field)))
                {
                    let (id, entry): (i64, JournalEntry) = serde_json::from_str(line)?;
                    if filter.accepts(&entry) {
                        waiting.insert((sign * entry.time.timestamp(), sign * id), entry);
                    }
                }
            }
            if rows.len() < PAGE {
                let _ =
                    waiting.into_iter().try_for_each(|((_, id), entry)| visit(sign * id, entry));
                return Ok(());
            }
        }
    }

    /// The numbers of the last entry up to a time, and of the first after it up to `now`. Entries are
    /// numbered as they are written, whatever the clock says.
    pub async fn journal_around(
        &self,
        site: &str,
        time: Time,
        now: Time,
    ) -> Result<[Option<i64>; 2]> {
        let (mut transaction, time) = (self.begin_read().await?, time.timestamp());
        let before = outer_ids(&mut transaction, site, [i64::MIN, time]).await?;
        let after = outer_ids(&mut transaction, site, [time + 1, now.timestamp()]).await?;
        Ok([before.into_iter().max(), after.into_iter().min()])
    }
}

/// Numbers of entries within these seconds, among which are the lowest and the highest.
async fn outer_ids(connection: &mut AnyConnection, site: &str, span: [i64; 2]) -> Result<Vec<i64>> {
    let of = |select: &str| Statement::new(format!("{select} AND site = ?")).bind_all(span);
    let mut ids = Vec::new();
    for select in [
        "SELECT MIN(id), MAX(id) FROM journal WHERE time >= ? AND time <= ?",
        "SELECT MIN(first_id), MAX(last_id) FROM journal_packs WHERE first_time >= ? AND last_time <= ?",
    ] {
        for row in of(select).bind(site.to_owned()).all(connection).await? {
            ids.extend([row.try_get::<Option<i64>, _>(0)?, row.try_get(1)?].into_iter().flatten());
        }
    }
    let cut = of("SELECT entries FROM journal_packs
        WHERE last_time >= ? AND first_time <= ? AND (first_time < ? OR last_time > ?)");
    for row in cut.bind_all(span).bind(site.to_owned()).all(connection).await? {
        for line in gzip::unpacked(row.try_get(0)?)?.lines() {
            let (id, entry): (i64, JournalEntry) = serde_json::from_str(line)?;
            ids.extend((span[0]..=span[1]).contains(&entry.time.timestamp()).then_some(id));
        }
    }
    Ok(ids)
}
