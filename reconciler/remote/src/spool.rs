//! Submissions that wait on disk for their ledger, in the order in which they came.

use std::fs::{File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use fairsync_base::state_file::{self, write_durably};
use fairsync_base::whole_file::sync;
use fairsync_ledger::Ledger;
use fairsync_model::{Change, Submission};

use crate::Endpoint;

/// Records in one commit, when a backlog is worked off.
const MOST_AT_ONCE: usize = 10_000;

pub enum Destination {
    Local(Ledger),
    Remote(Endpoint),
    /// A ledger that could not be opened, and why.
    Unusable(String),
}

#[derive(Clone)]
pub struct Spool(PathBuf);

impl Spool {
    pub fn open(state_dir: &Path, name: &str) -> Result<Self, String> {
        let spool = Self(state_dir.join("spool").join(name));
        let made = std::fs::create_dir_all(&spool.0)
            .and_then(|()| spool.0.ancestors().skip(1).take(2).try_for_each(sync));
        made.map_err(|cause| spool.failed(&cause)).map(|()| spool)
    }

    /// The number of files in all of a host's spools: waiting, and set aside.
    pub fn backlog(state_dir: &Path) -> (usize, usize) {
        let spools = state_dir.join("spool").read_dir().into_iter().flatten().flatten();
        let count = |spool: &Self, kind| spool.files(kind).map_or(0, |files| files.len());
        spools.map(|entry| Self(entry.path())).fold((0, 0), |sum, spool| {
            (sum.0 + count(&spool, "json"), sum.1 + count(&spool, "refused"))
        })
    }

    fn failed(&self, cause: &dyn std::fmt::Display) -> String {
        format!("cannot use the spool {}: {cause}", self.0.display())
    }

    fn files(&self, kind: &str) -> Result<Vec<PathBuf>, String> {
        // A file that was passed over would be overtaken by later ones.
        let listed = self.0.read_dir().and_then(|entries| {
            entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()
        });
        let mut files = listed.map_err(|cause| self.failed(&cause))?;
        files.retain(|path| path.extension().is_some_and(|ending| ending == kind));
        files.sort();
        Ok(files)
    }

    pub fn is_empty(&self) -> Result<bool, String> {
        Ok(self.files("json")?.is_empty())
    }

    /// `last` is the number that the last push gave, so that a clock set back changes no order.
    pub fn push(&self, submissions: &[Submission], last: &mut Option<i64>) -> Result<(), String> {
        let number_of =
            |path: &PathBuf| path.file_name()?.to_str()?.split('-').next()?.parse().ok();
        let before =
            if last.is_some() { *last } else { self.files("json")?.last().and_then(number_of) };
        let number = submissions
            .first()
            .map_or(0, |first| first.received.timestamp_micros())
            .max(before.unwrap_or(0) + 1);
        let contents =
            pack(submissions, state_file::LARGEST).map_err(|cause| self.failed(&cause))?;
        for (bytes, number) in contents.iter().zip(number..) {
            *last = Some(number);
            let file = self.0.join(format!("{number:020}-{}.json", std::process::id()));
            write_durably(&file, bytes).map_err(|cause| self.failed(&cause))?;
        }
        Ok(())
    }

    /// Sends the oldest files, and gives whether none is left. Sending one twice does no harm.
    pub async fn send_some(&self, destination: &Destination) -> Result<bool, String> {
        let _lock = self.lock().await.map_err(|cause| self.failed(&cause))?;
        let (files, mut taken, mut submissions) = (self.files("json")?, Vec::new(), Vec::new());
        let most = if matches!(destination, Destination::Local(_)) { MOST_AT_ONCE } else { 1 };
        let mut size = 0;
        for file in &files {
            match state_file::read(file).map(|bytes| serde_json::from_slice::<Vec<_>>(&bytes)) {
                Ok(Ok(found)) => {
                    size += found.iter().map(Submission::size).sum::<usize>();
                    submissions.extend(found);
                    taken.push(file);
                }
                Ok(Err(damage)) => self.set_aside(file, &damage.to_string())?,
                Err(cause) if cause.kind() == ErrorKind::FileTooLarge => {
                    self.set_aside(file, &cause.to_string())?
                }
                Err(cause) => return Err(self.failed(&cause)),
            }
            if size >= most {
                break;
            }
        }
        let refusal = destination.send(&submissions).await?;
        for file in &taken {
            match &refusal {
                Some(why) => self.set_aside(file, why)?,
                None => std::fs::remove_file(file).map_err(|cause| self.failed(&cause))?,
            }
        }
        // A file that came back after a power cut would undo what was sent after it.
        sync(&self.0).map_err(|cause| self.failed(&cause))?;
        Ok(files.last().is_none_or(|last| !last.exists()))
    }

    async fn lock(&self) -> std::io::Result<File> {
        let directory = File::open(&self.0)?;
        loop {
            match directory.try_lock() {
                Ok(()) => return Ok(directory),
                Err(TryLockError::WouldBlock) => {
                    tracing::trace!("another sender has the spool {}", self.0.display());
                    tokio::time::sleep(Duration::from_millis(50)).await
                }
                Err(TryLockError::Error(cause)) => return Err(cause),
            }
        }
    }

    fn set_aside(&self, file: &Path, why: &str) -> Result<(), String> {
        tracing::error!("{} is set aside as .refused: {why}", file.display());
        std::fs::rename(file, file.with_extension("refused")).map_err(|cause| self.failed(&cause))
    }
}

/// JSON lists of the submissions, in order: one, or as many as it takes to keep each within `most`
/// bytes. A single submission is never cut.
fn pack(submissions: &[Submission], most: usize) -> serde_json::Result<Vec<Vec<u8>>> {
    let whole = serde_json::to_vec(submissions)?;
    if whole.len() <= most || submissions.len() < 2 {
        return Ok(vec![whole]);
    }
    drop(whole);
    let (earlier, later) = submissions.split_at(submissions.len() / 2);
    let mut lists = pack(earlier, most)?;
    lists.extend(pack(later, most)?);
    Ok(lists)
}

impl Destination {
    /// An error means to try again later. A text means that trying again would not help.
    async fn send(&self, submissions: &[Submission]) -> Result<Option<String>, String> {
        let endpoint = match self {
            _ if submissions.is_empty() => return Ok(None),
            Self::Local(ledger) => {
                return ledger
                    .submit(submissions)
                    .await
                    .map(|_| None)
                    .map_err(|error| error.to_string());
            }
            Self::Remote(endpoint) => endpoint,
            Self::Unusable(why) => return Err(why.clone()),
        };
        for submission in submissions {
            let Change::Deliver(delivery) = &submission.change else { continue };
            match endpoint.deliver(delivery).await {
                Ok(receipt) if receipt.forbidden > 0 => {
                    return Err(format!("{} does not let us write this site_id", endpoint.name()));
                }
                Ok(_) => {}
                Err(failure)
                    if failure
                        .status
                        .is_some_and(|status| matches!(status.as_u16(), 400 | 413)) =>
                {
                    return Ok(Some(failure.message));
                }
                Err(failure) => return Err(failure.message),
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_too_large_for_one_file_goes_into_several_in_order() {
        let close =
            |id: u8| Change::Close { record_id: id.to_string(), stop_time: Default::default() };
        let all: Vec<_> = (0..9).map(|id| Submission::new(close(id), "test")).collect();
        assert_eq!(pack(&all, 5_000).unwrap().len(), 1);
        let files = pack(&all, 500).unwrap();
        assert!(files.len() > 1 && files.iter().all(|bytes| bytes.len() <= 500));
        let read = |bytes: &Vec<u8>| serde_json::from_slice::<Vec<Submission>>(bytes).unwrap();
        assert_eq!(files.iter().flat_map(read).collect::<Vec<_>>(), all);
    }
}
