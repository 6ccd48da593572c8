use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use fairsync_engine::backtest::History;
use fairsync_model::{Span, Time, now};
use fairsync_reports::backtest;

use crate::inputs::{DataArgs, PolicyArgs, or_empty};
use crate::output;
use crate::times::whole_second;

/// Replay the policy over recorded history
///
/// Runs the planner, guards included, at each step from --from to --to. The recorded jobs stay as
/// they were, and nothing is observed or written.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fairsync backtest --policy policies --ledger ledger.db --base main --from 2026-01-01 --to 2026-07-01 --out backtest.html"
)]
pub struct Args {
    /// The first step, such as 2026-01-01 [default: 30 days before --to]
    #[arg(long, value_name = "TIME", value_parser = whole_second)]
    from: Option<Time>,
    /// The last step is at this time or before [default: now]
    #[arg(long, value_name = "TIME", value_parser = whole_second)]
    to: Option<Time>,
    /// The time between plans
    #[arg(long, default_value = "1h", value_name = "DURATION")]
    step: Span,
    /// Replay this git revision of the policy, or another directory, beside it
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// [default: as --out ends, else html]
    #[arg(long)]
    format: Option<Format>,
    /// Write to this file, and not to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    data: DataArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Html,
    Csv,
    Json,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let config = self.policy.config.load()?;
        let head = self.policy.load(config.as_ref()).await?.policy;
        let base = self.policy.base(self.base.as_deref(), &head)?;
        let needs_usage = base.iter().chain([&head]).any(|policy| policy.needs_usage());
        let ledger = or_empty(self.data.open_if_given(config.as_ref()).await?, needs_usage).await?;
        let to = self.to.unwrap_or_else(now);
        let history = History {
            ledger: &ledger,
            peers: &self.data.peers(config.as_ref()),
            from: self.from.unwrap_or(to - Span::days(30).delta()),
            to,
            step: self.step,
        };
        let result = history.backtest(&head, base.as_ref()).await?;
        ledger.close().await;
        let format = self.format();
        // A table has no place for them.
        if let Format::Csv = format {
            backtest::caveats(&result).iter().for_each(|caveat| output::warn(caveat));
        }
        let text = match format {
            Format::Html => backtest::html(&result),
            Format::Csv => backtest::csv(&result),
            Format::Json => serde_json::to_string(&result)? + "\n",
        };
        let Some(path) = &self.out else { return output::raw(&text) };
        output::file(path, &text).map(|()| ExitCode::SUCCESS)
    }

    fn format(&self) -> Format {
        let ending = self.out.as_ref().and_then(|path| path.extension()?.to_str());
        let by_ending = ending.and_then(|ending| clap::ValueEnum::from_str(ending, true).ok());
        self.format.or(by_ending).unwrap_or(Format::Html)
    }
}
