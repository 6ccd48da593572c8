use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use fairsync_collectors::Format;
use fairsync_ledger::{Access, OnClash};
use fairsync_model::text::{grouped, printable};

use crate::host::{ConfigArg, open_records};
use crate::output;
use crate::records::{self, Counts, Reading};

/// Read files of accounting records into a ledger
///
/// All files go in together, or nothing does. Importing a file again is harmless.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  TZ=UTC sacct -a -X -D -P --noconvert -S now-30days \\\n    -o Cluster,JobID,JobIDRaw,Account,User,Partition,State,Submit,Start,End,ElapsedRaw,Timelimit,AllocCPUS,AllocTRES \\\n    | fairsync import - --ledger ledger.db"
)]
pub struct Args {
    /// Files, plain or gzipped; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The ledger: the path of a SQLite file, which is made if it is not there, or a postgres:// URL
    #[arg(long)]
    ledger: Option<String>,
    #[command(flatten)]
    config: ConfigArg,
    #[arg(long, default_value = "auto")]
    format: FileFormat,
    /// Overwrite stored records that have the same id and other content
    #[arg(long)]
    replace: bool,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FileFormat {
    /// Tell it from the content
    Auto,
    /// AUDITOR's JSON, as an array or one record a line
    Auditor,
    /// The output of `sacct --parsable2`, with its header
    Sacct,
    /// The output of `sacct --json`, or slurmrestd's jobs of slurmdbd
    SlurmJson,
    /// Job ads from `condor_history -json`, `-jsonl` or `-long`
    Condor,
    /// The Standard Workload Format
    Swf,
    /// With the columns group_id, site_id, cores, start_time, stop_time
    Csv,
}

impl Args {
    pub async fn run(mut self) -> Result<ExitCode> {
        self.reading.format = match self.format {
            FileFormat::Auto => None,
            FileFormat::Auditor => Some(Format::Auditor),
            FileFormat::Sacct => Some(Format::Sacct),
            FileFormat::SlurmJson => Some(Format::SlurmJson),
            FileFormat::Condor => Some(Format::Condor),
            FileFormat::Swf => Some(Format::Swf),
            FileFormat::Csv => Some(Format::Csv),
        };
        let ledger = open_records(self.ledger.as_deref(), &self.config, Access::Create).await?;
        let on_clash = if self.replace { OnClash::Replace } else { OnClash::Keep };
        let outcome = records::import(&ledger, &self.files, &self.reading, on_clash).await;
        ledger.close().await;
        let Counts { new, repeated, updated, skipped: reasons } = outcome?;
        let skipped: u64 = reasons.iter().map(|reason| reason.count).sum();
        if self.json {
            let counts = serde_json::json!({"new": new, "repeated": repeated, "updated": updated, "skipped": skipped, "skip_reasons": reasons});
            return output::json(&counts);
        }
        let details: String =
            reasons.iter().map(|reason| printable(&format!("skipped {reason}")) + "\n").collect();
        let updated =
            if updated > 0 { format!(", {} updated", grouped(updated)) } else { String::new() };
        output::text(&format!(
            "{details}{} new, {} repeated, {} skipped{updated}\n",
            grouped(new),
            grouped(repeated),
            grouped(skipped)
        ))
    }
}
