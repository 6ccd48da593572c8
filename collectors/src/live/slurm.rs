//! Polling sacct, and asking the controller about a job that has just ended.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use fairsync_base::config::Checker;
use fairsync_model::{CollectorSetup, JobSource, Record, Span, Time};
use fairsync_yaml::{Duration, Path, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::{KindKeys, Source};
use super::{Cursor, Host, Listing};
use crate::job::{Job, Nodes, UnusableJob};
use crate::mapping::Mapping;
use crate::sacct::{Columns, FREE_TEXT};
use crate::table::Header;
use crate::{Entry, Options};

/// No free text, so a user's words cannot pass for a row. Steps are listed too: they hold the peak
/// memory, and sacct sums CPU time only then.
const FIELDS: &str = "Cluster,JobIDRaw,Account,User,Partition,QOS,State,Start,End,ElapsedRaw,AllocCPUS,AllocTRES,TotalCPU,NodeList,MaxRSS,NTasks";
/// One query's reach, which keeps a backlog within memory and within MaxQueryTimeRange.
const SLICE: Span = Span::days(1);

#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    #[serde(flatten)]
    clients: EpilogKeys,
    /// For slurm: how much of the past each poll reads again, for rows that come late. Default: 1h.
    overlap: Option<Duration>,
}

#[derive(Deserialize, JsonSchema)]
pub struct EpilogKeys {
    /// For Slurm: its slurm.conf.
    slurm_conf: Option<Text>,
}

impl KindKeys for Keys {
    const KIND: &str = "slurm";

    fn sources(self, checker: &mut Checker, path: &Path) -> Vec<Source> {
        let overlap = checker.span(&self.overlap, &path.at("overlap"), 3_600);
        vec![
            JobSource::Slurm { slurm_conf: checker.path(&self.clients.slurm_conf), overlap }.into(),
        ]
    }
}

impl KindKeys for EpilogKeys {
    const KIND: &str = "slurm-epilog";

    fn sources(self, checker: &mut Checker, _: &Path) -> Vec<Source> {
        vec![JobSource::SlurmEpilog { slurm_conf: checker.path(&self.slurm_conf) }.into()]
    }
}

/// Makes the clients answer for this cluster alone, and in the form that is read here.
pub fn environment(slurm_conf: Option<&PathBuf>) -> Vec<(OsString, Option<OsString>)> {
    let unset = ["SLURM_CLUSTERS", "SACCT_FEDERATION", "SLURM_JSON"].map(|name| (name, None));
    let set =
        [("TZ", "UTC"), ("SLURM_TIME_FORMAT", "%s")].map(|(name, to)| (name, Some(to.into())));
    let file = slurm_conf.map(|path| ("SLURM_CONF", Some(path.into())));
    unset.into_iter().chain(set).chain(file).map(|(name, value)| (name.into(), value)).collect()
}

pub async fn read(
    setup: &CollectorSetup,
    host: &dyn Host,
    cursor: &Cursor,
    from: Time,
    overlap: Span,
    now: Time,
) -> Result<Listing, String> {
    let header = header(setup)?;
    let to = now.min(from + SLICE.delta());
    let mut listing = Listing { reached: Some(to), ..Listing::default() };
    // The host runs it in UTC.
    let time = |time: Time| time.format("%Y-%m-%dT%H:%M:%S").to_string();
    let query = format!(
        "--allusers --duplicates --parsable2 --noheader --noconvert --format={}",
        header.names.join(",")
    );
    let ask = async |more: String, listing: &mut Listing| {
        let arguments: Vec<String> =
            format!("{query} {more}").split(' ').map(str::to_owned).collect();
        rows(&host.run("sacct", &arguments).await?, &header, listing)
    };
    ask(
        format!("--starttime={} --endtime={}", time(from - overlap.delta()), time(to)),
        &mut listing,
    )
    .await?;
    // An end that reached slurmdbd later than the overlap is outside the window.
    let listed: BTreeSet<&String> = listing
        .jobs
        .iter()
        .flatten()
        .map(|job| &job.record.record_id)
        .chain(&listing.unchanged)
        .collect();
    let missing: Vec<&Record> =
        cursor.open.values().filter(|record| !listed.contains(&record.record_id)).collect();
    for batch in missing.chunks(500) {
        let ids: Vec<&str> =
            batch.iter().filter_map(|record| record.record_id.rsplit('-').nth(1)).collect();
        ask(format!("--jobs={}", ids.join(",")), &mut listing).await?;
    }
    let floor = cursor.floor.unwrap_or(from).timestamp();
    // The record of a job that was suspended stops before the job's end.
    let end = |job: &Job| job.fields.get("end")?.parse::<i64>().ok();
    listing.jobs.retain(|job| job.as_ref().ok().and_then(end).is_none_or(|end| end >= floor));
    Ok(listing)
}

/// Our own fields, and those that the mapping reads.
fn header(setup: &CollectorSetup) -> Result<Header, String> {
    let mut names: Vec<String> = FIELDS.split(',').map(str::to_owned).collect();
    for field in setup.fields() {
        if FREE_TEXT.contains(&&*field.to_lowercase()) {
            return Err(format!(
                "{field} is free text, which sacct does not escape; map another field"
            ));
        }
        if !names.iter().any(|name| name.eq_ignore_ascii_case(field)) {
            names.push(field.to_owned());
        }
    }
    Ok(Header { separator: '|', names })
}

fn rows(text: &str, header: &Header, listing: &mut Listing) -> Result<(), String> {
    let options = Options::default();
    let columns = Columns::new(header, &options)?;
    for line in text.lines().filter(|line| !line.is_empty()) {
        let cells: Vec<&str> = line.split('|').map(str::trim).collect();
        let entry = if cells.len() == header.names.len() {
            if let Some(Ok(job)) = listing.jobs.last_mut() {
                columns.add_step(&cells, &mut job.record);
            }
            columns.entry(&cells, &options)
        } else {
            Err("the row has too many or too few cells".to_owned())
        };
        let fields = || {
            header
                .names
                .iter()
                .zip(&cells)
                .map(|(name, cell)| (name.to_lowercase(), cell.to_string()))
                .collect()
        };
        let cell = |name| {
            header.find(&[name]).and_then(|index| cells.get(index).copied()).unwrap_or_default()
        };
        match entry {
            Ok(Entry::Record(record)) => listing.jobs.push(Ok(Job {
                record,
                fields: fields(),
                nodes: Nodes::List(cell("nodelist").to_owned()),
            })),
            // Its record stays as it is, and is corrected when the job ends.
            Ok(Entry::Skipped(_)) if cell("state") == "SUSPENDED" => {
                listing.unchanged.extend(columns.record_id(&cells, &options))
            }
            Ok(Entry::Skipped(_)) => {}
            Err(reason) => listing.jobs.push(Err(UnusableJob {
                id: format!("job {}", cell("jobidraw")),
                reason,
                body: line.to_owned(),
            })),
        }
    }
    Ok(())
}

/// The record of a job whose epilog is running. It has the id that sacct's row will get.
pub async fn ended_job(
    setup: &CollectorSetup,
    host: &dyn Host,
    cluster: &str,
    job: u32,
) -> Result<Result<Record, UnusableJob>, String> {
    let names =
        "Cluster,JobIDRaw,Account,User,Partition,QOS,State,Start,End,Elapsed,AllocCPUS,NodeList";
    let header = Header { separator: '|', names: names.split(',').map(str::to_owned).collect() };
    let arguments = [
        "--noheader",
        "--states=all",
        &format!("--jobs={job}"),
        "--format=%A|%a|%u|%P|%q|%T|%S|%e|%M|%C|%N",
    ];
    let listed = host.run("squeue", &arguments.map(str::to_owned)).await?;
    // An array's own id lists all its tasks. A requeued job is pending again, with a start in the future.
    let line = listed
        .lines()
        .find(|line| line.starts_with(&format!("{job}|")) && !line.contains("|PENDING|"));
    let mut listing = Listing::default();
    rows(&line.map(|line| format!("{cluster}|{line}")).unwrap_or_default(), &header, &mut listing)?;
    let reason = "the controller no longer shows this run, as after a requeue; the sacct collector reads those".to_owned();
    let found = listing.jobs.pop().unwrap_or(Err(UnusableJob {
        id: format!("job {job}"),
        reason,
        body: listed,
    }));
    let mapping = Mapping::new(setup)?;
    Ok(found.and_then(|job| mapping.record(job)))
}
