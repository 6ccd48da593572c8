//! What `scontrol show config` says about the effect of our settings.

use std::collections::HashMap;

use fairsync_model::SlurmSetting::{
    self, AccountPriority, AccountQos, Fairshare, JobFactor, MaxCores, QosPriority, Tier,
};
use fairsync_model::{Multifactor, Span};

pub struct Config {
    pub cluster: String,
    /// By lower-case key, since versions differ in `Fairshare` and `FairShare`.
    entries: HashMap<String, String>,
}

impl Config {
    pub fn parse(text: &str) -> Result<Self, String> {
        let pairs = text.lines().filter_map(|line| line.split_once('='));
        let entries: HashMap<_, _> = pairs
            .map(|(key, value)| (key.trim().to_lowercase(), value.trim().to_owned()))
            .collect();
        let cluster = entries.get("clustername").filter(|name| !name.is_empty()).cloned();
        Ok(Self {
            cluster: cluster.ok_or("`scontrol show config` printed no ClusterName")?,
            entries,
        })
    }

    pub(super) fn get(&self, key: &str) -> &str {
        self.entries.get(&key.to_lowercase()).map_or("", String::as_str)
    }

    pub(super) fn lists(&self, key: &str, wanted: &[&str]) -> bool {
        self.get(key).split(',').any(|flag| wanted.contains(&flag.trim()))
    }

    /// Printed as `slurm(64030)`.
    pub fn slurm_user(&self) -> &str {
        self.get("SlurmUser").split('(').next().unwrap_or_default()
    }

    /// Why a setting changes nothing here, although Slurm accepts it.
    pub fn defeats(&self, setting: &str) -> Option<String> {
        let weight = match SlurmSetting::named(setting)? {
            JobFactor => "PriorityWeightPartition",
            Fairshare => "PriorityWeightFairShare",
            QosPriority => "PriorityWeightQOS",
            AccountPriority => "PriorityWeightAssoc",
            MaxCores if !self.lists("AccountingStorageEnforce", &["limits", "safe", "all"]) => {
                return Some("limits are not enforced; add `limits` to AccountingStorageEnforce in slurm.conf".into());
            }
            AccountQos if !self.lists("AccountingStorageEnforce", &["qos", "all"]) => {
                return Some("an account's QOS are not enforced; add `qos` to AccountingStorageEnforce in slurm.conf".into());
            }
            MaxCores | Tier | AccountQos => return None,
        };
        if self.get("PriorityType") == "priority/basic" {
            Some(
                "PriorityType is priority/basic; set it to priority/multifactor in slurm.conf"
                    .to_owned(),
            )
        } else {
            (self.get(weight) == "0").then(|| format!("{weight} is 0; raise it in slurm.conf"))
        }
    }

    /// Nothing unless it is one of Slurm's own two plugins that orders the queue.
    pub fn multifactor(&self) -> Option<Multifactor> {
        let weight = |factor: &str| self.get(&format!("PriorityWeight{factor}")).parse().ok();
        match self.get("PriorityType") {
            "priority/basic" => Some(Multifactor::default()),
            "priority/multifactor" => Some(Multifactor {
                age: weight("Age")?,
                association: weight("Assoc")?,
                fairshare: weight("FairShare")?,
                partition: weight("Partition")?,
                qos: weight("QOS")?,
                max_age: self.span("PriorityMaxAge").unwrap_or(Span::SECOND),
                half_life: self.span("PriorityDecayHalfLife"),
                calc_period: self.span("PriorityCalcPeriod")?,
            }),
            _ => None,
        }
    }

    /// Printed as `7-00:00:00` or `00:05:00`. Nothing for 0.
    fn span(&self, key: &str) -> Option<Span> {
        let numbers = self.get(key).rsplit([':', '-']).zip(["s", "m", "h", "d"]);
        numbers.map(|(number, unit)| format!("{number}{unit}")).collect::<String>().parse().ok()
    }

    /// Whether Slurm divides a setting by its largest value.
    pub fn is_relative(&self, setting: &str) -> bool {
        SlurmSetting::named(setting).is_some_and(|setting| match setting {
            JobFactor => !self.lists("PriorityFlags", &["NO_NORMAL_ALL", "NO_NORMAL_PART"]),
            QosPriority => !self.lists("PriorityFlags", &["NO_NORMAL_ALL", "NO_NORMAL_QOS"]),
            AccountPriority => !self.lists("PriorityFlags", &["NO_NORMAL_ALL", "NO_NORMAL_ASSOC"]),
            Tier | Fairshare | MaxCores | AccountQos => false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FACTOR: &str = JobFactor.name();
    const TIER: &str = Tier.name();
    const FAIRSHARE: &str = Fairshare.name();
    const MAX_CORES: &str = MaxCores.name();
    const QOS: &str = QosPriority.name();
    const CAPTURED: &str = include_str!("../../fixtures/scontrol-config.txt");

    #[test]
    fn a_zero_weight_defeats_its_setting() {
        let config = Config::parse(CAPTURED).unwrap();
        assert_eq!((config.defeats(FACTOR), config.defeats(MAX_CORES)), (None, None));
        assert!(config.defeats(FAIRSHARE).unwrap().contains("PriorityWeightFairShare is 0"));
        assert!(config.defeats(QOS).unwrap().contains("PriorityWeightQOS is 0"));
    }

    #[test]
    fn basic_priority_and_unenforced_limits_are_noticed() {
        let text = CAPTURED
            .replace("priority/multifactor", "priority/basic")
            .replace("associations,limits,qos", "none");
        let config = Config::parse(&text).unwrap();
        assert!(config.defeats(FACTOR).unwrap().contains("priority/basic"));
        assert!(config.defeats(MAX_CORES).unwrap().contains("not enforced"));
        assert_eq!(config.defeats(TIER), None);
    }

    #[test]
    fn the_weights_and_their_times_are_read() {
        let calc_period = Span::from_seconds(60);
        let expected = Multifactor { partition: 100_000, calc_period, ..Multifactor::default() };
        assert_eq!(Config::parse(CAPTURED).unwrap().multifactor(), Some(expected));
        let lasting = Config::parse(&CAPTURED.replacen("7-00:00:00", "00:00:00", 1)).unwrap();
        assert_eq!(lasting.multifactor(), Some(Multifactor { half_life: None, ..expected }));
    }

    #[test]
    fn empty_output_is_an_error() {
        assert!(Config::parse("").is_err());
    }
}
