//! The list of systems: each kind of cluster, and the keys that build its target.

use std::sync::Arc;
use std::time::Duration;

use fairsync_model::ClusterKind;
use fairsync_yaml::{Document, KeySet, Kinds, OwnKeys, Path};

use crate::section::HostKeys;
use crate::{Section, Target, cobald, command, csv2, htcondor, kubernetes, openstack, slurm};

fn system(kind: ClusterKind) -> &'static System {
    macro_rules! of {
        ($keys:ty) => {{
            static SYSTEM: System = System::of::<$keys>();
            &SYSTEM
        }};
    }
    match kind {
        ClusterKind::Slurm => of!(slurm::Keys),
        ClusterKind::Htcondor => of!(htcondor::Keys),
        ClusterKind::Csv2 => of!(csv2::Keys),
        ClusterKind::Cobald => of!(cobald::Keys),
        ClusterKind::Command => of!(command::Keys),
        ClusterKind::Kubernetes => of!(kubernetes::Keys),
        ClusterKind::Openstack => of!(openstack::TargetKeys),
    }
}

/// All systems, for the host config's schema.
pub struct Systems;

/// What a cluster's section holds beside the keys that all kinds share.
pub type SystemKeys = OwnKeys<Systems>;

impl Kinds for Systems {
    fn key_sets() -> impl Iterator<Item = &'static KeySet> {
        ClusterKind::ALL.into_iter().map(|kind| &system(kind).keys)
    }
}

struct System {
    keys: KeySet,
    build: fn(&SystemKeys, Section) -> Arc<dyn Target>,
    without_config: fn(Duration) -> Option<Arc<dyn Target>>,
}

impl System {
    const fn of<K: HostKeys>() -> Self {
        Self {
            keys: KeySet::of::<K>(),
            build: |keys, section| {
                let own = keys.read::<K>(&mut section.checker.document, section.path);
                own.unwrap_or_default().build(section)
            },
            without_config: K::without_config,
        }
    }
}

/// The kind whose own keys the section under `path` has. Of several, the last one counts.
pub fn kind_by_keys(document: &Document, path: &Path) -> Option<ClusterKind> {
    let has = |key: &str| document.mentions(&path.at(key));
    ClusterKind::ALL.into_iter().rfind(|&kind| system(kind).keys.names().any(has))
}

/// Checks a section as one of this kind, and builds its target.
pub fn build(kind: ClusterKind, keys: &SystemKeys, section: Section) -> Arc<dyn Target> {
    let (system, because) = (system(kind), format!("on {} cluster", kind.with_article()));
    keys.forbid_others(&system.keys, &mut section.checker.document, section.path, &because);
    (system.build)(keys, section)
}

/// The cluster of this kind that this shell's clients reach, unless it needs a host config.
pub fn without_config(kind: ClusterKind, time_limit: Duration) -> Option<Arc<dyn Target>> {
    (system(kind).without_config)(time_limit)
}
