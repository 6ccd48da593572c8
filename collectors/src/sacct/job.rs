//! One row of sacct as a record.

use fairsync_model::text::excerpt;
use fairsync_model::{
    CORES, Component, ENDED_AT, GROUP_ID, Record, SITE_ID, SUBMIT_TIME, TASK_ID, TIME_LIMIT, Time,
    stamp,
};

use super::{fields, tres};
use crate::input::checked;
use crate::{Entry, Options, table, times};

pub const STEP: &str = "a job step, which its job's own row covers";
const NEVER_STARTED: &str = "never started";
/// A century, in seconds. Slurm shows a negative length as a still larger number.
const LONGEST_RUN: i64 = 100 * 366 * 86_400;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    /// `7`, also for a task of an array.
    RawId,
    /// `6_1` for such a task.
    Id,
    Account,
    Cores,
    Start,
    End,
    Elapsed,
    Cluster,
    State,
    User,
    Partition,
    Qos,
    Tres,
    CpuTime,
    Usage,
    MaxRss,
    Tasks,
    Submit,
    Limit,
    LimitMinutes,
}

/// The cell of each [`Field`] that the source has.
#[derive(Default)]
pub struct Row<'a>([Option<&'a str>; Field::LimitMinutes as usize + 1]);

impl<'a> FromIterator<(Field, &'a str)> for Row<'a> {
    fn from_iter<I: IntoIterator<Item = (Field, &'a str)>>(cells: I) -> Self {
        let mut row = Self::default();
        cells.into_iter().for_each(|(field, cell)| row.0[field as usize] = Some(cell));
        row
    }
}

/// Whether a cell stands for a time that has not come.
pub fn is_unset(text: &str) -> bool {
    matches!(text, "" | "Unknown" | "None")
}

impl<'a> Row<'a> {
    pub fn cell(&self, field: Field) -> Option<&'a str> {
        self.0[field as usize]
    }

    pub fn text(&self, field: Field) -> &'a str {
        self.cell(field).unwrap_or_default()
    }

    fn known(&self, field: Field) -> Option<&'a str> {
        self.cell(field).filter(|text| !is_unset(text))
    }

    pub fn id(&self) -> &'a str {
        self.cell(Field::RawId).unwrap_or(self.text(Field::Id))
    }

    pub fn is_step(&self) -> bool {
        self.id().starts_with(|c: char| c.is_ascii_digit()) && self.id().contains('.')
    }

    /// Without the `by 1000` of a cancelled job.
    pub fn state(&self) -> &'a str {
        self.text(Field::State).split(' ').next().unwrap_or_default()
    }

    /// Ids are reused, and a requeued job keeps its own: only the start tells runs apart.
    pub fn record_id(&self, start: Time, options: &Options) -> String {
        let cluster = self.known(Field::Cluster).or(options.site_id.as_deref()).unwrap_or_default();
        // The parts of a heterogeneous job are numbered on from the first.
        let part = self.id().split_once('+').and_then(|(first, offset)| {
            first.parse::<u32>().ok()?.checked_add(offset.parse().ok()?)
        });
        let job = part.map_or(self.id().to_owned(), |number| number.to_string());
        format!("slurm-{cluster}-{job}-{}", start.timestamp())
    }

    /// Its record, as yet without what [`super::Steps`] adds.
    pub fn entry(&self, options: &Options) -> Result<Entry, String> {
        if !self.id().starts_with(|c: char| c.is_ascii_digit()) {
            return Err(format!("`{}` is not a job id", excerpt(self.id(), 40)));
        } else if self.is_step() {
            return Ok(Entry::Skipped(STEP));
        }
        // Under `--truncate`, a job in the queue has the window's end for its start.
        let start = self.known(Field::Start).filter(|_| self.state() != "PENDING");
        let Some(start) = start else { return Ok(Entry::Skipped(NEVER_STARTED)) };
        if self.state() == "REVOKED" {
            return Ok(Entry::Skipped(
                "ran on another cluster of the federation, which has its row",
            ));
        }
        let start = times::parse(start, options).map_err(|problem| format!("Start: {problem}"))?;
        let end = self.known(Field::End).map(|end| times::parse(end, options));
        let end = end.transpose().map_err(|problem| format!("End: {problem}"))?;
        let elapsed = self.elapsed()?;
        // As an open record it would be charged for all the time that it stands still.
        if self.state() == "SUSPENDED" && end.is_none() {
            return Ok(Entry::Skipped(
                "suspended at the time of the dump; a later one will count it",
            ));
        }
        // With no End column, only the state tells a running job from one that is over.
        let is_over = self.cell(Field::End).is_none() && self.state() != "RUNNING";
        let last = end.or(Some(start).filter(|_| is_over && elapsed.is_some()));
        let (start_time, stop_time) = times::run(start, last, elapsed)?;
        let ended = end.zip(stop_time).map(|(end, stop)| end.not_before(stop));
        // Slurm gives a job that was cancelled in the queue a start and cores, but no resources.
        if stop_time == Some(start_time) && self.cell(Field::Tres) == Some("") {
            return Ok(Entry::Skipped(NEVER_STARTED));
        } else if stop_time == Some(start_time) && ended == Some(None) {
            return Ok(Entry::Skipped("started after the end of the dump's window"));
        }
        let mut components = vec![Component::unscored(CORES, self.cores()?)];
        components.extend(tres::components(self.text(Field::Tres)));
        let ended =
            ended.flatten().filter(|end| Some(*end) != stop_time && self.state() != "RUNNING");
        let meta = table::meta([
            (GROUP_ID, self.text(Field::Account)),
            (SITE_ID, options.site_id.as_deref().unwrap_or(self.text(Field::Cluster))),
            ("user_id", self.text(Field::User)),
            ("partition", self.text(Field::Partition)),
            ("qos", self.text(Field::Qos)),
            ("state", self.state()),
            (
                SUBMIT_TIME,
                &times::submit_time(self.text(Field::Submit), options).unwrap_or_default(),
            ),
            (TIME_LIMIT, &self.time_limit().map(|limit| limit.to_string()).unwrap_or_default()),
            (TASK_ID, self.task().unwrap_or_default()),
            (ENDED_AT, &ended.map(stamp).unwrap_or_default()),
        ])?;
        let record_id = self.record_id(start_time, options);
        checked(&record_id)?;
        Ok(Entry::Record(Record { record_id, meta, components, start_time, stop_time }))
    }

    /// In seconds. Where Slurm could not work it out, End decides.
    fn elapsed(&self) -> Result<Option<i64>, String> {
        let Some(text) = self.known(Field::Elapsed) else { return Ok(None) };
        let has_end = self.cell(Field::End).is_some();
        match fields::milliseconds(text).map(|length| length / 1_000) {
            Some(seconds @ ..=LONGEST_RUN) => Ok(Some(seconds)),
            Some(_) if has_end => Ok(None),
            None if has_end && matches!(text, "INVALID" | "UNLIMITED") => Ok(None),
            _ => Err(format!("Elapsed `{}` is not a duration like 1-02:03:04", excerpt(text, 40))),
        }
    }

    /// AllocTRES has the exact number where AllocCPUS is rounded.
    fn cores(&self) -> Result<i64, String> {
        let listed = tres::find(self.text(Field::Tres), "cpu").map(fields::count);
        match (fields::count(self.text(Field::Cores)), listed) {
            (Err(_), Some(listed)) => listed,
            (own, _) => own,
        }
    }

    /// In seconds. `UNLIMITED`, `Partition_Limit` and `INVALID` are none.
    fn time_limit(&self) -> Option<i64> {
        let minutes = self.text(Field::LimitMinutes).parse::<u32>().ok();
        let clock = || Some(fields::milliseconds(self.text(Field::Limit))? / 1_000);
        minutes.map(|minutes| 60 * i64::from(minutes)).or_else(clock).filter(|&limit| limit > 0)
    }

    /// The job's other name, if its id has the number.
    fn task(&self) -> Option<&'a str> {
        let name = self.cell(Field::Id)?;
        let (job, part) = name.split_once(['_', '+'])?;
        let is_numbered = name != self.id() || name.contains('+');
        (is_numbered && job.parse::<u32>().and(part.parse::<u32>()).is_ok()).then_some(name)
    }
}
