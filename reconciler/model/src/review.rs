//! What a change of policy does at one site, kept apart from what would happen anyway.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Serialize;

use crate::text::count;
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

impl Comparison<'_> {
    pub fn difference(&self) -> Option<Decimal> {
        let (without, with) = (self.without?.number()?, self.with?.number()?);
        Some(Decimal::from_millionths(with.millionths() - without.millionths()))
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
    fn valid_base(&self) -> Option<&Prospect> {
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
        let compare = |setting| {
            let key = PlannedSetting::key(setting);
            let earlier = before.get(&key).copied();
            let standing = setting.last_applied.as_ref().or(setting.observed.as_ref());
            let forecast = head.forecasts.get(&key);
            let without = base
                .and_then(|base| base.forecasts.get(&key))
                .map(|forecast| &forecast.value)
                .or(standing);
            let with = forecast.map(|forecast| &forecast.value).or(standing);
            let is_blind = |side: &Prospect, setting: &PlannedSetting| {
                side.unknown.contains_key(&setting.rule)
            };
            let base_is_blind =
                base.zip(earlier).is_some_and(|(base, earlier)| is_blind(base, earlier));
            let effect = match (without.and_then(Value::number), with.and_then(Value::number)) {
                _ if setting.action == Action::Release
                    && earlier.is_some_and(|e| e.action == Action::Release) =>
                {
                    Effect::None
                }
                _ if setting.action == Action::Release => Effect::Released,
                _ if is_blind(head, setting) || base_is_blind => Effect::Unknown,
                (Some(without), Some(with)) if with > without => Effect::Gains,
                (Some(without), Some(with)) if with < without => Effect::Loses,
                _ if without != with => Effect::Changes,
                _ if earlier.is_none() && setting.last_applied.is_none() && forecast.is_some() => {
                    Effect::Adopted
                }
                _ => Effect::None,
            };
            let (without, with) =
                (without.filter(|_| !base_is_blind), with.filter(|_| !is_blind(head, setting)));
            Comparison { head: setting, base: earlier, forecast, without, with, effect }
        };
        head.plan.settings.iter().map(compare).collect()
    }

    /// By rule, what could not be previewed, in either revision.
    pub fn unknown(&self) -> BTreeMap<&String, &String> {
        self.valid_base()
            .into_iter()
            .chain(self.head.valid())
            .flat_map(|side| &side.unknown)
            .collect()
    }

    /// Why the change should be stopped, under these limits.
    pub fn breaches(&self, limits: &[Limit]) -> Vec<String> {
        let comparisons = self.comparisons();
        let mut breaches = Vec::new();
        for &limit in limits {
            let breaking: Vec<_> =
                comparisons.iter().filter(|one| limit.is_broken_by(one, self)).collect();
            if let Some(first) = breaking.first() {
                let shown = |value: Option<&Value>| {
                    value.map_or("an unknown value".to_owned(), Value::to_string)
                };
                let what = match limit {
                    Limit::Release => "is released".to_owned(),
                    _ => format!("goes from {} to {}", shown(first.without), shown(first.with)),
                };
                let amount = count(breaking.len(), "setting");
                breaches.push(format!(
                    "{limit} at {} is broken by {amount}: {} {what}",
                    self.site,
                    first.head.key()
                ));
            }
            if limit == Limit::Release && self.removes_site() {
                breaches.push(format!("{limit}: the site {} is removed", self.site));
            }
        }
        breaches
    }
}

/// What a pipeline refuses to let through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Release,
    Move(Decimal),
    MovePercent(Decimal),
}

impl Limit {
    /// A move that cannot be measured is not known to be small.
    fn is_broken_by(self, one: &Comparison, review: &Review) -> bool {
        let size = one.difference().map(|difference| difference.millionths().abs());
        let is_same_policy = review.valid_base().is_some() && review.changes.is_empty();
        match (self, one.effect) {
            (Self::Release, effect) => effect == Effect::Released,
            (_, Effect::None | Effect::Adopted) => false,
            (_, Effect::Unknown) => !is_same_policy,
            (_, Effect::Released) if one.head.desired.is_none() => false,
            (Self::Move(most), _) => size.is_none_or(|size| size > most.millionths()),
            (Self::MovePercent(most), _) => {
                size.zip(one.without.and_then(Value::number)).is_none_or(|(size, from)| {
                    size.saturating_mul(100 * crate::MILLION)
                        > most.millionths().saturating_mul(from.millionths().abs())
                })
            }
        }
    }
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount = text.strip_prefix("move=").unwrap_or(text);
        let number = |digits: &str| digits.parse().ok().filter(|number| *number >= Decimal::ZERO);
        let limit = match amount.strip_suffix('%') {
            _ if text == "release" => Some(Self::Release),
            Some(percent) => number(percent).map(Self::MovePercent),
            None => number(amount).map(Self::Move),
        };
        limit.ok_or_else(|| "write release, move=5000 or move=20%".to_owned())
    }
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Release => f.write_str("--fail-on release"),
            Self::Move(most) => write!(f, "--fail-on move={most}"),
            Self::MovePercent(most) => write!(f, "--fail-on move={most}%"),
        }
    }
}
