//! What a change of policy does at one site, kept apart from what would happen anyway.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{Action, Decimal, Plan, PlannedSetting, SettingKey, Span, Time, Value};

/// Where a setting ends up if usage stays as it is, and how long guards take to get it there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Forecast {
    pub value: Value,
    pub after: Span,
    /// The forecast gave up before the value had arrived.
    pub unfinished: bool,
}

/// One revision's plan, and where it leads.
#[derive(Clone, Debug)]
pub struct Prospect {
    pub plan: Plan,
    pub forecasts: BTreeMap<SettingKey, Forecast>,
    /// By rule: the data that a preview would need, and does not have.
    pub unknown: BTreeMap<String, String>,
}

/// A site in one revision.
#[derive(Clone, Debug)]
pub enum Side<T> {
    Valid(T),
    /// Its errors.
    Invalid(Vec<String>),
    Absent,
}

impl<T> Side<T> {
    pub fn valid(&self) -> Option<&T> {
        match self {
            Self::Valid(inner) => Some(inner),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Review {
    pub site: String,
    pub at: Time,
    /// When the published file that the review rests on was made.
    pub published_at: Option<Time>,
    /// Absent when no base was asked for.
    pub base: Option<Side<Prospect>>,
    pub head: Side<Prospect>,
    /// What differs in the policy, in words.
    pub changes: Vec<String>,
    /// Present when the APEL mapping differs.
    pub apel: Option<crate::AccountingReview>,
    /// Those of today come first.
    pub shifts: Vec<Shift>,
}

/// How a change moves what groups are entitled to.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shift {
    /// The titles of the rules that divide by these parts.
    pub rules: Vec<String>,
    /// Absent for today's.
    pub from: Option<Time>,
    pub groups: Vec<Entitlement>,
}

/// A group's fraction of the whole. A side is absent where its revision lacks the group.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entitlement {
    pub group: String,
    pub parent: Option<String>,
    pub without: Option<f64>,
    pub with: Option<f64>,
}

impl Entitlement {
    /// Fractions that are closer than this differ only by rounding.
    pub const GRAIN: f64 = 1e-12;

    /// Below 0 for a loss.
    pub fn gain(&self) -> f64 {
        self.with.unwrap_or_default() - self.without.unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    None,
    Gains,
    Loses,
    /// It moves, but not from one known number to another.
    Changes,
    /// It comes under management at the value that it has.
    Adopted,
    Released,
    Unknown,
}

/// One setting with the change and without it.
#[derive(Clone, Debug)]
pub struct Comparison<'a> {
    pub head: &'a PlannedSetting,
    pub base: Option<&'a PlannedSetting>,
    pub forecast: Option<&'a Forecast>,
    /// Where it ends up without the change.
    pub without: Option<&'a Value>,
    /// Where it ends up with it.
    pub with: Option<&'a Value>,
    pub effect: Effect,
}

impl Prospect {
    fn is_blind_to(&self, setting: &PlannedSetting) -> bool {
        self.unknown.contains_key(&setting.rule)
    }
}

impl<'a> Comparison<'a> {
    /// `setting` is of `head`, and `earlier` is the same one in `base`.
    fn new(
        setting: &'a PlannedSetting,
        earlier: Option<&'a PlannedSetting>,
        head: &'a Prospect,
        base: Option<&'a Prospect>,
    ) -> Self {
        let key = setting.key();
        let standing = setting.last_applied.as_ref().or(setting.observed.as_ref());
        let end = |forecast: Option<&'a Forecast>| forecast.map(|to| &to.value).or(standing);
        let forecast = head.forecasts.get(&key);
        let (without, with) = (end(base.and_then(|base| base.forecasts.get(&key))), end(forecast));
        let head_is_blind = head.is_blind_to(setting);
        let base_is_blind = base.zip(earlier).is_some_and(|(base, same)| base.is_blind_to(same));
        let is_release = |setting: &PlannedSetting| setting.action == Action::Release;
        let is_new = earlier.is_none() && setting.last_applied.is_none();
        let effect = match (without.and_then(Value::number), with.and_then(Value::number)) {
            _ if is_release(setting) && earlier.is_some_and(is_release) => Effect::None,
            _ if is_release(setting) => Effect::Released,
            _ if head_is_blind || base_is_blind => Effect::Unknown,
            (Some(without), Some(with)) if with > without => Effect::Gains,
            (Some(without), Some(with)) if with < without => Effect::Loses,
            _ if without != with => Effect::Changes,
            _ if is_new && forecast.is_some() => Effect::Adopted,
            _ => Effect::None,
        };
        let (without, with) = (without.filter(|_| !base_is_blind), with.filter(|_| !head_is_blind));
        Self { head: setting, base: earlier, forecast, without, with, effect }
    }

    pub fn difference(&self) -> Option<Decimal> {
        let (without, with) = (self.without?.number()?, self.with?.number()?);
        with.millionths().checked_sub(without.millionths()).map(Decimal::from_millionths)
    }

    pub fn is_affected(&self) -> bool {
        !matches!(self.effect, Effect::None | Effect::Unknown)
    }

    /// Something else has changed the value since fairsync set it.
    pub fn has_drifted(&self) -> bool {
        self.head
            .observed
            .as_ref()
            .zip(self.head.last_applied.as_ref())
            .is_some_and(|(seen, set)| seen != set)
    }

    /// The value that fairsync set, or else found, and the other one that the base leads to.
    pub fn moves_anyway(&self) -> Option<(&Value, &Value)> {
        let from = self.head.last_applied.as_ref().or(self.head.observed.as_ref())?;
        Some((from, self.without?)).filter(|(from, to)| self.base.is_some() && from != to)
    }

    /// Why the setting would fail with the change, if it would not without.
    pub fn new_error(&self) -> Option<&String> {
        let is_new =
            self.effect != Effect::Unknown && self.base.is_none_or(|base| base.error.is_none());
        self.head.error.as_ref().filter(|_| is_new)
    }
}

impl Review {
    pub(crate) fn valid_base(&self) -> Option<&Prospect> {
        self.base.as_ref()?.valid()
    }

    pub fn removes_site(&self) -> bool {
        matches!((&self.head, &self.base), (Side::Absent, Some(Side::Valid(_) | Side::Invalid(_))))
    }

    /// Without a valid base, the change is measured from what fairsync last set, or else found.
    pub fn comparisons(&self) -> Vec<Comparison<'_>> {
        let Some(head) = self.head.valid() else { return Vec::new() };
        let base = self.valid_base();
        let before: BTreeMap<_, _> =
            base.iter().flat_map(|base| &base.plan.settings).map(|s| (s.key(), s)).collect();
        let earlier = |setting: &PlannedSetting| before.get(&setting.key()).copied();
        let settings = head.plan.settings.iter();
        settings.map(|setting| Comparison::new(setting, earlier(setting), head, base)).collect()
    }

    /// By rule, what could not be previewed, in either revision.
    pub fn unknown(&self) -> BTreeMap<&String, &String> {
        self.valid_base()
            .into_iter()
            .chain(self.head.valid())
            .flat_map(|side| &side.unknown)
            .collect()
    }
}
