//! From files of records into a ledger, all or nothing.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::fs::File;
use std::hash::BuildHasher;
use std::io::{Read, Seek};
use std::ops::ControlFlow;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use fairsync_collectors::{DateOrder, Entry, Format, Options, Tz};
use fairsync_ledger::{HistoryFile, Ledger, OnClash, Stored, is_known_by_id};
use fairsync_model::text::{count, some_of};
use fairsync_model::{COLLECTOR_TYPE, CORES, GROUP_ID, Measure, Record, SITE_ID};
use foldhash::quality::RandomState;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use tokio::sync::mpsc;

use crate::batches::{BATCH, Batch, Batches};

/// The import does not keep the write lock while it waits longer than this for a batch.
const STALL: Duration = Duration::from_millis(100);
/// Sums are kept from the start for plain cores and for this many scores of them, so that the
/// usual policies never wait for a first build.
const MOST_SCORES: usize = 3;

/// How to read files of records.
#[derive(Clone, Default, clap::Args)]
pub struct Reading {
    /// The site_id of every record, in place of what the file says
    #[arg(long, value_name = "ID")]
    site_id: Option<String>,
    /// The zone of times that name none, such as Europe/Berlin [default: UTC]
    #[arg(long, value_name = "TZ", value_parser = zone)]
    timezone: Option<Tz>,
    /// How to read a date like 01/02/2026
    #[arg(long, value_name = "ORDER", value_parser = ["dmy", "mdy"])]
    date_order: Option<String>,
    #[arg(skip)]
    pub format: Option<Format>,
}

impl Reading {
    fn options(&self, path: &Path) -> Options {
        Options {
            format: self.format,
            site_id: self.site_id.clone(),
            timezone: self.timezone,
            date_order: self.date_order.as_deref().map(|order| {
                if order == "dmy" { DateOrder::DayFirst } else { DateOrder::MonthFirst }
            }),
            file_name: path
                .file_name()
                .filter(|_| path != Path::new("-"))
                .map(|name| name.to_string_lossy().into_owned()),
        }
    }
}

fn zone(name: &str) -> Result<Tz, &'static str> {
    name.parse().map_err(|_| "not a zone of the tz database, such as Europe/Berlin")
}

#[derive(Default)]
pub struct Counts {
    pub new: u64,
    pub repeated: u64,
    pub updated: u64,
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize)]
pub struct Skipped {
    pub reason: &'static str,
    pub count: u64,
    /// The first few places, as `file:line`.
    pub first: Vec<String>,
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more = if self.count > self.first.len() as u64 { ", …" } else { "" };
        write!(f, "{}: {} ({}{more})", count(self.count, "row"), self.reason, some_of(&self.first))
    }
}

impl Counts {
    fn skip(&mut self, reason: &'static str, file: &str, line: u64) {
        let known = self.skipped.iter().position(|skipped| skipped.reason == reason);
        let index = known.unwrap_or_else(|| {
            self.skipped.push(Skipped { reason, count: 0, first: Vec::new() });
            self.skipped.len() - 1
        });
        let skipped = &mut self.skipped[index];
        skipped.count += 1;
        if skipped.first.len() < 3 {
            skipped.first.push(format!("{file}:{line}"));
        }
    }
}

struct Import {
    writer: fairsync_ledger::Import,
    on_clash: OnClash,
    counts: Counts,
    scores: BTreeSet<Option<String>>,
}

pub async fn import(
    ledger: &Ledger,
    files: &[PathBuf],
    reading: &Reading,
    on_clash: OnClash,
) -> Result<Counts> {
    let (histories, files): (Vec<_>, Vec<_>) =
        files.iter().partition(|path| HistoryFile::is_named(path));
    let history = |path: &Path| {
        HistoryFile::read(path).with_context(|| format!("cannot read {}", path.display()))
    };
    histories.iter().try_for_each(|path| history(path).map(drop))?;
    // A pipe may stall for any time, and must not keep other records waiting meanwhile.
    let sources =
        files.iter().map(|path| spool_if_piped(path, ledger)).collect::<Result<Vec<_>>>()?;
    let writer = ledger.import().await?;
    let mut import =
        Import { writer, on_clash, counts: Counts::default(), scores: BTreeSet::new() };
    for (path, spooled) in files.iter().zip(sources) {
        if let Err(error) = import.file(path, spooled, reading).await {
            import.writer.abandon().await;
            return Err(error);
        }
    }
    import.writer.commit().await?;
    ledger.recall_archives().await?;
    for path in histories {
        match ledger.restore_history(history(path)?).await? {
            0 => import.counts.skip(
                "history that is back already, or of another ledger",
                &path.display().to_string(),
                1,
            ),
            restored => tracing::info!(
                "{}: {restored} plans and entries of the journal are back",
                path.display()
            ),
        }
    }
    Ok(import.counts)
}

/// Shows `visit` each record, many times as fast as through a ledger. It gives up, with nothing, at
/// whatever [`import`] must deal with: a pipe, a mistake, or two records that may be of one job.
pub fn scan(
    files: &[PathBuf],
    reading: &Reading,
    mut visit: impl FnMut(&Record),
) -> Option<Counts> {
    let hasher = RandomState::default();
    let (mut counts, mut ids) = (Counts::default(), HashSet::with_hasher(hasher.clone()));
    for path in files {
        let file = File::open(Some(path).filter(|path| *path != Path::new("-") && path.is_file())?);
        let name = path.display().to_string();
        let mut sink = |line, entry: &Entry| {
            match entry {
                Entry::Skipped(reason) => counts.skip(reason, &name, line),
                Entry::Record(record) => {
                    if !is_known_by_id(record) || !ids.insert(hasher.hash_one(&record.record_id)) {
                        return ControlFlow::Break(());
                    }
                    visit(record);
                }
            }
            ControlFlow::Continue(())
        };
        fairsync_collectors::lend(file.ok()?, &reading.options(path), &mut sink).ok()?;
    }
    Some(counts)
}

fn open(path: &Path) -> Result<File> {
    let file = if path == Path::new("-") {
        std::io::stdin().as_fd().try_clone_to_owned().map(File::from)
    } else {
        File::open(path)
    };
    let file = file.with_context(|| format!("cannot read {}", path.display()))?;
    anyhow::ensure!(
        !file.metadata()?.is_dir(),
        "{} is a directory; name the files in it",
        path.display()
    );
    Ok(file)
}

/// A temporary copy of what a pipe gives, if anyone else could be waiting for the ledger.
fn spool_if_piped(path: &Path, ledger: &Ledger) -> Result<Option<File>> {
    if ledger.is_scratch() || (path != Path::new("-") && path.is_file()) {
        return Ok(None);
    }
    let (mut pipe, mut copy) =
        (open(path)?, tempfile::tempfile().context("cannot make a temporary file")?);
    std::io::copy(&mut pipe, &mut copy)
        .with_context(|| format!("cannot copy {} to a temporary file", path.display()))?;
    copy.rewind()?;
    Ok(Some(copy))
}

impl Import {
    /// The file is parsed on one thread while the ledger is written on another.
    async fn file(&mut self, path: &Path, spooled: Option<File>, reading: &Reading) -> Result<()> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
        let source = spooled.map_or_else(|| open(path), Ok)?;
        let size = Some(source.metadata()?).filter(|file| file.is_file()).map(|file| file.len());
        let options = reading.options(path);
        let progress = progress_bar(&name, size)?;
        let source = progress.wrap_read(source);
        let (sender, mut batches) = mpsc::channel(2);
        let parsing = tokio::task::spawn_blocking(move || parse(source, &options, sender));
        let (mut rows, mut logged) = (0, 0);
        loop {
            // The parser may be reading nothing but stragglers, or waiting for a slow disk.
            let batch = match tokio::time::timeout(STALL, batches.recv()).await {
                Ok(batch) => batch,
                Err(_) => {
                    self.writer.give_way().await?;
                    batches.recv().await
                }
            };
            let Some(batch) = batch else { break };
            rows += batch.len();
            self.store(batch, &name).await?;
            progress.set_message(count(rows, "row"));
            // A log file gets no bar, but should show that a long import is alive.
            if progress.is_hidden() && rows >= logged + 250 * BATCH {
                logged = rows;
                tracing::info!("{name}: {} read", count(rows, "row"));
            }
        }
        progress.finish_and_clear();
        parsing.await?.map_err(|error| match error.downcast_ref() {
            Some(fairsync_collectors::Error::Malformed { line, .. }) => {
                let stop = if error.to_string().ends_with('?') { "" } else { "." };
                anyhow!("{name}, line {line}: {error}{stop} Nothing was imported.")
            }
            Some(fairsync_collectors::Error::Stopped) | None => error,
        })
    }

    async fn store(&mut self, batch: Batch, file: &str) -> Result<()> {
        let (mut lines, mut records) = (Vec::new(), Vec::new());
        for (line, entry) in batch {
            match entry {
                Entry::Skipped(reason) => self.counts.skip(reason, file, line),
                Entry::Record(record) => {
                    self.keep_usual_sums(&record);
                    lines.push(line);
                    records.push(record);
                }
            }
        }
        for (outcome, line) in
            self.writer.store(records, self.on_clash).await?.into_iter().zip(lines)
        {
            match outcome {
                Stored::New => self.counts.new += 1,
                Stored::Repeated => self.counts.repeated += 1,
                Stored::Updated => self.counts.updated += 1,
                Stored::Clash => self.counts.skip(
                    "its id is stored with other content; `import --replace` overwrites that",
                    file,
                    line,
                ),
            }
        }
        Ok(())
    }

    fn keep_usual_sums(&mut self, record: &Record) {
        let cores = record.components.iter().filter(|component| component.name == CORES);
        let scores = cores.flat_map(|cores| &cores.scores).map(|score| Some(score.name.clone()));
        for score in [None].into_iter().chain(scores) {
            if self.scores.len() <= MOST_SCORES && !self.scores.contains(&score) {
                let keys = [COLLECTOR_TYPE, GROUP_ID, SITE_ID].map(str::to_owned).into();
                self.writer.keep_sums(&keys, &Measure::cores(score.as_deref()));
                self.scores.insert(score);
            }
        }
    }
}

fn parse(source: impl Read, options: &Options, sender: mpsc::Sender<Batch>) -> Result<()> {
    let (mut batches, mut failure) = (Batches::to(sender), Ok(()));
    let read = fairsync_collectors::read(source, options, &mut |line, entry| {
        failure = batches.take(line, entry);
        if failure.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    failure?;
    read?;
    batches.finish()
}

/// Drawn only on a terminal.
fn progress_bar(name: &str, size: Option<u64>) -> Result<ProgressBar> {
    let (bar, template) = match size {
        Some(size) => (ProgressBar::new(size), "{prefix} {wide_bar} {msg}, {eta} left"),
        None => (ProgressBar::no_length(), "{prefix} {bytes}, {msg}"),
    };
    Ok(bar.with_style(ProgressStyle::with_template(template)?).with_prefix(name.to_owned()))
}
