use std::process::ExitCode;

use anyhow::{Error, Result, anyhow, bail, ensure};
use fairsync_apel::Month;
use fairsync_engine::Intake;
use fairsync_engine::source::Accepted;
use fairsync_model::text::some_of;
use fairsync_model::{Time, now, stamp};
use fairsync_policy::did_you_mean;
use fairsync_reports::delivery::Request;
use fairsync_reports::utilization::{self, Period, Report};

use crate::inputs::{DataArgs, PolicyArgs};
use crate::output::{self, ReportFormat as Format};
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
    /// One calendar quarter
    #[arg(long, value_name = "YYYY-QN", value_parser = quarter, conflicts_with_all = ["from", "to", "month"])]
    quarter: Option<Period>,
    /// Twelve months from 1 April, as WLCG pledges
    #[arg(long, value_name = "YYYY", value_parser = pledge_year, conflicts_with_all = ["from", "to", "month", "quarter"])]
    pledge_year: Option<Period>,
    /// Report pledges against delivery instead, by group, month and site, from all sites
    #[arg(long, conflicts_with = "by")]
    pledges: bool,
    /// Only this group and its subgroups
    #[arg(long)]
    group: Option<String>,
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

/// Such as 2027-Q2.
fn quarter(text: &str) -> Result<Period, String> {
    let (year, number) = text
        .to_uppercase()
        .split_once("-Q")
        .map(|(year, nth)| (year.to_owned(), nth.parse::<u32>()))
        .unzip();
    match year.zip(number) {
        Some((year, Ok(nth @ 1..=4))) => months(&format!("{year}-{:02}", nth * 3 - 2), 3),
        _ => Err("write a year and a quarter, such as 2027-Q2".to_owned()),
    }
}

fn pledge_year(year: &str) -> Result<Period, String> {
    months(&format!("{year}-04"), 12)
        .map_err(|_| "write the year in which it begins, such as 2027".to_owned())
}

fn months(first: &str, count: usize) -> Result<Period, String> {
    let first: Month = first.parse()?;
    Ok(Period { from: first.start(), to: (0..count).fold(first, |month, _| month.next()).start() })
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let config = self.policy.config.load()?;
        let (Accepted { policy, .. }, all) = self.policy.load_with_others(config.as_ref()).await?;
        let peers = self.data.peers(config.as_ref());
        if !self.pledges {
            peers.check_all_local(&policy).map_err(Error::msg)?;
        }
        let ledger = self.data.require(config.as_ref()).await?;
        let now = now();
        let period = match (self.month, self.from) {
            (Some(month), _) => Period { from: month.start(), to: month.next().start() },
            (None, Some(from)) => Period { from, to: self.to.unwrap_or(now) },
            (None, None) => match self.quarter.or(self.pledge_year) {
                Some(period) => period,
                None if self.pledges => bail!(
                    "say which time to cover, such as --quarter 2027-Q2 or --pledge-year 2027"
                ),
                None => Period::week_before(now),
            },
        };
        let names = || policy.groups.iter().map(|group| group.name.as_str());
        let group = self.group.as_deref().map(|group| {
            let unknown = || anyhow!("unknown group `{group}`; {}", did_you_mean(group, names()));
            names().position(|name| name == group).ok_or_else(unknown)
        });
        let (group, set) = (group.transpose()?, all.check());
        let others: Vec<&str> = set.site_names().filter(|site| *site != policy.site).collect();
        if self.pledges {
            let span = period.from..period.to.min(now);
            ensure!(
                span.start < span.end,
                "the period from {} has not begun, or ends before that",
                stamp(span.start)
            );
            let (valid, invalid): (Vec<_>, Vec<_>) =
                others.iter().partition(|site| set.site(Some(site)).is_ok());
            let valid = Vec::from_iter(
                valid.into_iter().filter_map(|site: &&str| set.site(Some(site)).ok()),
            );
            let request = Request::new(&policy, &valid, span.clone(), group);
            let usage = Intake::answers(&ledger, &peers, request.queries(), span.end).await;
            ledger.close().await;
            let mut delivery = request.answer(&usage).map_err(Error::msg)?;
            invalid.iter().for_each(|site| {
                delivery.note(format!("It leaves out {site}, whose policy is not valid."))
            });
            if span.end < period.to {
                delivery
                    .note(format!("The period is not over: it runs until {}.", stamp(period.to)));
            }
            return match self.format {
                Format::Text => output::text(&delivery.text()),
                Format::Csv => output::raw(&delivery.csv()),
                Format::Json => output::json(&delivery),
                Format::Html => output::raw(&delivery.html()),
            };
        }
        let mut report = Report::of_group(&ledger, &policy, period, now, self.group.as_deref())
            .await
            .map_err(Error::msg)?;
        ledger.close().await;
        if !others.is_empty() {
            let (own, others) = (&policy.site, some_of(&others));
            report.note(format!("It covers the clusters of {own}, and not those of {others}; `report --pledges` covers all sites."));
        }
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
