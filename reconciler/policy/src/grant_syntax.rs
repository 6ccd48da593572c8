//! A grant as it is written.

use fairsync_model::Decimal;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::document::{Name, Named, Number, Text, Timestamp};
use crate::with_schema;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["hours", "from"]))]
pub struct GrantSpec {
    /// Hours of charge, for each period. Below 0, they are withdrawn from the group's other grants.
    #[schemars(extend("minimum" = -1_000_000_000_000_i64, "x-often-called" = ["core_hours", "amount"],
        "x-hint" = "write a number in plain digits, such as 50000, without quotes or separators"))]
    pub hours: Option<Number>,
    /// When it begins.
    #[schemars(extend("x-often-called" = ["start", "since"]))]
    pub from: Option<Timestamp>,
    /// The first moment after it has ended. Default: never.
    #[schemars(extend("x-often-called" = ["end", "to", "expires"]))]
    pub until: Option<Timestamp>,
    /// The hours are given anew each month, quarter, year, or duration such as 30d, counted from `from`.
    pub period: Option<PeriodSpec>,
    /// For how many further periods what is left of one may be spent. Default: 0.
    #[schemars(range(max = 120), extend("x-often-called" = ["carry_over", "rollover"]))]
    pub carry: u32,
    /// How many periods early one may be spent. Default: 0.
    #[schemars(range(max = 120))]
    pub borrow: u32,
    /// What is not used in time is lost: percentages by date or duration, such as {6mo: 40}, or how often an even pace is checked.
    #[schemars(with = "Option<Named<Number>>", extend("type" = ["string", "object"], "maxProperties" = 64,
        "x-expects" = "a period such as 90d, or a map such as {6mo: 40}"))]
    pub use_by: Option<serde_json::Value>,
    /// The grants rule that it belongs to. Needed where there are several.
    pub rule: Option<Name>,
    /// Why, for the group's statement.
    pub reason: Option<Text>,
}

impl GrantSpec {
    /// `use_by`, where it is a map.
    pub fn deadlines(&self) -> IndexMap<String, Decimal> {
        let all = self.use_by.iter().filter_map(|value| value.as_object()).flatten();
        all.filter_map(|(when, percent)| Some((when.clone(), Number::deserialize(percent).ok()?.0)))
            .collect()
    }
}

#[derive(Debug, Deserialize)]
pub struct PeriodSpec(pub String);

with_schema!(PeriodSpec, {
    "type": "string", "pattern": "^(month|quarter|year|([0-9]+(mo|[ywdhms]))+)$",
    "x-expects": "month, quarter, year, or a duration such as 30d"
});
