use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};
use fairsync_ledger::{Access, Ledger};
use fairsync_model::{Field, Operator, Search, Time};

use crate::host::{ConfigArg, open_records};
use crate::output;
use crate::times::{check_order, past_time};

/// Write a ledger's records as AUDITOR JSON, one a line
#[derive(clap::Args)]
#[command(after_help = "Example:\n  fairsync export --ledger ledger.db | gzip > records.jsonl.gz")]
pub struct Args {
    /// The ledger: the path of a SQLite file, or a postgres:// URL
    #[arg(long)]
    ledger: Option<String>,
    #[command(flatten)]
    config: ConfigArg,
    /// Only records that stopped at this time or later
    #[arg(long, value_name = "TIME", value_parser = past_time)]
    from: Option<Time>,
    /// Only records that stopped before this time
    #[arg(long, value_name = "TIME", value_parser = past_time)]
    to: Option<Time>,
    /// Write what was refused or set aside, with the reasons, in place of the records
    #[arg(long, conflicts_with_all = ["from", "to"])]
    refused: bool,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        check_order(("--from", self.from), ("--to", self.to))?;
        let ledger = open_records(self.ledger.as_deref(), &self.config, Access::Existing).await?;
        let printed =
            if self.refused { print_refused(&ledger).await } else { self.print(&ledger).await };
        ledger.close().await;
        printed
    }

    async fn print(&self, ledger: &Ledger) -> Result<ExitCode> {
        let bounds = [(Operator::Gte, self.from), (Operator::Lt, self.to)].into_iter();
        let bounds = bounds.filter_map(|(operator, time)| {
            Some((Field::StopTime, operator, time?.timestamp_micros()))
        });
        let search = Search { bounds: bounds.collect(), ..Search::default() };
        let (sender, mut batches) = tokio::sync::mpsc::channel::<Vec<u8>>(2);
        let printing = async move {
            while let Some(lines) = batches.recv().await {
                std::io::stdout().write_all(&lines)?;
            }
            std::io::stdout().flush()
        };
        let (found, printed) = tokio::join!(ledger.search_lines(&search, sender), printing);
        found.context("the export is not complete")?;
        output::finish(printed)
    }
}

async fn print_refused(ledger: &Ledger) -> Result<ExitCode> {
    let (_, refused) = ledger.refused(usize::MAX).await?;
    let lines = refused.iter().map(|one| Ok(serde_json::to_string(one)? + "\n"));
    output::raw(&lines.collect::<Result<String>>()?)
}
