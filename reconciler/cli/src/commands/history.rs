use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use fairsync_ledger::{JournalFilter, Ledger};
use fairsync_model::{Cause, Time, stamp};
use fairsync_reports::history;

use crate::host::{Opened, SiteArgs};
use crate::output::{self, Format};
use crate::times::{check_order, past_time};

const SHOWN_AS_TEXT: usize = 100;

/// List the changes that were made, oldest first
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fairsync history --config /etc/fairsync/fairsync.yaml --group atlher --since 7d"
)]
pub struct Args {
    /// From this time on; 7d means seven days ago
    #[arg(long, alias = "from", value_name = "TIME", value_parser = past_time)]
    since: Option<Time>,
    /// Up to this time
    #[arg(long, alias = "to", value_name = "TIME", value_parser = past_time)]
    until: Option<Time>,
    /// Only this rule
    #[arg(long)]
    rule: Option<String>,
    /// Only this group
    #[arg(long)]
    group: Option<String>,
    /// Only this cluster
    #[arg(long)]
    cluster: Option<String>,
    /// Only this cause
    #[arg(long, value_parser = causes())]
    cause: Option<Cause>,
    /// Only under the revision whose id starts so
    #[arg(long, value_name = "ID")]
    revision: Option<String>,
    /// Only the newest N [default: 100 as text, all as JSON]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
    #[arg(long, default_value = "text")]
    format: Format,
    #[command(flatten)]
    site: SiteArgs,
}

fn causes() -> impl TypedValueParser<Value = Cause> {
    PossibleValuesParser::new(Cause::ALL.map(Cause::name)).try_map(|name| name.parse::<Cause>())
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let Self { since, until, rule, group, cluster, cause, revision, limit, format, site } =
            self;
        check_order(("--since", since), ("--until", until))?;
        let Opened { ledger, site, .. } = site.open().await?;
        let is_cut = limit.is_none() && format == Format::Text;
        let limit = limit.or(is_cut.then_some(SHOWN_AS_TEXT + 1));
        let filter = JournalFilter {
            since,
            until,
            rule,
            group,
            cluster,
            cause,
            revision,
            limit,
            outcome: None,
        };
        let horizon = ledger.journal_horizon(&site).await?;
        if let Some(horizon) = horizon.filter(|&horizon| since.is_none_or(|since| since <= horizon))
        {
            output::warn(&format!("entries up to {} were moved to the archive", stamp(horizon)));
        }
        if format == Format::Json {
            let printed = print_json(&ledger, &site, &filter).await;
            ledger.close().await;
            return printed;
        }
        let mut entries = ledger.journal(&site, &filter).await?;
        ledger.close().await;
        if is_cut && entries.len() > SHOWN_AS_TEXT {
            entries.remove(0);
            output::warn(&format!(
                "only the newest {SHOWN_AS_TEXT} entries are shown; see --limit"
            ));
        }
        output::text(&history::text(&entries))
    }
}

/// An entry to a line, as they are read, since a journal can be larger than memory.
async fn print_json(ledger: &Ledger, site: &str, filter: &JournalFilter) -> Result<ExitCode> {
    let mut out = BufWriter::new(std::io::stdout());
    let mut written = write!(out, "{{\"site\": {}, \"entries\": [", serde_json::json!(site));
    let mut separator = "
";
    let print = |entry| {
        written = out.write_all(
            std::mem::replace(
                &mut separator,
                ",
",
            )
            .as_bytes(),
        );
        if written.is_ok() {
            written = serde_json::to_writer(&mut out, &entry).map_err(Into::into);
        }
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    ledger.each_entry(site, filter, print).await?;
    output::finish(
        written
            .and_then(|()| {
                out.write_all(
                    b"
]}
",
                )
            })
            .and_then(|()| out.flush()),
    )
}
