//! The way from a policy's cluster names to the systems behind them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fairsync_model::{ClusterKind, Permit};
use fairsync_targets::openstack::Project;
use fairsync_targets::{Target, systems};

/// The kind of a cluster about which nothing says more.
pub const DEFAULT_KIND: ClusterKind = ClusterKind::Slurm;
/// How long one call to a cluster may take, unless the host config says otherwise.
pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Connection {
    pub kind: ClusterKind,
    pub target: Arc<dyn Target>,
    /// Absent without a host config.
    pub permit: Option<Permit>,
    pub(crate) openstack: Option<Arc<Project>>,
}

#[derive(Clone)]
pub enum Clusters {
    /// No host config: every Slurm or HTCondor cluster is the one that this shell's clients reach.
    AtKeyboard,
    Configured(BTreeMap<String, Connection>),
}

impl Connection {
    fn unrestricted(kind: ClusterKind, target: Arc<dyn Target>) -> Self {
        Self { kind, target, permit: None, openstack: None }
    }
}

impl Clusters {
    /// One cluster, on which everything is allowed.
    pub fn only(name: &str, kind: ClusterKind, target: Arc<dyn Target>) -> Self {
        Self::Configured([(name.to_owned(), Connection::unrestricted(kind, target))].into())
    }

    pub fn connect(&self, name: &str, kind: ClusterKind) -> Result<Connection, String> {
        match self {
            Self::AtKeyboard => systems::without_config(kind, DEFAULT_TIME_LIMIT)
                .map(|target| Connection::unrestricted(kind, target))
                .ok_or_else(|| {
                    format!("{} cluster needs a host config; give --config", kind.with_article())
                }),
            Self::Configured(all) => match all.get(name) {
                Some(connection) if connection.kind == kind => Ok(connection.clone()),
                Some(other) => Err(format!(
                    "the policy calls it a {kind} cluster, and the host config describes a {} one",
                    other.kind
                )),
                None => Err("the host config does not list it under `clusters`".to_owned()),
            },
        }
    }

    /// The kind that the host config gives a cluster.
    pub fn kind(&self, name: &str) -> Option<ClusterKind> {
        match self {
            Self::AtKeyboard => Some(DEFAULT_KIND),
            Self::Configured(all) => all.get(name).map(|connection| connection.kind),
        }
    }

    /// The clusters that the host config lists.
    pub(crate) fn configured(&self) -> impl Iterator<Item = (&String, &Connection)> {
        let all = match self {
            Self::AtKeyboard => None,
            Self::Configured(all) => Some(all),
        };
        all.into_iter().flatten()
    }
}
