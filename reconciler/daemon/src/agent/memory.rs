//! The last assignment that the startd confirmed. It is kept apart from the drop-in, so that a
//! hand edit can be repaired while the daemon is away.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use fairsync_engine::remote::Tagged;
use fairsync_engine::state_file::{self, write_durably};
use serde::{Deserialize, Serialize};

use crate::lock::try_lock;

#[derive(Serialize, Deserialize)]
struct Stored {
    /// The file that is thereby the agent's own.
    drop_in: PathBuf,
    last: Tagged,
}

pub struct Memory {
    file: PathBuf,
    drop_in: PathBuf,
    last: Option<Tagged>,
    _sole_agent: File,
}

impl Memory {
    pub fn open(directory: &Path, drop_in: &Path) -> Result<Self, String> {
        let shown = directory.display();
        let unusable = |cause| format!("cannot use the state directory {shown}: {cause}");
        std::fs::create_dir_all(directory).map_err(unusable)?;
        let lock = try_lock(&directory.join("agent.lock")).map_err(unusable)?;
        let lock = lock.ok_or_else(|| format!("another agent is running on {shown}"))?;
        let file = directory.join("assignment.json");
        let stored = match state_file::read(&file) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            bytes => parse(&bytes.map_err(unusable)?)
                .inspect_err(|why| tracing::warn!("{} is ignored: {why}", file.display()))
                .ok(),
        };
        let last = stored.filter(|stored| stored.drop_in == drop_in).map(|stored| stored.last);
        Ok(Self { file, drop_in: drop_in.to_owned(), last, _sole_agent: lock })
    }

    pub fn last(&self) -> Option<&Tagged> {
        self.last.as_ref()
    }

    pub fn keep(&mut self, new: Tagged) -> Result<(), String> {
        // Without its tag it is served again, and so stored again if this fails.
        self.last = Some(Tagged { tag: None, ..new.clone() });
        let stored = Stored { drop_in: self.drop_in.clone(), last: new };
        serde_json::to_vec(&stored)
            .map_err(std::io::Error::from)
            .and_then(|bytes| write_durably(&self.file, &bytes))
            .map_err(|cause| format!("cannot write {}: {cause}", self.file.display()))?;
        self.last = Some(stored.last);
        Ok(())
    }
}

fn parse(bytes: &[u8]) -> Result<Stored, String> {
    let stored: Stored = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
    stored.last.assignment.check().map(|()| stored)
}
