//! One row of sacct as a record.

use std::ops::RangeInclusive;

use fairsync_model::text::excerpt;
use fairsync_model::{CORES, Component, GROUP_ID, Record, SITE_ID};

use super::fields;
use crate::table::{self, Header};
use crate::{Entry, Options, times};

#[derive(Clone, Copy)]
enum Field {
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
    MaxRss,
    Tasks,
}

/// The header names of each [`Field`], the preferred one first.
const NAMES: [&[&str]; 15] = [
    &["jobidraw", "jobid"],
    &["account"],
    &["alloccpus", "ncpus"],
    &["start"],
    &["end"],
    &["elapsedraw", "elapsed"],
    &["cluster"],
    &["state"],
    &["user"],
    &["partition"],
    &["qos"],
    &["alloctres"],
    &["totalcpu"],
    &["maxrss"],
    &["ntasks"],
];

pub struct Columns([Option<usize>; NAMES.len()]);

impl Columns {
    pub fn new(header: &Header, options: &Options) -> Result<Self, String> {
        let columns = Self(NAMES.map(|names| header.find(names)));
        let has = |field| columns.index(field).is_some();
        let needed = [
            (has(Field::Account), "Account"),
            (has(Field::Cores), "AllocCPUS"),
            (has(Field::Start), "Start"),
            (has(Field::End) || has(Field::Elapsed), "End"),
        ];
        if let Some((_, name)) = needed.iter().find(|(present, _)| !present) {
            return Err(format!(
                "the dump has no column {name}; run sacct with --format=Cluster,JobIDRaw,Account,User,Partition,State,Start,End,ElapsedRaw,AllocCPUS,AllocTRES"
            ));
        }
        if !has(Field::Cluster) && options.site_id.is_none() {
            return Err("the dump has no column Cluster; add it, or give --site-id".to_owned());
        }
        Ok(columns)
    }

    fn index(&self, field: Field) -> Option<usize> {
        self.0[field as usize]
    }

    pub fn reads_within(&self, columns: &RangeInclusive<usize>) -> bool {
        self.0.iter().flatten().any(|index| columns.contains(index))
    }

    pub fn has_job_id(&self, cells: &[&str]) -> bool {
        let id = self.index(Field::Id).and_then(|index| cells.get(index));
        id.is_some_and(|id| id.starts_with(|c: char| c.is_ascii_digit()))
    }

    /// The id of a row's record, even if the row is skipped.
    pub fn record_id(&self, cells: &[&str], options: &Options) -> Option<String> {
        let cell = |field| Some(cells[self.index(field)?]);
        let (start, _) =
            times::run(times::parse(cell(Field::Start)?, options).ok()?, None, None).ok()?;
        Some(record_id(cell(Field::Cluster)?, cell(Field::Id)?, start))
    }

    pub fn has_peaks(&self) -> bool {
        self.index(Field::MaxRss).and(self.index(Field::Tasks)).is_some()
    }

    /// If the row is a step of `job`, which is over, raises the job's peak memory to the step's.
    pub fn add_step(&self, cells: &[&str], job: &mut Record) {
        let text =
            |field| self.index(field).and_then(|index| cells.get(index)).map_or("", |cell| *cell);
        let Some((id, _)) = text(Field::Id).split_once('.') else { return };
        let is_its_step = job.record_id.ends_with(&format!("-{id}-{}", job.start_time.timestamp()));
        let peak = fields::step_peak(text(Field::MaxRss), text(Field::Tasks));
        let Some(peak) = peak.filter(|_| is_its_step && job.stop_time.is_some()) else { return };
        match job.components.iter_mut().find(|component| component.name == "MaxMemory") {
            Some(known) => known.amount = known.amount.max(peak),
            None => job.components.push(Component::unscored("MaxMemory", peak)),
        }
    }

    pub fn entry(&self, cells: &[&str], options: &Options) -> Result<Entry, String> {
        let cell = |field| self.index(field).map(|index| cells[index]);
        let text = |field| cell(field).unwrap_or_default();
        let known = |field| cell(field).filter(|text| !matches!(*text, "" | "Unknown" | "None"));
        let id = text(Field::Id);
        if !self.has_job_id(cells) {
            return Err(format!("`{}` is not a job id", excerpt(id, 40)));
        } else if id.contains('.') {
            return Ok(Entry::Skipped("a job step, which its job's own row covers"));
        }
        let Some(start) = known(Field::Start) else { return Ok(Entry::Skipped("never started")) };
        let start = times::parse(start, options).map_err(|problem| format!("Start: {problem}"))?;
        let end = known(Field::End).map(|end| times::parse(end, options));
        let end = end.transpose().map_err(|problem| format!("End: {problem}"))?;
        let elapsed =
            known(Field::Elapsed).map(|text| fields::milliseconds(text, "Elapsed")).transpose()?;
        let state = text(Field::State).split(' ').next().unwrap_or_default();
        // As an open record it would be charged for all the time that it stands still.
        if state == "SUSPENDED" && end.is_none() {
            return Ok(Entry::Skipped(
                "suspended at the time of the dump; a later one will count it",
            ));
        }
        // With no End column, only the state tells a running job from one that is over.
        let is_over = cell(Field::End).is_none() && state != "RUNNING";
        let end = end.or(Some(start).filter(|_| is_over && elapsed.is_some()));
        let (start_time, stop_time) =
            times::run(start, end, elapsed.map(|elapsed| elapsed / 1_000))?;
        // Slurm gives a job that was cancelled in the queue a start and cores, but no resources.
        if stop_time == Some(start_time) && cell(Field::Tres) == Some("") {
            return Ok(Entry::Skipped("never started"));
        }
        let mut components = vec![Component::unscored(CORES, fields::count(text(Field::Cores))?)];
        components.extend(fields::resources(text(Field::Tres)));
        let cpu_time =
            known(Field::CpuTime).map(|text| fields::milliseconds(text, "TotalCPU")).transpose()?;
        // `sacct --allocations` prints 0 for every job, which is not a measurement.
        if let Some(used) = cpu_time.filter(|&used| used > 0) {
            components.push(Component::unscored("TotalCPU", (used + 500) / 1_000));
            components.push(Component::unscored("TotalCPUms", used));
        }
        let site = options.site_id.as_deref().unwrap_or(text(Field::Cluster));
        let meta = table::meta([
            (GROUP_ID, text(Field::Account)),
            (SITE_ID, site),
            ("user_id", text(Field::User)),
            ("partition", text(Field::Partition)),
            ("qos", text(Field::Qos)),
            ("state", state),
        ])?;
        let record_id = record_id(known(Field::Cluster).unwrap_or(site), id, start_time);
        Ok(Entry::Record(Record { record_id, meta, components, start_time, stop_time }))
    }
}

/// Ids are reused, and a requeued job keeps its own: only the start tells runs apart.
fn record_id(cluster: &str, job: &str, start: fairsync_model::Time) -> String {
    format!("slurm-{cluster}-{job}-{}", start.timestamp())
}
