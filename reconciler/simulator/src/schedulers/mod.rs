//! Models of the schedulers, each of which decides which waiting job starts next.

mod cloud;
mod fair_tree;
mod htcondor;
mod pool;
mod queue;
mod scheduler;
mod slurm;
mod values;

use fairsync_model::ClusterKind;

pub use pool::{Pool, Task};
pub use scheduler::Scheduler;
pub use slurm::assumed_weights;
pub use values::{Objects, Values};

use crate::Cluster;
use crate::scene::Scene;

/// The settings that the model of this kind of cluster follows. None if there is no model.
pub fn settings(kind: ClusterKind) -> &'static [&'static str] {
    match kind {
        ClusterKind::Slurm => &slurm::SETTINGS,
        ClusterKind::Htcondor => &htcondor::SETTINGS,
        ClusterKind::Csv2 => &cloud::SETTINGS,
        ClusterKind::Kubernetes => &cloud::NAMESPACES,
        ClusterKind::Openstack => &cloud::PROJECTS,
        _ => &[],
    }
}

pub fn new<'a>(
    kind: ClusterKind,
    scene: &Scene<'a>,
    (place, cluster): (usize, &Cluster),
    objects: &Objects,
) -> Option<Box<dyn Scheduler + 'a>> {
    let groups = &scene.policy.groups;
    Some(match kind {
        ClusterKind::Slurm => Box::new(slurm::Slurm::new(scene, place, cluster, objects)),
        ClusterKind::Htcondor => Box::new(htcondor::Htcondor::new(groups, cluster.capacity.cores)),
        ClusterKind::Csv2 | ClusterKind::Kubernetes | ClusterKind::Openstack => {
            Box::new(cloud::Cloud::new(groups.len(), cluster.capacity.cores))
        }
        _ => return None,
    })
}
