//! Asking sacct for all that has changed.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use fairsync_model::{CollectorSetup, Span, Time, parse_time, stamp};

use super::{rights, rows};
use crate::job::Job;
use crate::live::{Cursor, Host, Listing};
use crate::sacct::{FREE_TEXT, Header};

/// No free text, so a user's words cannot pass for a row. Steps are listed too: they hold the peak
/// memory, and sacct sums CPU time only then.
const FIELDS: &str = "Cluster,JobIDRaw,Account,User,Partition,QOS,State,Start,End,ElapsedRaw,AllocCPUS,AllocTRES,TotalCPU,NodeList,MaxRSS,NTasks";
/// A record can do without these.
const FURTHER_FIELDS: [&str; 4] = ["JobID", "Submit", "TimelimitRaw", "TRESUsageInTot"];
/// One query's reach, which keeps a backlog within memory. sacct adds a second to an end that is now.
const WIDEST: TimeDelta = TimeDelta::seconds(86_400 - 1);
const NARROWEST: TimeDelta = TimeDelta::seconds(30);
/// What sacct says to a query past MaxQueryTimeRange.
const TOO_WIDE: &str = "too wide of a date range";
/// How long the controller may hold jobs back. It drops them once it has MaxDBDMsgs messages.
const LONGEST_DELAY: TimeDelta = TimeDelta::days(7);
/// A job's last steps reach slurmdbd within this time of its end.
const SETTLED: TimeDelta = TimeDelta::minutes(10);
const ENDED: &str = "BF,CA,CD,DL,F,NF,OOM,PR,TO";
const JOBS_A_QUERY: usize = 500;

struct Sacct<'a> {
    host: &'a dyn Host,
    header: Header,
    /// How many of the columns a row must have.
    needed: usize,
    listing: Listing,
    /// The ids of jobs that reach out of the window that showed them.
    cut: BTreeSet<String>,
    /// The numbers of jobs that no window shows.
    hidden: BTreeSet<String>,
}

pub async fn read(
    setup: &CollectorSetup,
    host: &dyn Host,
    cursor: &Cursor,
    from: Time,
    overlap: Span,
    now: Time,
) -> Result<Listing, String> {
    let mut sacct = Sacct::new(setup, host)?;
    rights::check(host).await?;
    let to = now.min(from + (WIDEST - overlap.delta()).max(overlap.delta()));
    // The controller delivers the ends of jobs in their order, however late. So all is there up to the
    // latest end that was seen, and after that anything may be yet to come.
    let delivered = cursor.marks.first().and_then(|mark| parse_time(mark).ok()).unwrap_or(from);
    let since = delivered.clamp(from - LONGEST_DELAY, from) - overlap.delta();
    let latest = sacct.read_between(since, to).await?;
    sacct.read_single_jobs(cursor, from).await?;
    let marks = vec![stamp(latest.unwrap_or(delivered).max(delivered))];
    let mut listing = Listing { reached: Some(to), marks, ..sacct.listing };
    let floor = cursor.floor.unwrap_or(from);
    listing.jobs.retain(|job| job.as_ref().ok().and_then(end).is_none_or(|end| end >= floor));
    Ok(listing)
}

/// The record of a job that was suspended stops before this.
fn end(job: &Job) -> Option<Time> {
    rows::instant(job.fields.get("end")?)
}

impl<'a> Sacct<'a> {
    /// With our own fields, and those that the mapping reads.
    fn new(setup: &CollectorSetup, host: &'a dyn Host) -> Result<Self, String> {
        if let Some(field) =
            setup.fields().find(|field| FREE_TEXT.contains(&&*field.to_lowercase()))
        {
            return Err(format!(
                "{field} is free text, which sacct does not escape; map another field"
            ));
        }
        let mut names: Vec<String> = Vec::new();
        let mut add = |field: &str| {
            if !names.iter().any(|name| name.eq_ignore_ascii_case(field)) {
                names.push(field.to_owned());
            }
            names.len()
        };
        let needed = FIELDS.split(',').chain(setup.fields()).fold(0, |_, field| add(field));
        for field in FURTHER_FIELDS {
            add(field);
        }
        let header = Header { delimiter: "|".to_owned(), names };
        Ok(Self {
            host,
            header,
            needed,
            listing: Listing::default(),
            cut: BTreeSet::new(),
            hidden: BTreeSet::new(),
        })
    }

    /// Gives the ends of the jobs that it finds.
    async fn ask(&mut self, selection: &str) -> Result<Vec<Time>, String> {
        // Under `fed_display`, only `--local` keeps the federation's other clusters out.
        let line = format!(
            "--local --allusers --duplicates --parsable2 --noheader --noconvert --format={} {selection}",
            self.header.names.join(",")
        );
        let arguments: Vec<String> = line.split(' ').map(str::to_owned).collect();
        rows::list(
            &self.host.run("sacct", &arguments).await?,
            &self.header,
            self.needed,
            &mut self.listing,
        )
    }

    /// Gives the latest end in that time. The newest window is read first, so that whatever was
    /// delivered before an end that it shows is there when the older ones are read.
    async fn read_between(&mut self, since: Time, mut to: Time) -> Result<Option<Time>, String> {
        // The host runs it in UTC.
        let time = |time: Time| time.format("%Y-%m-%dT%H:%M:%S");
        let (mut width, mut latest) = (WIDEST, None);
        while to > since {
            let (start, known) = (since.max(to - width), self.listing.jobs.len());
            let window = format!("--starttime={} --endtime={}", time(start), time(to));
            match self.ask(&window).await {
                Ok(ends) => {
                    self.find_hidden(&window).await?;
                    latest = latest.max(ends.into_iter().filter(|end| *end <= to).max());
                    let is_cut = |job: &&Job| {
                        end(job).is_some_and(|end| job.record.start_time < start || end > to)
                    };
                    let cut = self.listing.jobs[known..].iter().flatten().filter(is_cut);
                    self.cut.extend(cut.map(|job| job.record.record_id.clone()));
                    to = start;
                }
                Err(why) if why.to_lowercase().contains(TOO_WIDE) && to - start > NARROWEST => {
                    width = TimeDelta::seconds((to - start).num_seconds() / 2)
                }
                Err(why) => return Err(why),
            }
        }
        Ok(latest)
    }

    /// A job of which slurmdbd heard only the end, as after an outage, has no eligible time. A window
    /// passes over it, unless it asks by state.
    async fn find_hidden(&mut self, window: &str) -> Result<(), String> {
        let line = format!(
            "--local --allusers --allocations --parsable2 --noheader --format=JobIDRaw,Eligible --state={ENDED} {window}"
        );
        let rows =
            self.host.run("sacct", &Vec::from_iter(line.split(' ').map(str::to_owned))).await?;
        let hidden = rows.lines().filter_map(|row| row.strip_suffix("|Unknown"));
        self.hidden
            .extend(hidden.filter(|number| number.parse::<u64>().is_ok()).map(str::to_owned));
        Ok(())
    }

    /// A window shows only the steps that touch it, and no job whose end came later than the overlap.
    /// A query by id has neither fault, and no limit on its range.
    async fn read_single_jobs(&mut self, cursor: &Cursor, from: Time) -> Result<(), String> {
        let Listing { jobs, unchanged, .. } = &mut self.listing;
        let is_settled = |job: &Job| {
            let id = &job.record.record_id;
            let was_sent = cursor.seen.contains_key(id) && !cursor.open.contains_key(id);
            was_sent && self.cut.contains(id) && end(job).is_some_and(|end| end < from - SETTLED)
        };
        let settled = jobs.extract_if(.., |job| job.as_ref().is_ok_and(is_settled));
        unchanged.extend(settled.flatten().map(|job| job.record.record_id));
        let listed: BTreeSet<&String> =
            jobs.iter().flatten().map(|job| &job.record.record_id).collect();
        let missing = cursor.open.keys().filter(|id| !listed.contains(id));
        let wanted = missing.chain(&self.cut).filter(|id| !unchanged.contains(*id));
        let mut numbers: BTreeSet<String> =
            wanted.filter_map(|id| Some(id.rsplit('-').nth(1)?.to_owned())).collect();
        numbers.append(&mut self.hidden);
        for batch in Vec::from_iter(numbers).chunks(JOBS_A_QUERY) {
            self.ask(&format!("--jobs={}", batch.join(","))).await?;
        }
        Ok(())
    }
}
