//! Asking the controller about a job that has just ended.

use fairsync_model::{CollectorSetup, Record};

use super::rows;
use crate::job::UnusableJob;
use crate::live::{Host, Listing};
use crate::mapping::Mapping;
use crate::sacct::{Header, tres};

/// squeue's fields, and the columns of sacct that are made of them.
const ASKED: &str = "JobID,Account,UserName,Partition,QOS,State,StartTime,EndTime,TimeUsed,NumCPUs,NodeList,SubmitTime,TimeLimit,tres-alloc,ArrayJobID,ArrayTaskID,HetJobID,HetJobOffset";
const COLUMNS: &str = "Cluster|JobIDRaw|Account|User|Partition|QOS|State|Start|End|Elapsed|AllocCPUS|NodeList|Submit|Timelimit|AllocTRES|JobID";

/// The columns up to NodeList. A record can do without the others.
const NEEDED: usize = 12;

/// The record of a job whose epilog is running. It has the id that sacct's row will get.
pub async fn ended_job(
    setup: &CollectorSetup,
    host: &dyn Host,
    cluster: &str,
    job: u32,
) -> Result<Result<Record, UnusableJob>, String> {
    // A field without a width is neither padded nor cut.
    let format = format!("--Format={}:", ASKED.replace(',', ":|,"));
    let arguments = ["--local", "--noheader", "--states=all", &format!("--jobs={job}"), &format];
    let listed = host.run("squeue", &arguments.map(str::to_owned)).await?;
    // An array's own id lists all its tasks. A requeued job is pending again, with a start in the future.
    let line = listed
        .lines()
        .find(|line| line.starts_with(&format!("{job}|")) && !line.contains("|PENDING|"));
    let row = line.map(|line| as_sacct(cluster, line, host.variable("SLURM_JOB_NODELIST")));
    let (header, mut listing) = (Header::split(COLUMNS, "|"), Listing::default());
    rows::list(&row.unwrap_or_default(), &header, NEEDED, &mut listing)?;
    let reason = "the controller no longer shows this run, as after a requeue; the sacct collector reads those".to_owned();
    let found = listing.jobs.pop().unwrap_or(Err(UnusableJob {
        id: format!("job {job}"),
        reason,
        body: listed,
    }));
    let mapping = Mapping::new(setup)?;
    Ok(found.and_then(|job| mapping.record(job)))
}

/// Of a completing job, squeue's nodes and CPUs lack those that are released already. Its TRES and
/// the epilog's `all_nodes` do not.
fn as_sacct(cluster: &str, line: &str, all_nodes: Option<String>) -> String {
    let cells: Vec<&str> = line.split('|').map(str::trim).collect();
    let whole = Some(&*cells).filter(|cells| cells.len() == ASKED.split(',').count());
    let Some([same @ .., cpus, nodes, submit, limit, tres, array, task, leader, offset]) = whole
    else {
        return format!("{cluster}|{line}");
    };
    let name = match (task.parse::<u32>(), offset.parse::<u32>()) {
        (Ok(task), _) => format!("{array}_{task}"),
        (_, Ok(offset)) => format!("{leader}+{offset}"),
        _ => cells[0].to_owned(),
    };
    let (cpus, nodes) =
        (tres::find(tres, "cpu").unwrap_or(cpus), all_nodes.as_deref().unwrap_or(nodes));
    format!("{cluster}|{}|{cpus}|{nodes}|{submit}|{limit}|{tres}|{name}", same.join("|"))
}
