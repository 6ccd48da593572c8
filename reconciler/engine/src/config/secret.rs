//! Secrets stay in files or the environment, and are read at each use, so they can be rotated.

use std::path::PathBuf;

use fairsync_policy::document::Path;
use fairsync_policy::{Diagnostic, Place};
use serde::{Deserialize, Serialize};

use super::Checker;
use super::syntax::SecretSpec;
use crate::small_file;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Secret {
    File(PathBuf),
    Env(String),
}

impl Secret {
    /// The error names the place, and never the content.
    pub fn reveal(&self) -> Result<String, String> {
        let text = match self {
            Self::File(path) => small_file::read_regular(path)
                .map_err(|cause| format!("cannot read {self}: {cause}"))
                .and_then(|bytes| {
                    String::from_utf8(bytes).map_err(|_| format!("{self} is not UTF-8"))
                })?,
            Self::Env(name) => std::env::var(name).map_err(|_| format!("{self} is not set"))?,
        };
        match text.trim_start_matches('\u{feff}').trim() {
            "" => Err(format!("{self} is empty")),
            secret if secret.contains(char::is_control) => {
                Err(format!("{self} must hold one line"))
            }
            secret => Ok(secret.to_owned()),
        }
    }
}

impl std::fmt::Display for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(path) => write!(f, "the file {}", path.display()),
            Self::Env(name) => write!(f, "the environment variable {name}"),
        }
    }
}

/// Whether a URL has the form `scheme://user:password@host`, or a `password` in its query.
pub fn has_password(url: &str) -> bool {
    let Some((_, rest)) = url.split_once("://") else { return false };
    // A password that is not escaped may hold a slash, and is then told from a port by its letters.
    let start = rest.split('/').next().unwrap_or(rest);
    let is_there = match start.rsplit_once('@') {
        Some((user, _)) => user.contains(':'),
        None => rest.contains('@') && reqwest::Url::parse(&format!("https://{start}")).is_err(),
    };
    is_there || rest.contains("password=")
}

/// A key that stands in place of its path would be quoted by the error for a missing file.
pub fn pasted_key(file: &str, text: &str) -> Option<Diagnostic> {
    let is_it = |line: &str| line.split('#').next().is_some_and(|code| code.contains("-----BEGIN"));
    let place = Place { line: text.lines().position(is_it)? + 1, ..Place::whole(file) };
    let hint = "put it in a file, and give that file's path";
    Some(Diagnostic::error(place, "a key or certificate cannot stand here", hint))
}

impl Checker {
    pub(super) fn secret(&mut self, spec: &Option<SecretSpec>, path: &Path) -> Option<Secret> {
        let spec = spec.as_ref()?;
        if spec.file.is_some() == spec.env.is_some()
            && (spec.file.is_some() || self.document.keys(path).is_empty())
        {
            self.document.error(
                path,
                "a secret has one source",
                "write {file: PATH} or {env: NAME}",
            );
        }
        self.path(&spec.file)
            .map(Secret::File)
            .or_else(|| Some(Secret::Env(spec.env.as_ref()?.0.clone())))
    }
}
