//! The outgoing directory that APEL's `ssmsend` delivers. A message appears there whole, or not at all.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use fairsync_base::whole_file::{Access, Draft, sync};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const ATTEMPTS: usize = 10;

/// SSM's `path_type`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Layout {
    #[default]
    Dirq,
    Directory,
}

#[derive(Clone, Debug)]
pub struct Queue {
    /// It must exist: one that is missing may be a slip, and nothing would deliver it.
    pub path: PathBuf,
    pub layout: Layout,
}

impl Queue {
    /// Whether messages could be added, found without adding one.
    pub fn check(&self) -> Result<()> {
        let made = tempfile::tempdir_in(&self.path);
        made.map(drop).map_err(|cause| Error::Queue { path: self.path.clone(), cause })
    }

    pub fn add(&self, message: &str) -> Result<()> {
        let mut attempts = 1;
        loop {
            match self.try_add(message) {
                // SSM removes empty directories, and another writer may have taken the name.
                Err(cause)
                    if attempts < ATTEMPTS
                        && matches!(
                            cause.kind(),
                            ErrorKind::NotFound | ErrorKind::AlreadyExists
                        ) =>
                {
                    attempts += 1
                }
                done => {
                    return done.map_err(|cause| Error::Queue { path: self.path.clone(), cause });
                }
            }
        }
    }

    fn try_add(&self, message: &str) -> io::Result<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_err(io::Error::other)?;
        let (seconds, micros) = (now.as_secs(), now.subsec_micros());
        let name = format!("{seconds:08x}{micros:05x}{:x}", fastrand::u8(..16));
        // In a plain directory every file is a message, but subdirectories are passed over.
        let staging = self.path.join(match self.layout {
            Layout::Dirq => format!("{:08x}", seconds - seconds % 60),
            Layout::Directory => ".fairsync".to_owned(),
        });
        match fs::create_dir(&staging) {
            // Whoever may take messages from the queue must be able to take them from here.
            Ok(()) => fs::set_permissions(&staging, fs::metadata(&self.path)?.permissions())?,
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
            Err(cause) => return Err(cause),
        }
        let draft = Draft::within(&staging, Access::Exactly(0o644), message.as_bytes())?;
        let home = if self.layout == Layout::Dirq { &staging } else { &self.path };
        draft.add(&home.join(name))?;
        sync(&self.path)
    }
}
