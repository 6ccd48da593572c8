//! The settings of a group, as HTCondor's config spells them.

use fairsync_model::text::excerpt;
use fairsync_model::{ClusterKind, Decimal, HtcondorSetting, SettingSpec, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Knob {
    Quota,
    Dynamic,
    Surplus,
}

impl Knob {
    /// The prefix of `Quota` starts that of `Dynamic` too, so it comes later.
    pub const ALL: [Self; 3] = [Self::Dynamic, Self::Quota, Self::Surplus];

    fn setting(self) -> HtcondorSetting {
        match self {
            Self::Quota => HtcondorSetting::Quota,
            Self::Dynamic => HtcondorSetting::DynamicQuota,
            Self::Surplus => HtcondorSetting::AcceptSurplus,
        }
    }

    pub fn name(self, group: &str) -> String {
        match self {
            Self::Quota => format!("GROUP_QUOTA_{group}"),
            Self::Dynamic => format!("GROUP_QUOTA_DYNAMIC_{group}"),
            Self::Surplus => format!("GROUP_ACCEPT_SURPLUS_{group}"),
        }
    }

    pub fn of_setting(setting: &str) -> Result<Self, String> {
        match HtcondorSetting::named(setting) {
            Some(HtcondorSetting::Quota) => Ok(Self::Quota),
            Some(HtcondorSetting::DynamicQuota) => Ok(Self::Dynamic),
            Some(HtcondorSetting::AcceptSurplus) => Ok(Self::Surplus),
            Some(HtcondorSetting::SharedGroups) | None => {
                Err(format!("{setting} is not set in the negotiator's config"))
            }
        }
    }

    /// Also gives the group, in lower case.
    pub fn of_name(name: &str) -> Option<(Self, String)> {
        let name = name.to_uppercase();
        let group = |knob: Self| Some((knob, name.strip_prefix(&knob.name(""))?.to_lowercase()));
        Self::ALL.into_iter().find_map(group)
    }

    pub fn spec(self) -> Option<SettingSpec> {
        Some(self.setting().spec())
    }

    /// An expression stays a word.
    pub fn read(self, text: &str) -> Value {
        let number = match self {
            Self::Surplus => truth(text).map(|is_true| Decimal::whole(is_true.into())),
            Self::Quota | Self::Dynamic => Decimal::from_any_notation(text),
        };
        number.map_or_else(|| Value::Word(excerpt(text, 128)), Value::Number)
    }

    pub fn text(self, number: Decimal) -> String {
        if self == Self::Surplus {
            (number == Decimal::ONE).to_string()
        } else {
            number.to_string()
        }
    }

    /// A bad name or value kills daemons, while `condor_reconfig` exits 0.
    pub fn check(self, group: &str, number: Decimal) -> Result<(), String> {
        ClusterKind::Htcondor.check_object(group)?;
        let in_range = (Decimal::ZERO..=self.setting().spec().max).contains(&number);
        if in_range && (self != Self::Surplus || number.is_whole()) {
            return Ok(());
        }
        Err(format!("HTCondor does not accept {number} for {}", self.setting().name()))
    }
}

pub fn truth(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}
