//! One run of a Slurm job, as different dumps show it.
//!
//! Its id is `slurm-CLUSTER-JOB-START`. That is not enough to know it again: `sacct --truncate` moves
//! the start and the end, and a task of an array has two names. But a job never runs twice at once.

use chrono::TimeDelta;
use fairsync_model::{
    CORES, ENDED_AT, GROUP_ID, Record, SITE_ID, SUBMIT_TIME, TASK_ID, Time, parse_time, stamp,
};

use crate::facts::{Believe, Together, together};
use crate::throttled;

/// What sacct works out from the steps that a dump's window happens to hold.
const TOTALS: [&str; 4] = ["TotalCPU", "TotalCPUms", "MaxMemory", "Energy"];
/// The states of a run that another may follow under the same job id.
const FOLLOWED: [&str; 6] =
    ["REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT", "RESIZING", "PREEMPTED", "NODE_FAIL"];

/// How far a run had come when it was seen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Open,
    /// It went on, and its end is only that of a dump's window.
    Running,
    /// As the epilog sees it.
    Completing,
    Over,
}

#[derive(Clone, Copy)]
pub struct Run<'a> {
    record: &'a Record,
    /// `slurm-CLUSTER-`
    cluster: &'a str,
    job: &'a str,
}

/// Whether only a record of the same id can be of the same run.
pub fn is_known_by_id(record: &Record) -> bool {
    Run::of(record).is_none()
}

impl<'a> Run<'a> {
    pub fn of(record: &'a Record) -> Option<Self> {
        let id = Some(&record.record_id).filter(|id| id.starts_with("slurm-"))?;
        let (rest, start) = id.rsplit_once('-')?;
        let (cluster, job) = rest.split_at(rest.rfind('-')? + 1);
        let is_run = start.parse() == Ok(record.start_time.timestamp()) && !job.is_empty();
        is_run.then_some(Self { record, cluster, job })
    }

    /// How the ids of its job's runs begin, under each name that the job is known by.
    pub fn prefixes(self) -> impl Iterator<Item = String> {
        let task = self.meta(TASK_ID).filter(|task| is_task(task) && *task != self.job);
        [self.job].into_iter().chain(task).map(move |job| format!("{}{job}-", self.cluster))
    }

    /// Whether its id has a task's name in place of the job's own number.
    pub fn lacks_number(self) -> bool {
        is_task(self.job)
    }

    pub fn start(self) -> Time {
        self.record.start_time
    }

    /// With the time that it stood suspended.
    pub fn end(self) -> Option<Time> {
        let stop = self.record.stop_time?;
        let ended = self.meta(ENDED_AT).and_then(|text| parse_time(text).ok());
        Some(ended.map_or(stop, |ended| ended.max(stop)))
    }

    pub fn progress(self) -> Progress {
        match self.meta("state") {
            _ if self.record.stop_time.is_none() => Progress::Open,
            Some("RUNNING" | "SUSPENDED" | "CONFIGURING" | "STOPPED") => Progress::Running,
            Some("COMPLETING" | "STAGE_OUT") => Progress::Completing,
            _ => Progress::Over,
        }
    }

    fn meta(self, key: &str) -> Option<&'a str> {
        self.record.meta.get(key)?.first().map(String::as_str)
    }

    fn suspension(self) -> TimeDelta {
        self.end().zip(self.record.stop_time).map(|(end, stop)| end - stop).unwrap_or_default()
    }

    /// Nothing unless both have the key.
    fn agrees(self, other: Self, key: &str) -> Option<bool> {
        Some(self.meta(key)? == other.meta(key)?)
    }

    /// For two records that share a name of their job.
    fn is_same(self, other: Self) -> bool {
        let cores = |run: Self| {
            run.record.components.iter().find(|one| one.name == CORES).map(|one| one.amount)
        };
        let is_alike = self.record.meta.get(SITE_ID) == other.record.meta.get(SITE_ID)
            && cores(self) == cores(other)
            && [GROUP_ID, "user_id"].iter().all(|key| self.agrees(other, key) != Some(false));
        let (early, late) =
            if self.start() <= other.start() { (self, other) } else { (other, self) };
        let is_followed = early.meta("state").is_some_and(|state| FOLLOWED.contains(&state));
        // A requeue, a resize and a reused id each bring a new submit time.
        is_alike
            && match (self.agrees(other, SUBMIT_TIME), early.end()) {
                _ if early.start() == late.start() => true,
                (Some(false), _) | (None, None) => false,
                (Some(true), None) => true,
                (None, Some(_)) if is_followed => Some(late.start()) < early.record.stop_time,
                (None, Some(end)) => late.start() <= end,
                (Some(true), Some(end)) if is_followed => late.start() < end,
                // One window may end at 23:59:59, and the next start at midnight.
                (Some(true), Some(end)) => late.start() <= end + TimeDelta::seconds(1),
            }
    }

    /// Whether it knows better than `other` how the run ended.
    fn outlasts(self, other: Self) -> bool {
        let overrules = |one: Self, other: Self| {
            other.progress() == Progress::Running
                && one.progress() > Progress::Running
                && one.start() >= other.start()
        };
        let rank = |run: Self| (run.end(), run.progress(), std::cmp::Reverse(run.start()));
        overrules(self, other) || (!overrules(other, self) && rank(self) > rank(other))
    }

    /// One record for both, unless they are different runs, or contradict each other.
    pub fn join(self, new: Self) -> Option<Record> {
        if !self.is_same(new) {
            return None;
        }
        let (last, other, believe) = match new.outlasts(self) {
            true => (new, self, Believe::New),
            false => (self, new, Believe::Stored),
        };
        let Together { mut record, differ } = together(self.record, new.record, believe, &TOTALS);
        let is_same_span = (self.start(), self.end()) == (new.start(), new.end());
        let are_over = self.progress().min(new.progress()) == Progress::Over;
        if differ && is_same_span && are_over && self.record.record_id == new.record.record_id {
            return None;
        }
        let suspension = if !is_same_span && last.start() <= other.start() {
            last.suspension()
        } else if !is_same_span && other.end() <= Some(last.start()) {
            last.suspension() + other.suspension()
        } else {
            last.suspension().max(other.suspension())
        };
        record.start_time = self.start().min(new.start());
        record.stop_time = last.end().map(|end| (end - suspension).max(record.start_time));
        record.meta.remove(ENDED_AT);
        if let Some(end) = last.end().filter(|end| Some(*end) != record.stop_time) {
            record.meta.insert(ENDED_AT.to_owned(), vec![stamp(end)]);
        }
        if last.meta("state").is_none() && other.progress() < last.progress() {
            record.meta.remove("state");
        }
        let (job, task) = if self.lacks_number() { (new, self) } else { (self, new) };
        if task.lacks_number() && !job.lacks_number() {
            record.meta.insert(TASK_ID.to_owned(), vec![task.job.to_owned()]);
        }
        record.record_id = format!("{}{}-{}", self.cluster, job.job, record.start_time.timestamp());
        let times = |record: &Record| (record.start_time, record.stop_time);
        if times(&record) != times(self.record) {
            throttled::forget(&mut record);
        }
        record.validate().is_ok().then_some(record)
    }
}

fn is_task(name: &str) -> bool {
    name.contains(['_', '+'])
}
