use std::process::ExitCode;

use anyhow::Result;
use fairsync_engine::operate;
use fairsync_model::text::printable;
use fairsync_model::{Span, Suspension, now};

use crate::host::{Opened, SiteArgs, operator};
use crate::output;

/// Stop writing, for all rules or for one
///
/// Nothing is written while it lasts, and drift is not repaired. It needs only the ledger, and
/// outlasts restarts.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fairsync suspend --config /etc/fairsync/fairsync.yaml --for 2h --reason 'Slurm upgrade'"
)]
pub struct Suspend {
    /// Why, for whoever reads the status
    #[arg(long)]
    reason: String,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    site: SiteArgs,
}

#[derive(clap::Args)]
pub struct Scope {
    /// Only this rule
    #[arg(long)]
    rule: Option<String>,
    /// How long to suspend, such as 2h [default: until `resume`]
    #[arg(long = "for", value_name = "DURATION")]
    duration: Option<Span>,
}

impl Scope {
    pub fn order(&self, reason: String) -> Suspension {
        let since = now();
        let until = self.duration.map(|span| since + span.delta());
        Suspension { rule: self.rule.clone(), by: operator(), reason, since, until }
    }
}

pub fn announcement(order: &Suspension) -> String {
    printable(&format!("{}: {}", order.scope(), order.describe()))
}

impl Suspend {
    pub async fn run(self) -> Result<ExitCode> {
        let Opened { ledger, site, .. } = self.site.open().await?;
        let order = self.scope.order(self.reason);
        operate::suspend(&ledger, &site, order.clone()).await?;
        ledger.close().await;
        output::text(&(announcement(&order) + "\n"))
    }
}

/// End a suspension
///
/// The daemon goes on at its next cycle.
#[derive(clap::Args)]
pub struct Resume {
    /// Only this rule's suspension [default: every suspension]
    #[arg(long)]
    rule: Option<String>,
    #[command(flatten)]
    site: SiteArgs,
}

impl Resume {
    pub async fn run(self) -> Result<ExitCode> {
        let Opened { ledger, site, .. } = self.site.open().await?;
        let ended =
            operate::resume(&ledger, &site, self.rule.as_deref(), &operator(), now()).await?;
        let left = ledger.state(&site).await?.suspensions;
        ledger.close().await;
        let resumed = ended.iter().map(|order| printable(&format!("Resumed {}.", order.scope())));
        let nothing = ended.is_empty().then(|| "No such suspension was in force.".to_owned());
        let lines = resumed
            .chain(nothing)
            .chain(left.iter().map(|order| format!("Still in force for {}", announcement(order))));
        output::text(&lines.map(|line| line + "\n").collect::<String>())
    }
}
