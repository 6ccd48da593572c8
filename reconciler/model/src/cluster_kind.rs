//! The systems that a cluster can run.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    CobaldSetting, Csv2Setting, HtcondorSetting, KubernetesSetting, OpenstackSetting, Setting,
    SettingSpec, SlurmSetting,
};

/// The system that runs a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClusterKind {
    Slurm,
    Htcondor,
    Csv2,
    Cobald,
    Command,
    Kubernetes,
    Openstack,
}

impl ClusterKind {
    pub const ALL: [Self; 7] = [
        Self::Slurm,
        Self::Htcondor,
        Self::Csv2,
        Self::Cobald,
        Self::Command,
        Self::Kubernetes,
        Self::Openstack,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Slurm => "slurm",
            Self::Htcondor => "htcondor",
            Self::Csv2 => "csv2",
            Self::Cobald => "cobald",
            Self::Command => "command",
            Self::Kubernetes => "kubernetes",
            Self::Openstack => "openstack",
        }
    }

    /// Its name after "a" or "an".
    pub fn with_article(self) -> String {
        format!("{} {self}", if self == Self::Openstack { "an" } else { "a" })
    }

    /// The built-in settings. A `command` cluster has whichever its host config defines.
    pub fn settings(self) -> &'static [(&'static str, SettingSpec)] {
        match self {
            Self::Slurm => SlurmSetting::SPECS,
            Self::Htcondor => HtcondorSetting::SPECS,
            Self::Csv2 => Csv2Setting::SPECS,
            Self::Cobald => CobaldSetting::SPECS,
            Self::Command => &[],
            Self::Kubernetes => KubernetesSetting::SPECS,
            Self::Openstack => OpenstackSetting::SPECS,
        }
    }

    /// What a setting's name means on this kind of cluster.
    pub fn setting(self, name: &str) -> Option<Setting> {
        match self {
            Self::Slurm => SlurmSetting::named(name).map(Setting::Slurm),
            Self::Htcondor => HtcondorSetting::named(name).map(Setting::Htcondor),
            Self::Csv2 => Csv2Setting::named(name).map(Setting::Csv2),
            Self::Cobald => CobaldSetting::named(name).map(Setting::Cobald),
            Self::Command => Some(Setting::Custom),
            Self::Kubernetes => KubernetesSetting::named(name).map(Setting::Kubernetes),
            Self::Openstack => OpenstackSetting::named(name).map(Setting::Openstack),
        }
    }

    /// The kind that has a built-in setting of this name. No two have.
    pub fn with_built_in(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.settings().iter().any(|(own, _)| *own == name))
    }

    /// What the setting of this name accepts.
    pub fn spec(self, setting: &str) -> Option<SettingSpec> {
        self.setting(setting).map(Setting::spec)
    }

    /// Whether this kind of cluster pulls the setting of this name from the daemon.
    pub fn pulls(self, setting: &str) -> bool {
        self.setting(setting).is_some_and(Setting::is_pulled)
    }

    /// Refuses a name that the system would read as syntax: a list, an option or a keyword.
    pub fn check_object(self, name: &str) -> Result<(), String> {
        let punctuation = match self {
            Self::Htcondor => "_.",
            Self::Slurm | Self::Csv2 | Self::Cobald | Self::Command | Self::Openstack => "_.-+@",
            Self::Kubernetes => return check_kubernetes_name(name),
        };
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c));
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
        if plain && starts_well && name.len() <= 128 {
            return if self == Self::Htcondor { check_group(name) } else { Ok(()) };
        }
        Err(format!(
            "on {} cluster a name is up to 128 letters, digits and `{punctuation}`, and starts with a letter, a digit or `_`",
            self.with_article()
        ))
    }
}

/// Each part goes into a URL.
fn check_kubernetes_name(name: &str) -> Result<(), String> {
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
            && part.len() <= 253
    };
    name.splitn(2, '/').all(is_plain).then_some(()).ok_or_else(|| {
        "on a kubernetes cluster a name is letters, digits and `.-`, and may be followed by `/` and a quota or a flavor".to_owned()
    })
}

/// A group's name ends `GROUP_QUOTA_…`, which must not become the name of another setting.
fn check_group(name: &str) -> Result<(), String> {
    let upper = name.to_uppercase();
    if upper.starts_with("DYNAMIC_")
        || ["MAX_ALLOCATION_ROUNDS", "ROUND_ROBIN_RATE"].contains(&&*upper)
    {
        return Err(format!("GROUP_QUOTA_{upper} means something else to HTCondor"));
    }
    if name.split('.').any(str::is_empty) {
        return Err(
            "on a htcondor cluster a `.` stands between a group and its subgroup".to_owned()
        );
    }
    Ok(())
}

impl fmt::Display for ClusterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored plans name a built-in setting without its cluster's kind.
    #[test]
    fn a_built_in_name_belongs_to_one_kind_and_means_nothing_on_a_command_cluster() {
        for kind in ClusterKind::ALL {
            for &(name, spec) in kind.settings() {
                assert_eq!(ClusterKind::with_built_in(name), Some(kind));
                assert_eq!(kind.spec(name), Some(spec));
                assert_eq!(ClusterKind::Command.setting(name), Some(Setting::Custom));
            }
        }
    }
}
