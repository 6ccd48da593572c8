//! Results go to standard output or a file; logs, progress and errors to standard error.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use fairsync_engine::web::redacted;
use fairsync_policy::Diagnostic;
use fairsync_reports::{BAD, NOTICE, paint};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ReportFormat {
    Text,
    Csv,
    Json,
    Html,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct Logging {
    /// Log each call to the outside too (FAIRSYNC_LOG takes finer filters)
    #[arg(short, long, global = true)]
    verbose: bool,
    /// The form of log lines
    #[arg(
        long,
        global = true,
        default_value = "text",
        env = "FAIRSYNC_LOG_FORMAT",
        value_name = "FORMAT"
    )]
    log_format: Format,
}

impl Logging {
    pub fn start(&self) {
        let default = if self.verbose { "warn,fairsync=debug" } else { "warn,fairsync=info" };
        let filter = EnvFilter::try_from_env("FAIRSYNC_LOG").unwrap_or_else(|_| default.into());
        let logger = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(std::io::stderr)
            // It would report a log on a full disk to that same log, and panic.
            .log_internal_errors(false)
            .with_target(false);
        let discreet = filter_fn(|event| !may_quote_a_password(event) && !may_feed_itself(event));
        match self.log_format {
            Format::Json => logger.json().flatten_event(true).finish().with(discreet).init(),
            Format::Text => {
                logger.with_ansi(std::io::stderr().is_terminal()).finish().with(discreet).init()
            }
        }
    }
}

/// sqlx quotes a faulty line of `.pgpass`, and a URL's unknown parameters, such as `sslpassword`.
fn may_quote_a_password(event: &tracing::Metadata) -> bool {
    event.target().starts_with("sqlx_postgres::options")
        && ["line", "value"].iter().any(|name| event.fields().field(name).is_some())
}

/// Each change beside a policy directory is traced, and that is a change if the log is there.
fn may_feed_itself(event: &tracing::Metadata) -> bool {
    event.target().starts_with("notify") && *event.level() == tracing::Level::TRACE
}

/// Prints text, in colour only on a terminal.
pub fn text(text: &str) -> Result<ExitCode> {
    finish(anstream::stdout().write_all(text.as_bytes()))
}

/// Prints text that a program will read, with nothing taken for a colour code.
pub fn raw(text: &str) -> Result<ExitCode> {
    finish(std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush()))
}

pub fn finish(outcome: std::io::Result<()>) -> Result<ExitCode> {
    match outcome {
        // The reader has all that it wants, as with `| head`.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(ExitCode::SUCCESS),
        outcome => outcome.map(|()| ExitCode::SUCCESS).context("cannot write the result"),
    }
}

pub fn json(value: &impl serde::Serialize) -> Result<ExitCode> {
    raw(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Makes the file's directory too.
pub fn file(path: &Path, text: &str) -> Result<()> {
    let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.and_then(|()| std::fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))
}

impl Format {
    pub fn print(
        self,
        as_json: &impl serde::Serialize,
        as_text: impl FnOnce() -> String,
    ) -> Result<ExitCode> {
        match self {
            Self::Json => json(as_json),
            Self::Text => text(&as_text()),
        }
    }
}

fn to_stderr(text: &str) {
    // There is nowhere left to report that this failed.
    let _ = writeln!(anstream::stderr(), "{text}");
}

pub fn warn(message: &str) {
    to_stderr(&format!(
        "{} {}",
        paint(NOTICE.bold(), "warning:"),
        paint(Default::default(), message)
    ));
}

pub fn diagnostics(diagnostics: &[Diagnostic]) {
    diagnostics.iter().for_each(|diagnostic| to_stderr(&(diagnostic.render() + "\n")));
}

/// What clap has to say. It repeats a misplaced argument, which may be a URL with a password.
pub fn usage(error: &clap::Error) -> ExitCode {
    let text = error.render().to_string();
    if error.use_stderr() && redacted(&text) != text {
        to_stderr(redacted(&text).trim_end());
        return ExitCode::FAILURE;
    }
    // clap exits with 2 for bad flags, which here means "changes pending".
    ExitCode::from(u8::from(error.print().is_err() || error.use_stderr()))
}

pub fn failure(error: &anyhow::Error) -> ExitCode {
    to_stderr(&format!(
        "{} {}",
        paint(BAD.bold(), "error:"),
        paint(Default::default(), &redacted(&format!("{error:#}")))
    ));
    ExitCode::FAILURE
}
