//! One job ad as a record.

use fairsync_model::{COLLECTOR_TYPE, GROUP_ID, HTCONDOR, Record, SITE_ID, Time, stamp};

use super::ad::Ad;
use super::{resources, runs, submitter, universe};
use crate::job::{Job, Nodes, meta_value};

pub enum NoJob {
    /// There is nothing to count.
    Skipped(&'static str),
    /// It ran, but HTCondor has not kept how much it held.
    Unmeasured(&'static str),
    /// The dump lacks what every record needs.
    Malformed(&'static str),
}

pub fn record_id(global_job_id: &str) -> String {
    format!("condor-{global_job_id}")
}

pub fn job(ad: &Ad, site_id: Option<&str>) -> Result<Job, NoJob> {
    let id =
        ad.id().ok_or(NoJob::Malformed("the job has no GlobalJobId; add it to -attributes"))?;
    if let Some(reason) = universe::reason_to_skip(ad) {
        return Err(NoJob::Skipped(reason));
    }
    let runs = runs::runs(ad).map_err(|reason| match reason {
        runs::NO_TIMES => NoJob::Malformed(reason),
        _ => NoJob::Skipped(reason),
    })?;
    let (slots, machines) = universe::slots(ad);
    let components = resources::components(ad, slots, runs.stop.is_some()).ok_or_else(|| {
        if ad.has("requestcpus") {
            NoJob::Unmeasured(
                "RequestCpus is not a number, and nothing tells the cores of its slot",
            )
        } else {
            NoJob::Malformed(
                "the job has neither CpusProvisioned nor RequestCpus; add them to -attributes",
            )
        }
    })?;
    let time = |seconds| {
        Time::from_timestamp(seconds, 0).ok_or(NoJob::Malformed("a time is out of range"))
    };
    let meta = [
        (GROUP_ID, submitter::group(ad)),
        (SITE_ID, site_id.or(id.split('#').next()).map(str::to_owned)),
        (COLLECTOR_TYPE, Some(HTCONDOR.to_owned())),
        ("user_id", submitter::user(ad)),
        ("submit_time", ad.positive(&["qdate"]).and_then(|at| time(at).ok()).map(stamp)),
        ("time_limit", runs::time_limit(ad).map(|seconds| seconds.to_string())),
    ];
    let known =
        |(key, value): (&str, Option<String>)| Some((key.to_owned(), vec![meta_value(&value?)?]));
    let record = Record {
        record_id: record_id(id),
        meta: meta.into_iter().filter_map(known).collect(),
        components,
        start_time: time(runs.start)?,
        stop_time: runs.stop.map(time).transpose()?,
    };
    Ok(Job { record, fields: ad.0.clone(), nodes: Nodes::Several(machines) })
}
