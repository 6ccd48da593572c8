//! The one file of HTCondor's config that the agent owns.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::PathBuf;

use fairsync_base::whole_file::{Access, Draft};

use super::attributes::HEADER;
use super::startd::Startd;

/// More than the agent ever writes.
const MOST_READ: u64 = 1 << 20;

pub struct DropIn {
    path: PathBuf,
}

impl std::fmt::Display for DropIn {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.display().fmt(f)
    }
}

impl DropIn {
    pub fn at(path: PathBuf) -> Result<Self, String> {
        match (path.parent(), path.file_name()) {
            (Some(directory), Some(_)) if directory.is_dir() && !path.is_dir() => Ok(Self { path }),
            _ => Err(format!(
                "{} cannot be the drop-in; give --drop-in a file in HTCondor's LOCAL_CONFIG_DIR",
                path.display()
            )),
        }
    }

    pub fn refuse_foreign(&self) -> Result<(), String> {
        match self.read()? {
            Some(text) if !text.starts_with(HEADER) && !text.trim().is_empty() => Err(format!(
                "{self} was not written by the agent; remove it, or give another --drop-in"
            )),
            _ => Ok(()),
        }
    }

    pub fn read(&self) -> Result<Option<String>, String> {
        let mut bytes = Vec::new();
        match File::open(&self.path).and_then(|file| file.take(MOST_READ).read_to_end(&mut bytes)) {
            Ok(_) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(format!("cannot read {self}: {cause}")),
        }
    }

    /// Replaces the file in one step, once HTCondor's parser has accepted the text.
    pub async fn install(&self, text: &str, startd: &Startd) -> Result<(), String> {
        let unwritable = |cause| format!("cannot write {self}: {cause}");
        // Whatever the umask: HTCondor's tools stop at a file that they cannot read.
        let draft = Draft::beside(&self.path, Access::Exactly(0o644), text.as_bytes());
        let draft = draft.map_err(unwritable)?;
        startd.parse(draft.path()).await?;
        draft.replace(&self.path).map_err(unwritable)
    }

    pub fn remove(&self) -> Result<(), String> {
        std::fs::remove_file(&self.path).map_err(|cause| format!("cannot remove {self}: {cause}"))
    }
}
