//! The `fairsync` binary: arguments in, text out.

mod commands;
mod inputs;
mod output;
mod records;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use commands::{apply, explain, import, init, plan, schema, snapshot, usage, validate};

/// Declarative, git-driven fairshare across clusters.
#[derive(Parser)]
#[command(name = "fairsync", version, max_term_width = 100)]
#[command(
    after_help = "Exit status: 0 for success, 1 for any failure, 2 for pending changes under --detailed-exitcode."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: output::Logging,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Validate(validate::Args),
    Import(import::Args),
    Usage(usage::Args),
    Plan(plan::Args),
    Apply(apply::Args),
    Explain(explain::Args),
    Snapshot(snapshot::Args),
    Schema(schema::Args),
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  fairsync completions bash > /etc/bash_completion.d/fairsync"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Init(args) => args.run(),
            Self::Validate(args) => args.run(),
            Self::Import(args) => args.run().await,
            Self::Usage(args) => args.run().await,
            Self::Plan(args) => args.run().await,
            Self::Apply(args) => args.run().await,
            Self::Explain(args) => args.run().await,
            Self::Snapshot(args) => args.run().await,
            Self::Schema(args) => args.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(
                    shell,
                    &mut <Cli as clap::CommandFactory>::command(),
                    "fairsync",
                    &mut script,
                );
                output::text(&String::from_utf8_lossy(&script))
            }
        }
    }
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // clap exits with 2 for bad flags, which here means "changes pending".
        Err(error) => {
            return ExitCode::from(u8::from(error.print().is_err() || error.use_stderr()));
        }
    };
    cli.logging.start();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(cli.command.run());
        // A reader that waits for standard input must not keep a failed command alive.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| output::failure(&error))
}
