//! What a job's steps add to its record: CPU time and peak memory.

use fairsync_model::{Component, Record};

use super::job::{Field, Row};
use super::{fields, tres};

/// Times are milliseconds.
#[derive(Default)]
pub struct Steps {
    /// As the job's own row has it.
    job: String,
    cpu_of_job: i64,
    cpu_of_steps: i64,
    /// `sacct --allocations` prints 0 for every job, which is not a measurement.
    is_measured: bool,
    peak: Option<i64>,
}

impl Steps {
    pub fn of(job: &Row) -> Self {
        let mut steps = Self::default();
        steps.set_job(job);
        steps
    }

    pub fn set_job(&mut self, row: &Row) {
        (self.job, self.cpu_of_job) = (row.id().to_owned(), cpu_time(row).unwrap_or(0));
    }

    /// Whether `row` is a step of the job.
    pub fn owns(&self, row: &Row) -> bool {
        row.id().split_once('.').is_some_and(|(job, _)| job == self.job)
    }

    pub fn add(&mut self, step: &Row) {
        let used = cpu_time(step);
        self.is_measured |= used.is_some();
        self.cpu_of_steps = self.cpu_of_steps.saturating_add(used.unwrap_or(0));
        let peak = fields::step_peak(step.text(Field::MaxRss), step.text(Field::Tasks));
        self.peak = self.peak.max(peak);
    }

    pub fn complete(&self, job: &mut Record) {
        let (used, is_over) = (self.cpu_of_job.max(self.cpu_of_steps), job.stop_time.is_some());
        if used > 0 || (self.is_measured && is_over) {
            job.components.push(Component::unscored("TotalCPU", used.saturating_add(500) / 1_000));
            job.components.push(Component::unscored("TotalCPUms", used));
        }
        let peak = self.peak.filter(|_| is_over);
        job.components.extend(peak.map(|peak| Component::unscored("MaxMemory", peak)));
    }
}

/// TotalCPU is 0 where Slurm could not wait for the processes. It samples them all the same, unless
/// it gathers nothing: then TRESUsageInTot is empty.
fn cpu_time(row: &Row) -> Option<i64> {
    let total = fields::milliseconds(row.text(Field::CpuTime));
    match row.cell(Field::Usage) {
        Some(usage) if total.unwrap_or(0) == 0 => fields::milliseconds(tres::find(usage, "cpu")?),
        _ => total,
    }
}
