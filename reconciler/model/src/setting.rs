//! The things that a rule can set, and the values that they take.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;

use crate::{Decimal, MILLION};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClusterKind {
    Slurm,
    Htcondor,
    Csv2,
    Cobald,
    Command,
}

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
}

const fn amount(max: i64, folds_case: bool) -> SettingSpec {
    SettingSpec { max: Decimal::whole(max), step: MILLION, is_rank: false, folds_case }
}

const fn rank(max: i64, folds_case: bool) -> SettingSpec {
    SettingSpec { is_rank: true, ..amount(max, folds_case) }
}

const INT_MAX: i64 = i32::MAX as i64;

/// 1 if an HTCondor group may run past its quota on cores that others leave idle, and 0 if not.
pub const ACCEPT_SURPLUS: &str = "group.accept_surplus";

/// What a limit that is not set reads as.
pub const UNLIMITED: &str = "unlimited";

// Slurm keeps the top values of its integers for "unset", "unlimited" and "parent".
const SLURM: [(&str, SettingSpec); 5] = [
    ("partition.priority_job_factor", rank(65_533, false)),
    ("partition.priority_tier", rank(65_533, false)),
    ("account.fairshare", amount(INT_MAX - 1, true)),
    ("account.max_cores", amount(INT_MAX, true)),
    ("qos.priority", rank(u32::MAX as i64 - 2, true)),
];
const HTCONDOR: [(&str, SettingSpec); 4] = [
    ("group.quota", amount(INT_MAX, true)),
    ("group.quota_dynamic", SettingSpec { step: 1, ..amount(1, true) }),
    (ACCEPT_SURPLUS, amount(1, true)),
    // The numbers of a sharing rule are rates.
    (crate::SHARED_GROUPS, SettingSpec { step: 1, ..amount(1, true) }),
];
const CSV2: [(&str, SettingSpec); 2] =
    [("cloud.cores_softmax", amount(INT_MAX, false)), ("cloud.cores_ctl", amount(INT_MAX, false))];
const COBALD: [(&str, SettingSpec); 1] = [(crate::POOL_MAX_CORES, amount(INT_MAX, false))];

impl ClusterKind {
    pub const ALL: [Self; 5] =
        [Self::Slurm, Self::Htcondor, Self::Csv2, Self::Cobald, Self::Command];

    pub fn name(self) -> &'static str {
        match self {
            Self::Slurm => "slurm",
            Self::Htcondor => "htcondor",
            Self::Csv2 => "csv2",
            Self::Cobald => "cobald",
            Self::Command => "command",
        }
    }

    /// The built-in settings. A `command` cluster has whichever its host config defines.
    pub fn settings(self) -> &'static [(&'static str, SettingSpec)] {
        match self {
            Self::Slurm => &SLURM,
            Self::Htcondor => &HTCONDOR,
            Self::Csv2 => &CSV2,
            Self::Cobald => &COBALD,
            Self::Command => &[],
        }
    }

    pub fn spec(self, setting: &str) -> Option<SettingSpec> {
        if self == Self::Command {
            return Some(amount(1_000_000_000_000, false));
        }
        self.settings().iter().find(|(name, _)| *name == setting).map(|&(_, spec)| spec)
    }

    /// Refuses a name that the system would read as syntax: a list, an option or a keyword.
    pub fn check_object(self, name: &str) -> Result<(), String> {
        let punctuation = if self == Self::Htcondor { "_." } else { "_.-+@" };
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c));
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
        if plain && starts_well && name.len() <= 128 {
            return if self == Self::Htcondor { check_group(name) } else { Ok(()) };
        }
        Err(format!(
            "on a {self} cluster a name is up to 128 letters, digits and `{punctuation}`, and starts with a letter, a digit or `_`"
        ))
    }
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

/// A setting's value. Rules give numbers; a system may also hold a word, such as `unlimited`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Number(Decimal),
    Word(String),
}

impl Value {
    pub fn whole(units: i64) -> Self {
        Self::Number(Decimal::whole(units))
    }

    pub fn parse(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Word(text.to_owned()), Self::Number)
    }

    pub fn is_unlimited(&self) -> bool {
        matches!(self, Self::Word(word) if word == UNLIMITED)
    }

    pub fn number(&self) -> Option<Decimal> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Word(_) => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Word(word) => f.pad(word),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        serde_json::from_str(raw.get())
            .map(Self::Number)
            .or_else(|_| serde_json::from_str(raw.get()).map(Self::Word))
            .map_err(|_| de::Error::custom("expected a number or a word"))
    }
}
