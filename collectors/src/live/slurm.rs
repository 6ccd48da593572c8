//! Polling sacct, and asking the controller about a job that has just ended.

use std::collections::BTreeSet;

use fairsync_model::{CollectorSetup, Record, Span, Time};

use super::{Cursor, Host, Sighting};
use crate::job::{Job, Nodes, Odd};
use crate::mapping::Mapping;
use crate::sacct::{Columns, FREE_TEXT};
use crate::table::Header;
use crate::{Entry, Options};

/// No free text, so a user's words cannot pass for a row. Steps are listed too: they hold the peak
/// memory, and sacct sums CPU time only then.
const FIELDS: &str = "Cluster,JobIDRaw,Account,User,Partition,QOS,State,Start,End,ElapsedRaw,AllocCPUS,AllocTRES,TotalCPU,NodeList,MaxRSS,NTasks";
/// One query's reach, which keeps a backlog within memory and within MaxQueryTimeRange.
const SLICE: Span = Span::days(1);

pub async fn read(
    setup: &CollectorSetup,
    host: &dyn Host,
    cursor: &Cursor,
    from: Time,
    overlap: Span,
    now: Time,
) -> Result<Sighting, String> {
    let header = header(setup)?;
    let to = now.min(from + SLICE.delta());
    let mut sighting = Sighting { reached: Some(to), ..Sighting::default() };
    // The host runs it in UTC.
    let time = |time: Time| time.format("%Y-%m-%dT%H:%M:%S").to_string();
    let query = format!(
        "--allusers --duplicates --parsable2 --noheader --noconvert --format={}",
        header.names.join(",")
    );
    let ask = async |more: String, sighting: &mut Sighting| {
        let arguments: Vec<String> =
            format!("{query} {more}").split(' ').map(str::to_owned).collect();
        rows(&host.run("sacct", &arguments).await?, &header, sighting)
    };
    ask(
        format!("--starttime={} --endtime={}", time(from - overlap.delta()), time(to)),
        &mut sighting,
    )
    .await?;
    // An end that reached slurmdbd later than the overlap is outside the window.
    let listed: BTreeSet<&String> = sighting
        .jobs
        .iter()
        .flatten()
        .map(|job| &job.record.record_id)
        .chain(&sighting.unchanged)
        .collect();
    let missing: Vec<&Record> =
        cursor.open.values().filter(|record| !listed.contains(&record.record_id)).collect();
    for batch in missing.chunks(500) {
        let ids: Vec<&str> =
            batch.iter().filter_map(|record| record.record_id.rsplit('-').nth(1)).collect();
        ask(format!("--jobs={}", ids.join(",")), &mut sighting).await?;
    }
    let floor = cursor.floor.unwrap_or(from).timestamp();
    // The record of a job that was suspended stops before the job's end.
    let end = |job: &Job| job.fields.get("end")?.parse::<i64>().ok();
    sighting.jobs.retain(|job| job.as_ref().ok().and_then(end).is_none_or(|end| end >= floor));
    Ok(sighting)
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

fn rows(text: &str, header: &Header, sighting: &mut Sighting) -> Result<(), String> {
    let options = Options::default();
    let columns = Columns::new(header, &options)?;
    for line in text.lines().filter(|line| !line.is_empty()) {
        let cells: Vec<&str> = line.split('|').map(str::trim).collect();
        let entry = if cells.len() == header.names.len() {
            if let Some(Ok(job)) = sighting.jobs.last_mut() {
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
            Ok(Entry::Record(record)) => sighting.jobs.push(Ok(Job {
                record,
                fields: fields(),
                nodes: Nodes::List(cell("nodelist").to_owned()),
            })),
            // Its record stays as it is, and is corrected when the job ends.
            Ok(Entry::Skipped(_)) if cell("state") == "SUSPENDED" => {
                sighting.unchanged.extend(columns.record_id(&cells, &options))
            }
            Ok(Entry::Skipped(_)) => {}
            Err(reason) => sighting.jobs.push(Err(Odd {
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
) -> Result<Result<Record, Odd>, String> {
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
    let mut sighting = Sighting::default();
    rows(
        &line.map(|line| format!("{cluster}|{line}")).unwrap_or_default(),
        &header,
        &mut sighting,
    )?;
    let reason = "the controller no longer shows this run, as after a requeue; the sacct collector reads those".to_owned();
    let found =
        sighting.jobs.pop().unwrap_or(Err(Odd { id: format!("job {job}"), reason, body: listed }));
    let mapping = Mapping::new(setup)?;
    Ok(found.and_then(|job| mapping.record(job)))
}
