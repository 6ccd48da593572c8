//! Secrets stay in files or the environment, and are read at each use, so they can be rotated.

use std::path::PathBuf;

use fairsync_model::text::without_mark;
use serde::{Deserialize, Serialize};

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
        match without_mark(&text).trim() {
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
