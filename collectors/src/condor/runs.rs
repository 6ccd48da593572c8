//! When a job ran. All its runs are laid end to end, up to the last.

use super::ad::Ad;

const REMOVED: i64 = 3;
const COMPLETED: i64 = 4;

/// As for a job that is being removed, until its slot is free.
pub const NO_WALL_TIME: &str = "started, but HTCondor has noted no wall time for it";

/// The dump has left out every attribute that could place the job.
pub const NO_TIMES: &str =
    "the job has neither CompletionDate nor EnteredCurrentStatus; add them to -attributes";

/// In seconds since 1970. A job that runs has no stop.
pub struct Runs {
    pub start: i64,
    pub stop: Option<i64>,
}

/// The job's runs, or why it has none to count.
pub fn runs(ad: &Ad) -> Result<Runs, &'static str> {
    let (status, noted) = (ad.number(&["jobstatus"]), ad.number(&["remotewallclocktime"]));
    let last_start =
        ad.positive(&["jobcurrentstartdate", "shadowbday", "jobcurrentstartexecutingdate"]);
    let changed = ad.positive(&["enteredcurrentstatus"]);
    // Running, sending its output back, or suspended on its slot. The wall time lacks this run.
    if matches!(status, Some(2 | 6 | 7)) {
        let earlier = noted.unwrap_or(0);
        let first = ad.positive(&["jobstartdate"]).filter(|_| earlier == 0);
        let since = last_start.or(first).or(changed).ok_or(NO_TIMES)?;
        // `-epochs` shows a job as it was at the end of a run.
        return Ok(Runs { start: since - earlier, stop: ad.positive(&["epochwritedate"]) });
    }
    let last_start = last_start.or(ad.positive(&["jobstartdate"]));
    let last_run = ad.positive(&["lastremotewallclocktime"]);
    // A removed job has no CompletionDate, and may have been held long before its removal.
    let last_end = last_start.zip(last_run).map(|(start, length)| start + length);
    let completed = ad.positive(&["completiondate"]);
    let stop = completed.or(last_end.into_iter().chain(changed).min());
    let wall = match noted {
        Some(wall) if wall > 0 => Some(wall),
        // Some systems behind a grid job report no wall time, and a job may take less than a second.
        Some(_) if completed.is_none() && status != Some(COMPLETED) => None,
        _ => {
            let is_over = completed.is_some() || matches!(status, Some(REMOVED | COMPLETED));
            let between =
                last_start.zip(stop).filter(|_| is_over).map(|(start, stop)| stop - start);
            wall_by_slot_time(ad).or(ad.positive(&["committedtime"]).max(last_run)).or(between)
        }
    };
    match (wall, stop.or(last_start.zip(wall).map(|(start, wall)| start + wall))) {
        (Some(wall), Some(stop)) => Ok(Runs { start: stop - wall, stop: Some(stop) }),
        (Some(_), None) => Err(NO_TIMES),
        _ if last_start.or(ad.positive(&["numjobstarts"])).is_some() => Err(NO_WALL_TIME),
        _ if noted.is_some() || ad.has("numjobstarts") => Err("never started"),
        _ => Err("has neither RemoteWallClockTime nor a time of its start"),
    }
}

/// Slot time is the wall time of all runs, times the slot's weight.
fn wall_by_slot_time(ad: &Ad) -> Option<i64> {
    let weight = ad.positive(&["machineattrslotweight0", "cpusprovisioned", "machineattrcpus0"])?;
    Some((ad.positive(&["cumulativeslottime"])? + weight / 2) / weight)
}

/// The seconds that a run may take. MaxRuntime is no attribute of HTCondor's, but many sites'.
pub fn time_limit(ad: &Ad) -> Option<i64> {
    let enforced =
        ["allowedjobduration", "allowedexecuteduration"].map(|name| ad.positive(&[name]));
    enforced.into_iter().flatten().min().or(ad.positive(&["batchruntime", "maxruntime"]))
}
