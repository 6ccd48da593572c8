//! The text of APEL's messages. Every value has passed the [`Mapper`](crate::Mapper).

use std::fmt::{Display, Write};

use crate::{Error, Job, Key, Month, Result, Totals};

pub(crate) const SUMMARIES: &str = "APEL-normalised-summary-message: v0.4";
pub(crate) const JOBS: &str = "APEL-individual-job-message: v0.4";
pub(crate) const SYNC: &str = "APEL-sync-message: v0.1";

struct Lines(String);

impl Lines {
    fn of(site: &str) -> Self {
        Self(String::new()).with("Site", site)
    }

    fn with(mut self, key: &str, value: impl Display) -> Self {
        // Writing to a string cannot fail.
        let _ = writeln!(self.0, "{key}: {value}");
        self
    }

    fn maybe(self, key: &str, value: Option<impl Display>) -> Self {
        value.into_iter().fold(self, |lines, value| lines.with(key, value))
    }

    fn month(self, month: Month) -> Self {
        self.with("Month", month.number).with("Year", month.year)
    }

    fn who(self, key: &Key) -> Self {
        self.maybe("GlobalUserName", key.user.as_ref())
            .maybe("VO", key.vo.as_ref())
            .maybe("VOGroup", key.vo_group.as_ref())
            .maybe("VORole", key.vo_role.as_ref())
    }

    fn machine(self, infrastructure: &str, key: &Key) -> Self {
        self.maybe(infrastructure, key.infrastructure.map(|kind| kind.name()))
            .with("NodeCount", key.node_count)
            .with("Processors", key.processors)
    }

    fn close(self) -> String {
        self.0 + "%%\n"
    }
}

fn scored(key: &Key, value: impl Display) -> String {
    format!("{{{}: {value}}}", key.benchmark.name())
}

pub fn summary(site: &str, month: Month, key: &Key, totals: &Totals) -> Result<String> {
    let Totals { jobs, wall, cpu, normalised_wall, normalised_cpu, ends, .. } = *totals;
    if [wall, cpu, normalised_wall, normalised_cpu].iter().any(|&sum| sum > i64::MAX.into()) {
        let why = format!(
            "a sum of {site} in {month} does not fit APEL's 64 bits; check the scores and the CPU time's unit"
        );
        return Err(Error::Other(why));
    }
    let lines = Lines::of(site)
        .month(month)
        .who(key)
        .maybe("SubmitHost", key.submit_host.as_ref())
        .machine("Infrastructure", key)
        .maybe("EarliestEndTime", ends.map(|ends| ends.0))
        .maybe("LatestEndTime", ends.map(|ends| ends.1))
        .with("WallDuration", wall)
        .with("CpuDuration", cpu)
        .with("NormalisedWallDuration", scored(key, normalised_wall))
        .with("NormalisedCpuDuration", scored(key, normalised_cpu))
        .with("NumberOfJobs", jobs);
    Ok(lines.close())
}

pub fn job(site: &str, job: &Job) -> String {
    Lines::of(site)
        .maybe("SubmitHost", job.key.submit_host.as_ref())
        .with("LocalJobId", &job.id)
        .who(&job.key)
        .machine("InfrastructureType", &job.key)
        .with("StartTime", job.start)
        .with("EndTime", job.end)
        .with("WallDuration", job.wall)
        .with("CpuDuration", job.cpu)
        .with("ServiceLevel", scored(&job.key, job.score))
        .close()
}

pub fn sync(site: &str, month: Month, submit_host: &str, jobs: u64) -> String {
    let host = Some(submit_host).filter(|host| !host.is_empty());
    Lines::of(site).maybe("SubmitHost", host).month(month).with("NumberOfJobs", jobs).close()
}
