//! What a group has left of its grants. It is worked out from records, and never stored as a fact.

use serde::{Deserialize, Serialize};

use crate::text::grouped;
use crate::{Decimal, MILLION, Time, day_or_stamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Balance {
    pub rule: String,
    pub group: String,
    /// What its amounts are in, such as credit-hours.
    pub unit: String,
    /// Absent if the usage behind it is not known.
    pub amounts: Option<Amounts>,
    /// Why more may be used than `amounts` says, or why there are none.
    pub doubt: Option<String>,
    /// What the group's contacts should hear.
    #[serde(skip)]
    pub notices: Vec<Notice>,
}

/// Of the grants in force.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amounts {
    /// Without what was cut or withdrawn.
    pub granted: Decimal,
    /// With `borrowed` and `overdraft`.
    pub used: Decimal,
    pub left: Decimal,
    /// Taken from periods that have not begun.
    pub borrowed: Decimal,
    /// What those still have.
    pub borrowable: Decimal,
    /// Usage that no grant covered.
    pub overdraft: Decimal,
    /// What a withdrawal asked for beyond what was left.
    #[serde(default)]
    pub not_withdrawn: Decimal,
    /// What running jobs may yet use.
    pub held: Decimal,
    /// At the average pace since the first of `grants` began. Absent if they last, or are spent.
    pub runs_out: Option<Time>,
    pub grants: Vec<GrantInForce>,
}

/// A grant, or one period of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GrantInForce {
    pub from: Time,
    /// With the time for which it is carried over.
    pub until: Option<Time>,
    pub hours: Decimal,
    /// Cut for falling behind its pace, or withdrawn.
    pub lost: Decimal,
    pub used: Decimal,
    pub left: Decimal,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// It is the same notice while this stays.
    pub id: String,
    pub text: String,
}

impl Amounts {
    /// What new jobs can draw on, in millionths of an hour.
    pub fn free(&self) -> i128 {
        self.left.millionths() + self.borrowable.millionths() - self.held.millionths()
    }

    pub fn is_spent(&self) -> bool {
        self.free() <= 0
    }

    /// When the first of the grants in force began.
    pub fn since(&self) -> Option<Time> {
        self.grants.iter().map(|grant| grant.from).min()
    }
}

impl Balance {
    /// An amount to hundredths, with the unit.
    pub fn show(&self, hours: Decimal) -> String {
        format!("{} {}", Self::number(hours), self.unit)
    }

    pub fn number(hours: Decimal) -> String {
        const GRAIN: i128 = MILLION / 100;
        grouped(Decimal::from_millionths((hours.millionths() + GRAIN / 2) / GRAIN * GRAIN))
    }

    /// One sentence, without the group's name.
    pub fn in_words(&self) -> String {
        let Some(amounts) = &self.amounts else {
            return format!(
                "its balance is unknown: {}",
                self.doubt.as_deref().unwrap_or_default()
            );
        };
        if amounts.grants.is_empty() && amounts.borrowable == Decimal::ZERO {
            return "it has no grant in force".to_owned();
        }
        let Amounts { used, granted, left, .. } = *amounts;
        let mut words = format!(
            "{} of {} used, {} left",
            Self::number(used),
            self.show(granted),
            Self::number(left)
        );
        for (amount, what) in [
            (amounts.borrowable, "may be borrowed"),
            (amounts.held, "held for running jobs"),
            (
                if left > Decimal::ZERO { amounts.overdraft } else { Decimal::ZERO },
                "used beyond the grants before",
            ),
            (amounts.not_withdrawn, "too few were left for a withdrawal"),
        ] {
            words.extend(
                (amount > Decimal::ZERO).then(|| format!(", {} {what}", Self::number(amount))),
            );
        }
        let end = amounts
            .runs_out
            .and_then(|time| Some(time.date_naive().and_hms_opt(0, 0, 0)?.and_utc()));
        words.extend(end.map(|day| format!("; at this pace it runs out on {}", day_or_stamp(day))));
        words
    }
}
