use std::process::ExitCode;

use anyhow::{Error, Result};
use fairsync_apel::Month;
use fairsync_model::{Time, now};
use fairsync_reports::utilization::{self, Period, Report};

use crate::inputs::{DataArgs, PolicyArgs};
use crate::output;
use crate::times::whole_second;

/// Report what was requested and used, with energy and CO₂
///
/// Without a period, it covers the last whole week from Monday to Sunday. All times are UTC.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fairsync report --policy policies --ledger ledger.db --month 2026-05 --format html > may.html"
)]
pub struct Args {
    /// The start of the period, such as 2026-05-01
    #[arg(long, value_name = "TIME", value_parser = whole_second)]
    from: Option<Time>,
    /// Its end, which is not part of it [default: now]
    #[arg(long, value_name = "TIME", value_parser = whole_second, requires = "from")]
    to: Option<Time>,
    /// One calendar month
    #[arg(long, value_name = "YYYY-MM", conflicts_with_all = ["from", "to"])]
    month: Option<Month>,
    /// What to sum by, with commas between [default: all three]
    #[arg(long, value_delimiter = ',')]
    by: Vec<By>,
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    data: DataArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum By {
    Group,
    User,
    Cluster,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Csv,
    Json,
    Html,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let config = self.policy.config.load()?;
        let policy = self.policy.load(config.as_ref()).await?.policy;
        self.data.peers(config.as_ref()).check_all_local(&policy).map_err(Error::msg)?;
        let ledger = self.data.require(config.as_ref()).await?;
        let now = now();
        let period = match (self.month, self.from) {
            (Some(month), _) => Period { from: month.start(), to: month.next().start() },
            (None, Some(from)) => Period { from, to: self.to.unwrap_or(now) },
            (None, None) => Period::week_before(now),
        };
        let report = Report::make(&ledger, &policy, period, now).await.map_err(Error::msg)?;
        ledger.close().await;
        let parts = [By::Group, By::User, By::Cluster].into_iter().zip(utilization::By::ALL);
        let parts = parts.filter(|(flag, _)| self.by.is_empty() || self.by.contains(flag));
        let parts: Vec<_> = parts.map(|(_, part)| part).collect();
        match self.format {
            Format::Text => output::text(&report.text(&parts)),
            Format::Csv => output::raw(&report.csv(&parts)),
            Format::Json => output::json(&report.json(&parts)),
            Format::Html => output::raw(&report.html(&parts)),
        }
    }
}
