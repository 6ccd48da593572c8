//! The things that a rule can set. Stored data holds their names, and a name has a meaning only
//! together with its cluster's kind: see `ClusterKind::setting`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Decimal, MILLION};

/// What a setting accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SettingSpec {
    /// The largest value. The smallest is always 0.
    pub max: Decimal,
    /// The smallest difference between two values, in millionths.
    pub step: i128,
    /// It orders a queue, so parts of a total mean nothing.
    pub is_rank: bool,
    /// The system ignores the case of object names.
    pub folds_case: bool,
}

impl SettingSpec {
    /// Whether a rule may give this number.
    pub fn accepts(self, number: Decimal) -> bool {
        (Decimal::ZERO..=self.max).contains(&number) && number.millionths() % self.step == 0
    }

    /// Whether a subgroup's value is a fraction of its parent's, as HTCondor's dynamic quotas are.
    pub fn is_fraction(self) -> bool {
        self.max == Decimal::ONE
    }
}

const fn amount(max: i64, folds_case: bool) -> SettingSpec {
    SettingSpec { max: Decimal::whole(max), step: MILLION, is_rank: false, folds_case }
}

const fn rank(max: i64, folds_case: bool) -> SettingSpec {
    SettingSpec { is_rank: true, ..amount(max, folds_case) }
}

const INT_MAX: i64 = i32::MAX as i64;

const FRACTION: SettingSpec = SettingSpec { step: 1, ..amount(1, true) };

/// In thousandths, as Kubernetes counts cores.
const fn fine(max: i64) -> SettingSpec {
    SettingSpec { step: MILLION / 1_000, ..amount(max, true) }
}

/// What a quota counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Cores,
    /// In GiB.
    Memory,
    Gpus,
}

impl Resource {
    /// The word after an amount of it.
    pub const fn unit(self) -> &'static str {
        match self {
            Self::Cores => "cores",
            Self::Memory => "GiB",
            Self::Gpus => "GPUs",
        }
    }
}

/// How a value reaches its cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Route {
    /// The target writes it, and reads it back.
    Written,
    /// It stands in the state, and the cluster pulls it from the daemon.
    Pulled,
}

/// Declares one system's settings, each with its name, what it accepts, and its [`Route`].
macro_rules! settings {
    ($(#[$about:meta])* $system:ident {
        $($(#[$doc:meta])* $setting:ident = ($name:literal, $spec:expr, $route:ident),)+
    }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $system {
            $($(#[$doc])* $setting,)+
        }

        impl $system {
            pub(crate) const SPECS: &[(&str, SettingSpec)] = &[$(($name, $spec)),+];

            /// The system's setting of this name.
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$setting),)+
                    _ => None,
                }
            }

            /// Its name in policies, in JSON and in stored data.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$setting => $name,)+
                }
            }

            /// What it accepts.
            pub const fn spec(self) -> SettingSpec {
                Self::SPECS[self as usize].1
            }

            const fn route(self) -> Route {
                match self {
                    $(Self::$setting => Route::$route,)+
                }
            }
        }
    };
}

settings! {
    /// Slurm keeps the top values of its integers for "unset", "unlimited" and "parent".
    SlurmSetting {
        JobFactor = ("partition.priority_job_factor", rank(65_533, false), Written),
        Tier = ("partition.priority_tier", rank(65_533, false), Written),
        Fairshare = ("account.fairshare", amount(INT_MAX - 1, true), Written),
        MaxCores = ("account.max_cores", amount(INT_MAX, true), Written),
        QosPriority = ("qos.priority", rank(u32::MAX as i64 - 2, true), Written),
        /// Of an account's association, which its users inherit.
        AccountPriority = ("account.priority", rank(INT_MAX, true), Written),
        /// An account's QOS with its default one, which Slurm changes only together. Its values are words.
        AccountQos = ("account.qos", amount(0, true), Written),
    }
}

settings! {
    /// Of an HTCondor pool's groups.
    HtcondorSetting {
        Quota = ("group.quota", amount(INT_MAX, true), Written),
        DynamicQuota = ("group.quota_dynamic", FRACTION, Written),
        /// 1 if a group may run past its quota on cores that others leave idle, and 0 if not.
        AcceptSurplus = ("group.accept_surplus", amount(1, true), Written),
        /// Its objects are owners, and its values allotments. A sharing rule's numbers are rates.
        SharedGroups = ("node.shared_groups", FRACTION, Pulled),
    }
}

settings! {
    /// Of a cloud, as each of CSV2's groups has it.
    Csv2Setting {
        Softmax = ("cloud.cores_softmax", amount(INT_MAX, false), Written),
        Ctl = ("cloud.cores_ctl", amount(INT_MAX, false), Written),
    }
}

settings! {
    /// Of COBalD's pools.
    CobaldSetting {
        MaxCores = ("pool.max_cores", amount(INT_MAX, false), Pulled),
    }
}

settings! {
    /// Of a namespace's ResourceQuota, and of Kueue's ClusterQueues.
    KubernetesSetting {
        Cpu = ("namespace.cpu", fine(INT_MAX), Written),
        Memory = ("namespace.memory", fine(INT_MAX), Written),
        Gpus = ("namespace.gpus", amount(INT_MAX, true), Written),
        QueueCpu = ("clusterqueue.cpu", fine(INT_MAX), Written),
        QueueMemory = ("clusterqueue.memory", fine(INT_MAX), Written),
        QueueGpus = ("clusterqueue.gpus", amount(INT_MAX, true), Written),
        /// Of a ClusterQueue, or of a Cohort, whose object starts with [`COHORT`].
        Weight = ("clusterqueue.weight", fine(INT_MAX), Written),
    }
}

settings! {
    /// Of an OpenStack project. Nova holds memory as an integer of MiB.
    OpenstackSetting {
        Cores = ("project.cores", amount(INT_MAX, false), Written),
        Memory = ("project.memory", amount(INT_MAX >> 10, false), Written),
        Gpus = ("project.gpus", amount(INT_MAX, false), Written),
    }
}

/// Before the name of one of Kueue's Cohorts, which a ClusterQueue may have too.
pub const COHORT: &str = "cohort/";
/// The name of [`HtcondorSetting::AcceptSurplus`].
pub const ACCEPT_SURPLUS: &str = HtcondorSetting::AcceptSurplus.name();
/// The name of [`Setting::SHARED_GROUPS`].
pub const SHARED_GROUPS: &str = HtcondorSetting::SharedGroups.name();
/// The name of [`Setting::POOL_MAX_CORES`].
pub const POOL_MAX_CORES: &str = CobaldSetting::MaxCores.name();

/// A setting of any system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Slurm(SlurmSetting),
    Htcondor(HtcondorSetting),
    Csv2(Csv2Setting),
    Cobald(CobaldSetting),
    Kubernetes(KubernetesSetting),
    Openstack(OpenstackSetting),
    /// One that the host config defines for a `command` cluster, whatever its name.
    Custom,
}

impl Setting {
    /// What the daemon serves to the agents on nodes.
    pub const SHARED_GROUPS: Self = Self::Htcondor(HtcondorSetting::SharedGroups);
    /// What the daemon serves to pools.
    pub const POOL_MAX_CORES: Self = Self::Cobald(CobaldSetting::MaxCores);

    /// What it accepts.
    pub fn spec(self) -> SettingSpec {
        match self {
            Self::Slurm(setting) => setting.spec(),
            Self::Htcondor(setting) => setting.spec(),
            Self::Csv2(setting) => setting.spec(),
            Self::Cobald(setting) => setting.spec(),
            Self::Kubernetes(setting) => setting.spec(),
            Self::Openstack(setting) => setting.spec(),
            Self::Custom => amount(1_000_000_000_000, false),
        }
    }

    /// What it counts, if it is a quota of a namespace, a queue or a project. Those form no tree, so
    /// a group with subgroups has none of its own.
    pub fn flat_quota(self) -> Option<Resource> {
        use {KubernetesSetting as K, OpenstackSetting as O};
        match self {
            Self::Kubernetes(K::Cpu | K::QueueCpu) | Self::Openstack(O::Cores) => {
                Some(Resource::Cores)
            }
            Self::Kubernetes(K::Memory | K::QueueMemory) | Self::Openstack(O::Memory) => {
                Some(Resource::Memory)
            }
            Self::Kubernetes(K::Gpus | K::QueueGpus) | Self::Openstack(O::Gpus) => {
                Some(Resource::Gpus)
            }
            Self::Kubernetes(K::Weight)
            | Self::Slurm(_)
            | Self::Htcondor(_)
            | Self::Csv2(_)
            | Self::Cobald(_)
            | Self::Custom => None,
        }
    }

    /// What it counts, if the system refuses work beyond it and lends nothing by itself. Its reading
    /// then says how much is in use.
    pub fn hard_quota(self) -> Option<Resource> {
        use KubernetesSetting::{QueueCpu, QueueGpus, QueueMemory};
        self.flat_quota()
            .filter(|_| !matches!(self, Self::Kubernetes(QueueCpu | QueueMemory | QueueGpus)))
    }

    /// It is not sent to its cluster: it stands in the state, and the cluster pulls it.
    pub fn is_pulled(self) -> bool {
        let route = match self {
            Self::Slurm(setting) => setting.route(),
            Self::Htcondor(setting) => setting.route(),
            Self::Csv2(setting) => setting.route(),
            Self::Cobald(setting) => setting.route(),
            Self::Kubernetes(setting) => setting.route(),
            Self::Openstack(setting) => setting.route(),
            Self::Custom => Route::Written,
        };
        route == Route::Pulled
    }
}

/// One setting of one object on one cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SettingKey {
    pub cluster: String,
    pub setting: String,
    pub object: String,
}

impl fmt::Display for SettingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} on {}", self.setting, self.object, self.cluster)
    }
}
