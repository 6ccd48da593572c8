//! What was requested and what was used over a period, and the energy that it stands for.

mod export;
mod figures;
mod render;
mod tally;

use std::borrow::Borrow;
use std::collections::BTreeMap;

use chrono::{Datelike, NaiveTime, TimeDelta};
use fairsync_ledger::Ledger;
use fairsync_model::{Field, Operator, Record, Search, Time, stamp};
use fairsync_planner::Attribution;
use fairsync_policy::{Energy, Policy, Schedule, Window};

use figures::{FORMULAS, Totals};
use tally::Tally;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    Group,
    User,
    Cluster,
}

impl By {
    pub const ALL: [Self; 3] = [Self::Group, Self::User, Self::Cluster];

    pub fn name(self) -> &'static str {
        match self {
            Self::Group => "group",
            Self::User => "user",
            Self::Cluster => "cluster",
        }
    }
}

/// It holds `from`, and not `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub from: Time,
    pub to: Time,
}

impl Period {
    /// The last whole week from Monday to Sunday, in UTC.
    pub fn week_before(time: Time) -> Self {
        let midnight = time.date_naive().and_time(NaiveTime::MIN).and_utc();
        let to = midnight - TimeDelta::days(time.weekday().num_days_from_monday().into());
        Self { from: to - TimeDelta::weeks(1), to }
    }

    fn seconds(self) -> i64 {
        (self.to - self.from).num_seconds()
    }
}

pub struct Report {
    site: String,
    period: Period,
    total: Totals,
    /// In the order of [`By::ALL`], and each with the most core hours first.
    rows: [Vec<Row>; 3],
    /// The period in equal parts, of which the last may be shorter.
    slices: Vec<(Period, Totals)>,
    energy: Vec<(String, Energy)>,
    /// What the charge is in, if some cluster has prices.
    currency: Option<String>,
    /// What is missing or odd.
    notes: Vec<String>,
}

struct Row {
    /// None for the records that have or match none.
    name: Option<String>,
    /// For a group: those whose totals include its own, from its parent up.
    above: Vec<String>,
    totals: Totals,
}

impl Row {
    /// Puts each group's row after its parent's, and keeps the order among siblings.
    fn in_tree_order<R: Borrow<Self>>(mut rows: Vec<R>) -> Vec<R> {
        let names = rows.iter().map(|row| row.borrow().name.clone());
        let ranks: BTreeMap<_, usize> = names.zip(0..).collect();
        rows.sort_by_cached_key(|row| {
            let Self { name, above, .. } = row.borrow();
            let down = above.iter().rev().cloned().map(Some).chain([name.clone()]);
            down.map(|name| ranks.get(&name).copied()).collect::<Vec<_>>()
        });
        rows
    }
}

impl Report {
    /// Reads the records in one pass, and keeps none. The period is cut at `now`.
    pub async fn make(
        ledger: &Ledger,
        policy: &Policy,
        asked: Period,
        now: Time,
    ) -> Result<Self, String> {
        Self::of_group(ledger, policy, asked, now, None).await
    }

    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// The same, of one group's records and its subgroups' if one is named.
    pub async fn of_group(
        ledger: &Ledger,
        policy: &Policy,
        asked: Period,
        now: Time,
        group: Option<&str>,
    ) -> Result<Self, String> {
        let period = Period { to: asked.to.min(now), ..asked };
        if asked.from >= now {
            return Err(format!("the period from {} has not begun", stamp(asked.from)));
        } else if asked.from >= asked.to {
            return Err(format!("the period must end after its start, {}", stamp(asked.from)));
        }
        // Open records, then the latest stops: one query sees a job that ends meanwhile once.
        let search = Search {
            bounds: vec![(Field::StartTime, Operator::Lt, period.to.timestamp_micros())],
            order: Some((Field::StopTime, true)),
            ..Search::default()
        };
        let (sender, mut batches) = tokio::sync::mpsc::channel::<Vec<Record>>(2);
        let whole = Schedule::Once { start: period.from, end: period.to };
        let charge = &policy.charge(Window::Grant(whole));
        let own = &policy.own_usage(Window::Grant(whole));
        let counting = async move {
            let only = group.map(|group| (group, Attribution::new(policy, own, period.to)));
            let is_asked = |record: &&Record| {
                only.as_ref().is_none_or(|(group, all)| all.counts_for(record, group))
            };
            let mut tally = Tally::new(policy, charge.as_ref(), period);
            while let Some(batch) = batches.recv().await {
                batch.iter().filter(is_asked).for_each(|record| tally.add(record));
                if batch
                    .last()
                    .and_then(|last| last.stop_time)
                    .is_some_and(|stop| stop < period.from)
                {
                    break;
                }
            }
            tally
        };
        let (read, tally) = tokio::join!(ledger.search(&search, sender), counting);
        read.map_err(|error| error.to_string())?;
        // Asked last, since records may be pruned while they are read.
        let horizon = ledger.horizon().await.map_err(|error| error.to_string())?;
        if let Some(horizon) = horizon.filter(|&horizon| horizon >= period.from) {
            return Err(format!(
                "records that stopped up to {} were moved to the archive; start later, or give its files and an export with --records",
                stamp(horizon)
            ));
        }
        let mut report = tally.finish();
        report
            .notes
            .extend(group.map(|group| format!("It covers only {group} and its subgroups.")));
        if period != asked {
            report
                .notes
                .insert(0, format!("The period is not over: it runs until {}.", stamp(asked.to)));
        }
        Ok(report)
    }

    /// With the figures that the policy puts into them.
    fn formulas(&self) -> Vec<String> {
        let declared =
            self.energy.iter().map(|(name, energy)| format!("Cluster {name}: {energy}."));
        FORMULAS.map(str::to_owned).into_iter().chain(declared).collect()
    }

    fn rows(&self, by: By) -> &[Row] {
        &self.rows[by as usize]
    }
}
