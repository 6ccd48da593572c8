//! A site's own clusters, and what it declares of their energy.

use std::fmt;

use fairsync_model::Decimal;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Source;
use crate::document::Number;

#[derive(Clone, Debug, PartialEq)]
pub struct OwnCluster {
    pub source: Source,
    pub energy: Option<Energy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Energy {
    pub watts_per_core: Decimal,
    pub pue: Decimal,
    pub grams_co2_per_kwh: Option<Decimal>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["watts_per_core", "pue"]))]
pub struct EnergySpec {
    /// A node's mean power, divided by its cores.
    pub watts_per_core: Option<Number>,
    /// The building's power, divided by that of its computers: 1 or more.
    pub pue: Option<Number>,
    /// The carbon intensity of the electricity. Without it, CO₂ is unknown.
    pub grams_co2_per_kwh: Option<Number>,
}

impl fmt::Display for Energy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} W per core, PUE {}", self.watts_per_core, self.pue)?;
        self.grams_co2_per_kwh.map_or(Ok(()), |grams| write!(f, ", {grams} g CO₂ per kWh"))
    }
}
