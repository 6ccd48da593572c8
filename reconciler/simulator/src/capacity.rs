//! How large each cluster is, and how it weighs priorities: as given, observed, or assumed.

use std::collections::BTreeMap;
use std::str::FromStr;

use fairsync_model::text::{count, grouped};
use fairsync_model::{ACCEPT_SURPLUS, ClusterKind, GPUS, MEMORY, Multifactor, Snapshot};

use crate::scene::Scene;
use crate::schedulers::{self, Objects, assumed_weights};
use crate::{Cluster, Resources};

/// A cluster's size, written `CLUSTER=CORES`, and then `,Memory=GIB` and `,GPUs=N` if they are known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub(crate) cluster: String,
    cores: i64,
    memory: Option<i64>,
    gpus: Option<i64>,
}

impl FromStr for Capacity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORM: &str = "write CLUSTER=CORES in whole numbers, such as cpu=4000 or gpu=512,Memory=4096,GPUs=32, and repeat the flag for each cluster";
        let mut pairs = text.split(',').map(|pair| {
            let (name, amount) = pair.rsplit_once('=').ok_or(FORM)?;
            Ok::<_, &str>((name, i64::from(amount.parse::<u32>().map_err(|_| FORM)?)))
        });
        let (cluster, cores) = pairs.next().ok_or(FORM)??;
        let mut capacity = Self { cluster: cluster.to_owned(), cores, memory: None, gpus: None };
        for pair in pairs {
            match pair? {
                (MEMORY, gibibytes) => capacity.memory = Some(gibibytes * 1_024),
                (GPUS, gpus) => capacity.gpus = Some(gpus),
                _ => return Err(FORM.to_owned()),
            }
        }
        Ok(capacity)
    }
}

/// Each cluster that has a model, and what was assumed of them in words.
pub fn clusters(
    scene: &Scene,
    given: &[Capacity],
    snapshot: Option<&Snapshot>,
) -> (BTreeMap<String, Cluster>, Vec<String>) {
    let (mut clusters, mut assumptions) = (BTreeMap::new(), Vec::new());
    for (place, name) in scene.places.iter().map(|place| &place.source.name).enumerate() {
        let Some(&kind) = scene.policy.targets.get(name) else { continue };
        if schedulers::settings(kind).is_empty() {
            continue;
        }
        let seen = snapshot.and_then(|all| all.clusters.get(name)).cloned().unwrap_or_default();
        let given = given.iter().rfind(|given| given.cluster == *name);
        let is_known = given.is_some() && scene.needs_only_cores();
        let peak = if is_known { Resources::default() } else { peak(scene, place) };
        let (capacity, size) = size(given, seen.pool_cores, peak);
        assumptions.push(format!("{name} has {size}."));
        let cluster = Cluster { capacity, multifactor: seen.multifactor, snapshot: seen };
        assumptions.extend(order(scene, name, kind, &cluster));
        clusters.insert(name.clone(), cluster);
    }
    (clusters, assumptions)
}

/// The most of each resource that was in use at once, by the jobs that bear on the span.
fn peak(scene: &Scene, place: usize) -> Resources {
    let mut edges = Vec::new();
    for (job, entry, home) in scene.jobs().filter(|(.., home)| home.place == place) {
        let Some(start) = entry.start else { continue };
        let stop = start + scene.runtime(entry, home).max(1);
        if stop > scene.span.start && entry.submit.unwrap_or(start) < scene.span.end {
            edges.extend([(start, true, job as u32), (stop, false, job as u32)]);
        }
    }
    edges.sort_unstable();
    let (mut held, mut most) = (Resources::default(), Resources::default());
    for (_, starts, job) in edges {
        let need = scene.need(&scene.workload.entries[job as usize]);
        if starts {
            held += need
        } else {
            held -= need
        }
        most.cores = most.cores.max(held.cores);
        most.memory = most.memory.max(held.memory);
        most.gpus = most.gpus.max(held.gpus);
    }
    most
}

fn size(given: Option<&Capacity>, observed: Option<i64>, peak: Resources) -> (Resources, String) {
    const GIVEN: &str = "as given";
    const PEAK: &str = "the most in use at once in the records";
    let (cores, why) = match (given, observed.filter(|&cores| cores > 0)) {
        (Some(given), _) => (given.cores, GIVEN),
        (None, Some(cores)) => (cores, "as in the snapshot"),
        (None, None) => (peak.cores, PEAK),
    };
    // Cores that were never in use have memory too.
    let growth = cores as f64 / peak.cores.max(1) as f64;
    let memory = match given.and_then(|given| given.memory) {
        Some(memory) => (memory, GIVEN),
        None if growth <= 1.0 => (peak.memory, PEAK),
        None => ((peak.memory as f64 * growth) as i64, "as much for each core as in the records"),
    };
    let gpus = given.and_then(|given| given.gpus).map_or((peak.gpus, PEAK), |gpus| (gpus, GIVEN));
    let mut words = vec![format!("{} ({why})", count(cores, "core"))];
    let gibibytes = grouped(memory.0.saturating_add(1_023) / 1_024);
    words.extend((memory.0 > 0).then(|| format!("{gibibytes} GiB ({})", memory.1)));
    words.extend((gpus.0 > 0).then(|| format!("{} ({})", count(gpus.0, "GPU"), gpus.1)));
    let [cores, memory, gpus] = [cores, memory.0, gpus.0].map(|amount| amount.min(Resources::MOST));
    (Resources { cores, memory, gpus }, words.join(", "))
}

/// What orders the cluster's queue, beside the policy's values.
fn order(scene: &Scene, name: &str, kind: ClusterKind, cluster: &Cluster) -> Option<String> {
    let mut rules = scene.policy.rules.iter().filter(|rule| rule.cluster == name);
    match kind {
        ClusterKind::Slurm => Some(match cluster.multifactor {
            Some(observed) => format!("{name} {}, as in the snapshot.", weights(observed)),
            None => {
                let assumed = assumed_weights(&Objects::new(scene.policy, name, kind));
                format!("{name} {}. That is a guess, as no snapshot says.", weights(assumed))
            }
        }),
        ClusterKind::Htcondor if rules.clone().next().is_none() => Some(format!(
            "Where {name} has no quotas, it goes by the shares of the tree, with surplus."
        )),
        ClusterKind::Htcondor => {
            let is_said = cluster.snapshot.settings.contains_key(ACCEPT_SURPLUS)
                || rules
                    .any(|rule| rule.accept_surplus.is_some() || rule.setting == ACCEPT_SURPLUS);
            (!is_said).then(|| {
                format!(
                    "No group with a quota accepts surplus on {name}, which is HTCondor's default."
                )
            })
        }
        _ => None,
    }
}

fn weights(all: Multifactor) -> String {
    let decay = all.half_life.map_or("no decay".to_owned(), |span| format!("half-life {span}"));
    let factors = [
        (format!("Fair Tree ({decay})"), all.fairshare),
        ("age".to_owned(), all.age),
        ("association".to_owned(), all.association),
        ("partition".to_owned(), all.partition),
        ("QOS".to_owned(), all.qos),
    ];
    let factors: Vec<_> = factors.into_iter().filter(|(_, weight)| *weight > 0).collect();
    let weighed =
        |(name, weight): &(String, u32)| format!("{name} with weight {}", grouped(weight));
    match &factors[..] {
        [] => "orders jobs by submit time".to_owned(),
        [(only, _)] => format!("orders jobs by {only}"),
        all => format!("orders jobs by {}", Vec::from_iter(all.iter().map(weighed)).join(" and ")),
    }
}
