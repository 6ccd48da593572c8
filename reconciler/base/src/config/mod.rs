//! What every section of the host config is read with. Each part declares and checks its own.

mod secret;
mod server;

use std::path::PathBuf;

use fairsync_model::Span;
use fairsync_yaml::{Document, Duration, Path, Text};

pub use secret::SecretSpec;
pub use server::LocationSpec;

/// A host config that is being checked. Nothing that it names is opened.
pub struct Checker {
    pub document: Document,
    /// Relative paths start at the file's directory, wherever the command is run.
    pub base: PathBuf,
}

impl Checker {
    pub fn path(&self, text: &Option<Text>) -> Option<PathBuf> {
        text.as_ref().map(|text| self.base.join(&text.0))
    }

    pub fn span(&mut self, found: &Option<Duration>, path: &Path, default_seconds: u32) -> Span {
        Duration::read(found.as_ref(), &mut self.document, path)
            .unwrap_or(Span::from_seconds(default_seconds))
    }
}
