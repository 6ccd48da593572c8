//! How a cluster charges for a job, and how long it remembers that.

use std::collections::BTreeMap;

use fairsync_model::{Decimal, Fault};

use super::parse::{lines, unexpected};
use super::target::Slurm;

/// In Slurm's own words.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Billing {
    /// By partition, its TRESBillingWeights, if it has any.
    pub weights: BTreeMap<String, Option<String>>,
    /// The flag MAX_TRES.
    pub takes_max: bool,
    /// The flag MAX_TRES_GRES.
    pub takes_max_plus_gres: bool,
    /// PriorityDecayHalfLife. Empty under priority/basic.
    pub half_life: String,
    /// PriorityUsageResetPeriod, unless usage is never reset.
    pub reset_period: Option<String>,
}

impl Slurm {
    /// What the controller has. It needs no accounting database.
    pub async fn billing(&self) -> Result<Billing, Fault> {
        let config = self.config().await?;
        let partitions = self.run("scontrol", &["-a", "-o", "show", "partition"]).await?;
        let weights = lines(&partitions).filter_map(|line| {
            let field = |key| line.split(' ').find_map(|pair| pair.strip_prefix(key));
            let weights = field("TRESBillingWeights=").map(str::to_owned);
            Some((field("PartitionName=")?.to_owned(), weights))
        });
        let reset = config.get("PriorityUsageResetPeriod");
        Ok(Billing {
            weights: weights.collect(),
            takes_max: config.lists("PriorityFlags", &["MAX_TRES"]),
            takes_max_plus_gres: config.lists("PriorityFlags", &["MAX_TRES_GRES"]),
            half_life: config.get("PriorityDecayHalfLife").to_owned(),
            reset_period: (!matches!(reset, "" | "NONE" | "NOW")).then(|| reset.to_owned()),
        })
    }

    /// By QOS, its UsageFactor.
    pub async fn usage_factors(&self) -> Result<BTreeMap<String, Decimal>, Fault> {
        let text = self.run("sacctmgr", &["-nP", "show", "qos", "format=Name,UsageFactor"]).await?;
        let factor = |line: &str| {
            let found = line.split_once('|').and_then(|(name, factor)| {
                let factor = if factor.is_empty() { "1" } else { factor };
                Some((name.to_lowercase(), factor.parse().ok()?))
            });
            found.ok_or_else(|| Fault::refused(unexpected("sacctmgr", line)))
        };
        lines(&text).map(factor).collect()
    }
}
