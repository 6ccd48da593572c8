//! Where a job ran, and so whether this ad is the one to count.

use super::ad::Ad;

const SCHEDULER: i64 = 7;
const MPI: i64 = 8;
const GRID: i64 = 9;
const PARALLEL: i64 = 11;
const LOCAL: i64 = 12;

/// The first word of a GridResource that is a batch system, and not a further CE or schedd.
const BATCH_SYSTEMS: [&str; 7] = ["batch", "blah", "slurm", "pbs", "lsf", "sge", "nqs"];

/// Why the ad stands for no slot of its own, if it does not.
pub fn reason_to_skip(ad: &Ad) -> Option<&'static str> {
    match ad.number(&["jobuniverse"]) {
        Some(SCHEDULER | LOCAL) => {
            Some("in the scheduler or local universe, which takes no slot of the pool")
        }
        _ if mirrors_its_routed_copy(ad) => {
            Some("routed to another job, which counts in its place")
        }
        Some(GRID) if !is_routed_to_a_batch_system(ad) => {
            Some("a grid job, which counts in the system that it was sent to")
        }
        Some(MPI | PARALLEL) if ad.has("allremotehosts") && !is_first_of_its_cluster(ad) => {
            Some("a part of a parallel job, which its first part covers")
        }
        _ => None,
    }
}

/// The job router copies times and amounts back to the job that it took over. One that it gave
/// back is managed by the schedd again, and may then get a slot.
fn mirrors_its_routed_copy(ad: &Ad) -> bool {
    let is_given_back = ad.text(&["managed"]).is_some_and(|by| by.eq_ignore_ascii_case("schedd"));
    ad.text(&["routedtojobid"]).is_some() && !(is_given_back && slot(ad).is_some())
}

/// As by a CE, whose last ad of the job this is.
fn is_routed_to_a_batch_system(ad: &Ad) -> bool {
    let is_batch = |resource: Vec<String>| {
        resource.first().is_some_and(|kind| BATCH_SYSTEMS.contains(&&*kind.to_lowercase()))
    };
    let is_routed =
        ad.has("routedfromjobid") || ad.text(&["routedjob"]).is_some_and(|is| is == "true");
    is_routed && ad.list(&["gridresource"]).is_none_or(is_batch)
}

/// A GlobalJobId is `SCHEDD#CLUSTER.PROC#TIME`.
fn is_first_of_its_cluster(ad: &Ad) -> bool {
    ad.id().and_then(|id| id.rsplit('#').nth(1)).is_none_or(|job| job.ends_with(".0"))
}

fn slot(ad: &Ad) -> Option<String> {
    ad.text(&["remotehost", "lastremotehost"])
}

/// How many slots the job holds, and the machine of each that is known.
pub fn slots(ad: &Ad) -> (i64, Vec<String>) {
    let is_parallel = matches!(ad.number(&["jobuniverse"]), Some(MPI | PARALLEL));
    let (count, names) = match ad.list(&["allremotehosts", "remotehosts", "lastremotehosts"]) {
        _ if !is_parallel => (None, Vec::from_iter(slot(ad))),
        Some(names) if !names.is_empty() => (names.len().try_into().ok(), names),
        _ => (ad.positive(&["maxhosts", "minhosts"]), Vec::from_iter(slot(ad))),
    };
    let machine = |slot: &String| slot.rsplit('@').next().unwrap_or(slot).to_owned();
    (count.unwrap_or(1), names.iter().map(machine).collect())
}
