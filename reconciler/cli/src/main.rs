//! The `fairsync` binary: arguments in, text out.

mod batches;
mod commands;
mod host;
mod inputs;
#[cfg(test)]
#[path = "../../../tests/manual/commands.rs"]
mod manual;
mod output;
mod records;
mod stragglers;
mod times;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use commands::*;
use fairsync_engine::source::git;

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
    Demo(demo::Args),
    Init(init::Args),
    Validate(validate::Args),
    Import(import::Args),
    Usage(usage::Args),
    Plan(plan::Args),
    Apply(apply::Args),
    Explain(explain::Args),
    Statement(statement::Args),
    Backtest(backtest::Args),
    Simulate(simulate::Args),
    Snapshot(snapshot::Args),
    Run(run::Args),
    Status(status::Args),
    History(history::Args),
    Suspend(suspend::Suspend),
    Resume(suspend::Resume),
    Rollback(rollback::Args),
    Doctor(doctor::Args),
    Collect(collect::Args),
    Agent(agent::Args),
    Apel(apel::Args),
    Report(report::Args),
    Export(export::Args),
    Backup(backup::Args),
    Migrate(migrate::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    ManPages(man_pages::Args),
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(args) => args.run().await,
            Self::Init(args) => args.run().await,
            Self::Validate(args) => args.run(),
            Self::Import(args) => args.run().await,
            Self::Usage(args) => args.run().await,
            Self::Plan(args) => args.run().await,
            Self::Apply(args) => args.run().await,
            Self::Explain(args) => args.run().await,
            Self::Statement(args) => args.run().await,
            Self::Backtest(args) => args.run().await,
            Self::Simulate(args) => args.run().await,
            Self::Snapshot(args) => args.run().await,
            Self::Run(args) => args.run().await,
            Self::Status(args) => args.run().await,
            Self::History(args) => args.run().await,
            Self::Suspend(args) => args.run().await,
            Self::Resume(args) => args.run().await,
            Self::Rollback(args) => args.run().await,
            Self::Doctor(args) => args.run().await,
            Self::Collect(args) => args.run().await,
            Self::Agent(args) => args.run().await,
            Self::Apel(args) => args.run().await,
            Self::Report(args) => args.run().await,
            Self::Export(args) => args.run().await,
            Self::Backup(args) => args.run().await,
            Self::Migrate(args) => args.run().await,
            Self::Schema(args) => args.run(),
            Self::Completions(args) => args.run(Cli::command()),
            Self::ManPages(args) => args.run(Cli::command()),
        }
    }
}

fn main() -> ExitCode {
    // Not a command for people, so it stays out of the help and the completions.
    if std::env::args_os().nth(1).is_some_and(|word| word == git::HELPER_COMMAND) {
        let reply = git::serve().map_err(anyhow::Error::from).and_then(|reply| output::raw(&reply));
        return reply.unwrap_or_else(|error| output::failure(&error));
    }
    if collect::is_epilog() {
        collect::detach();
        return ExitCode::SUCCESS;
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return output::usage(&error),
    };
    cli.logging.start();
    let runtime = if matches!(cli.command, Command::Run(_) | Command::Demo(_)) {
        tokio::runtime::Runtime::new()
    } else {
        tokio::runtime::Builder::new_current_thread().enable_all().build()
    };
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(cli.command.run());
        // A reader that waits for standard input must not keep a failed command alive.
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| output::failure(&error))
}
