//! The targets. Each only parses: none runs a program or opens a connection.

mod agent;
mod collectors;
mod config;
mod headers;
mod http;
mod import;
mod ledger;
mod planning;
mod scalars;
mod schedulers;

use std::path::PathBuf;
use std::sync::LazyLock;

use fairsync_model::{Record, Time, parse_time};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;

use crate::seeds::{self, Seed};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub struct Target {
    pub name: &'static str,
    /// Gives nothing if the input is refused, and panics if a property does not hold.
    pub run: fn(&[u8]) -> Option<()>,
    pub seeds: &'static [Seed],
    /// Files whose strings are worth putting into an input.
    pub sources: &'static [&'static str],
}

impl Target {
    /// With the inputs under `regressions/`, each of which once broke it.
    pub fn all_seeds(&self) -> Vec<Vec<u8>> {
        let regressions = seeds::in_repository("fuzz/regressions").join(self.name);
        let regressions = regressions.is_dir().then(|| seeds::files(&regressions, ""));
        self.seeds.iter().flat_map(Seed::inputs).chain(regressions.into_iter().flatten()).collect()
    }
}

pub fn all() -> impl Iterator<Item = &'static Target> {
    [
        planning::TARGETS,
        config::TARGETS,
        import::TARGETS,
        collectors::TARGETS,
        schedulers::TARGETS,
        agent::TARGETS,
        http::TARGETS,
        headers::TARGETS,
        ledger::TARGETS,
        scalars::TARGETS,
    ]
    .into_iter()
    .flatten()
}

pub fn named(name: &str) -> &'static Target {
    all().find(|target| target.name == name).unwrap_or_else(|| panic!("there is no target {name}"))
}

fn text(input: &[u8]) -> Option<&str> {
    str::from_utf8(input).ok()
}

fn at() -> Time {
    parse_time("2026-01-15").unwrap()
}

/// A directory of this target's own.
fn scratch() -> PathBuf {
    thread_local!(static DIRECTORY: tempfile::TempDir = tempfile::tempdir().unwrap());
    DIRECTORY.with(|directory| directory.path().to_owned())
}

#[track_caller]
fn assert_survives_json<T: Serialize + DeserializeOwned + PartialEq + std::fmt::Debug>(value: &T) {
    let read = serde_json::from_slice::<T>(&serde_json::to_vec(value).unwrap());
    assert_eq!(read.as_ref().map_err(ToString::to_string), Ok(value));
}

/// A record that is taken in is valid, and comes back from its export.
#[track_caller]
fn assert_sound(record: &Record) {
    assert_eq!(record.validate(), Ok(()));
    let mut line = Vec::new();
    record.write_line(&mut line).unwrap();
    assert_eq!(serde_json::from_slice::<Record>(&line).ok().as_ref(), Some(record));
}
