//! The outgoing directory that APEL's `ssmsend` delivers. A message appears there whole, or not at all.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fairsync_base::whole_file::{Access, Draft, sync};
use fairsync_model::text::count;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const ATTEMPTS: usize = 10;
/// Sites run `ssmsend` at least daily.
const LONGEST_WAIT: Duration = Duration::from_secs(36 * 3_600);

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

    /// Fails if messages have waited for so long that nothing seems to deliver them.
    pub fn check_drains(&self) -> Result<()> {
        let age = |(_, file): &(PathBuf, Metadata)| file.modified().ok()?.elapsed().ok();
        let ages = self.messages().iter().filter_map(age).collect::<Vec<_>>();
        match ages.iter().max().filter(|&&oldest| oldest > LONGEST_WAIT) {
            None => Ok(()),
            Some(oldest) => Err(Error::Other(format!(
                "{} holds {}, the oldest for {} hours, so APEL lacks them; check that ssmsend runs, with this `path_type`, and that its user may write there",
                self.path.display(),
                count(ages.len(), "message"),
                oldest.as_secs() / 3_600
            ))),
        }
    }

    /// Lets the sender take the messages that wait. One that it skipped now and sent later would
    /// replace newer totals. What cannot be changed stays as it is.
    pub(crate) fn hand_over_waiting(&self) {
        let Ok(queue) = self.path.metadata() else { return };
        for (message, _) in self.messages() {
            let directory = message.parent().filter(|directory| *directory != self.path);
            for path in directory.into_iter().chain([&*message]) {
                let _ = hand_over(path, &queue);
            }
        }
    }

    /// The regular files that SSM would send. Links are not followed.
    fn messages(&self) -> Vec<(PathBuf, Metadata)> {
        let within = |directory: &Path| -> Vec<_> {
            let entries = directory.read_dir().into_iter().flatten().flatten();
            entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))).collect()
        };
        let is_named = |path: &Path, digits| {
            let name = path.file_name().unwrap_or_default().as_encoded_bytes();
            name.len() == digits && name.iter().all(u8::is_ascii_hexdigit)
        };
        let (directories, files): (Vec<_>, Vec<_>) =
            within(&self.path).into_iter().partition(|(_, found)| found.is_dir());
        let directories = directories.iter().filter(|(path, _)| is_named(path, 8));
        // Both layouts count, since a wrong `path_type` is one reason why none is taken.
        let all = directories.flat_map(|(path, _)| within(path)).chain(files);
        all.filter(|(path, found)| found.is_file() && is_named(path, 14)).collect()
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
        let queue = self.path.metadata()?;
        match fs::create_dir(&staging) {
            Ok(()) => hand_over(&staging, &queue)?,
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
            Err(cause) => return Err(cause),
        }
        let draft = Draft::within(&staging, Access::Owner, message.as_bytes())?;
        hand_over(draft.path(), &queue)?;
        let home = if self.layout == Layout::Dirq { &staging } else { &self.path };
        draft.keep_as_new(&home.join(name))?;
        sync(&self.path)
    }
}

/// Gives `path` the queue's owner, group and mode. dirq locks a message by a hard link, which the
/// kernel allows only to a user who may write the file.
fn hand_over(path: &Path, queue: &Metadata) -> io::Result<()> {
    // Another user may write here, and so could have put a link in its place.
    let flags = (OFlags::NOFOLLOW | OFlags::NONBLOCK).bits().cast_signed();
    let file = fs::File::options().read(true).custom_flags(flags).open(path)?;
    let found = file.metadata()?;
    if found.is_file() && found.nlink() > 1 {
        return Ok(());
    }
    // Only root may change the owner, and only a member the group. Without either, the mode decides.
    let _ = fchown(&file, None, Some(queue.gid()));
    let _ = fchown(&file, Some(queue.uid()), None);
    // A sticky directory would keep the sender from removing what it has sent.
    let mode = queue.mode() & if found.is_dir() { 0o2777 } else { 0o666 };
    file.set_permissions(Permissions::from_mode(mode | 0o600))
}
