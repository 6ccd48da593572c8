//! Polling one schedd's queue and history.

use fairsync_base::config::Checker;
use fairsync_model::{CollectorSetup, JobSource, Span, Time};
use fairsync_yaml::{Name, OneOrMany, Path};
use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::{KindKeys, Source};
use super::{Cursor, Host, Listing};
use crate::condor::{Ad, NO_WALL_TIME, NoJob, Wanted, each_ad, job, record_id};
use crate::input::{BytesSinceEntry, Input};
use crate::job::UnusableJob;

/// Before 24.12, a schedd ends its answer in silence after 50,000 ads, unless it is given a limit.
const SCAN_LIMIT: &str = "2000000000";
/// A job that runs in another system may have no start date.
const HAS_STARTED: &str =
    "JobCurrentStartDate =!= undefined || JobStartDate =!= undefined || JobStatus == 2";

#[derive(Deserialize, JsonSchema)]
pub struct Keys {
    /// For htcondor: the schedds. Default: this host's.
    schedds: Option<OneOrMany<Name>>,
    /// For htcondor: the pool that knows them.
    pool: Option<Name>,
}

impl KindKeys for Keys {
    const KIND: &str = "htcondor";

    /// Each schedd gets a collector of its own, so that one that is down holds up no other.
    fn sources(self, _: &mut Checker, _: &Path) -> Vec<Source> {
        let pool = self.pool.map(|name| name.0);
        let source = |schedd: Option<String>| Source {
            part: schedd.clone(),
            ..JobSource::Htcondor { schedd, pool: pool.clone() }.into()
        };
        match self.schedds {
            Some(names) => names.0.into_iter().map(|name| source(Some(name.0))).collect(),
            None => vec![source(None)],
        }
    }
}

pub async fn read(
    setup: &CollectorSetup,
    host: &dyn Host,
    address: [(&str, &Option<String>); 2],
    cursor: &Cursor,
    from: Time,
    now: Time,
) -> Result<Listing, String> {
    let wanted = Wanted::with(setup.fields());
    let attributes = wanted.list();
    let address: Vec<&str> = address
        .iter()
        .filter_map(|(flag, value)| Some([*flag, value.as_deref()?]))
        .flatten()
        .collect();
    let ask = async |program, more: &[&str]| {
        let arguments: Vec<String> = [&address[..], &["-json", "-attributes", &attributes], more]
            .concat()
            .into_iter()
            .map(str::to_owned)
            .collect();
        parse(&host.run(program, &arguments).await?, &wanted)
            .map_err(|error| format!("`{program}` printed no list of jobs: {error}"))
    };
    // The queue comes first: a job that leaves it meanwhile is then in both, and never in neither.
    let queued = ask("condor_q", &["-allusers", "-constraint", HAS_STARTED]).await?;
    let [flag, expression] = history_since(cursor, from, now, setup.backlog);
    let left = ask("condor_history", &["-scanlimit", SCAN_LIMIT, &flag, &expression]).await?;
    Ok(listing(&queued, &left, cursor))
}

/// History is ordered by when jobs left the queue, so no time can serve as a bookmark. It is read
/// up to the last job but one: if the last is not among them, some were rotated away.
fn history_since(cursor: &Cursor, from: Time, now: Time, backlog: Span) -> [String; 2] {
    let is = |mark: &str| format!("GlobalJobId == {}", serde_json::Value::from(mark));
    if let Some(mark) = cursor.marks.get(1) {
        return ["-since".to_owned(), is(mark)];
    }
    // A job that was in the queue at the last poll may have been removed before that poll.
    let from = if cursor.seen.is_empty() { from } else { from.min(now - backlog.delta()) };
    let (from, now) = (from.timestamp(), now.timestamp());
    let last = cursor.marks.first().map(|mark| format!(" || {}", is(mark))).unwrap_or_default();
    ["-constraint".to_owned(), format!("EnteredCurrentStatus >= {from} && QDate <= {now}{last}")]
}

/// `left` is the history, newest first.
fn listing(queued: &[Ad], left: &[Ad], cursor: &Cursor) -> Listing {
    let ids: Vec<&str> = left.iter().filter_map(Ad::id).collect();
    let mut listing = Listing::default();
    let found = cursor.marks.first().map(|last| (last, ids.iter().position(|id| id == last)));
    if let Some((last, None)) = found.filter(|_| !ids.is_empty()) {
        let reason = "the history no longer reaches back to this job, so jobs after it may be lost; raise MAX_HISTORY_ROTATIONS, or poll more often".to_owned();
        listing.jobs.push(Err(UnusableJob {
            id: format!("history after {last}"),
            reason,
            body: String::new(),
        }));
    }
    let older = cursor.marks.iter().map(String::as_str).filter(|mark| !ids.contains(mark));
    listing.marks = ids.iter().copied().chain(older).take(2).map(str::to_owned).collect();
    let is_leaving = |ad: &&Ad| matches!(job(ad, None), Err(NoJob::Skipped(NO_WALL_TIME)));
    let leaving = queued.iter().filter(is_leaving).filter_map(Ad::id);
    listing.unchanged = leaving.filter(|id| !ids.contains(id)).map(record_id).collect();
    for ad in queued.iter().chain(left.iter().rev()) {
        match job(ad, None) {
            Ok(job) => listing.jobs.push(Ok(job)),
            Err(NoJob::Skipped(_)) => {}
            Err(NoJob::Unmeasured(reason) | NoJob::Malformed(reason)) => {
                listing.jobs.push(Err(UnusableJob {
                    id: record_id(ad.id().unwrap_or("?")),
                    reason: reason.to_owned(),
                    body: serde_json::json!(ad.0).to_string(),
                }));
            }
        }
    }
    listing
}

fn parse(text: &str, wanted: &Wanted) -> crate::Result<Vec<Ad>> {
    let (mut ads, since_entry) = (Vec::new(), BytesSinceEntry::default());
    each_ad(&mut Input::open(text.as_bytes(), since_entry.clone())?, wanted, |_, ad| {
        since_entry.set(0);
        ads.push(ad);
        Ok(())
    })?;
    Ok(ads)
}
