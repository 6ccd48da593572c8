//! Which changes a pipeline stops.

use std::str::FromStr;

use crate::accounts::ObjectAction;
use crate::text::count;
use crate::{Comparison, Decimal, Effect, Review, Value};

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
        let size = one.difference().and_then(|difference| difference.millionths().checked_abs());
        let is_same_policy = review.valid_base().is_some() && review.changes.is_empty();
        match (self, one.effect) {
            (Self::Release, effect) => effect == Effect::Released,
            (_, Effect::None | Effect::Adopted) => false,
            (_, Effect::Unknown) => !is_same_policy,
            (_, Effect::Released) if one.head.desired.is_none() => false,
            (Self::Move(most), _) => size.is_none_or(|size| size > most.millionths()),
            (Self::MovePercent(most), _) => {
                let scaled = size.and_then(|size| size.checked_mul(100 * crate::MILLION));
                scaled.zip(one.without.and_then(Value::number)).is_none_or(|(scaled, from)| {
                    scaled > most.millionths().saturating_mul(from.millionths().saturating_abs())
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

impl Review {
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
            let objects = self.head.valid().into_iter().flat_map(|head| &head.plan.objects);
            let mut ending = objects
                .filter(|one| matches!(one.action, ObjectAction::Close | ObjectAction::Delete));
            if let Some(first) = ending.next().filter(|_| limit == Limit::Release) {
                let amount = count(1 + ending.count(), "object");
                breaches.push(format!(
                    "{limit} at {} is broken by {amount}: {} is ended",
                    self.site,
                    first.key()
                ));
            }
            if limit == Limit::Release && self.removes_site() {
                breaches.push(format!("{limit}: the site {} is removed", self.site));
            }
        }
        breaches
    }
}
