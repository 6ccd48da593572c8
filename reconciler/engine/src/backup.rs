//! A backup of a host that is at work: its cursors, its spools and its SQLite ledger.
//!
//! A record moves from behind a cursor into a spool, and from there into the ledger. They are copied
//! in that order, so one that moves meanwhile is in the backup twice, which does no harm.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use fairsync_ledger::Ledger;

use crate::{Error, Result};
use fairsync_base::whole_file::sync;

/// Makes the new directory `to`, whole or not at all, in the layout of a state directory. Gives the
/// files in it. `ledger` is a SQLite file.
pub async fn write(
    state_dir: Option<&Path>,
    ledger: Option<&Path>,
    to: &Path,
) -> Result<Vec<PathBuf>> {
    let failed = |cause: &dyn std::fmt::Display| {
        Error::Other(format!("no backup was written to {}: {cause}", to.display()))
    };
    if to.symlink_metadata().is_ok() {
        return Err(failed(&"it exists; name a new directory"));
    }
    let absolute = std::path::absolute(to).map_err(|cause| failed(&cause))?;
    let parent = absolute.parent().unwrap_or(&absolute);
    // Records name users.
    let mut draft = tempfile::Builder::new()
        .prefix(".fairsync-backup-")
        .permissions(PermissionsExt::from_mode(0o700))
        .tempdir_in(parent)
        .map_err(|cause| failed(&cause))?;
    let copied = state_dir.map(|from| copy_state(from, draft.path())).transpose();
    let mut files = copied.map_err(|cause| failed(&cause))?.unwrap_or_default();
    if let Some(ledger) = ledger {
        let name = PathBuf::from(ledger.file_name().unwrap_or_default());
        let copied = Ledger::back_up(&ledger.to_string_lossy(), &draft.path().join(&name)).await;
        copied.map_err(|cause| failed(&cause))?;
        files.push(name);
    }
    sync(draft.path())
        .and_then(|()| fs::rename(draft.path(), to))
        .and_then(|()| sync(parent))
        .map_err(|cause| failed(&cause))?;
    draft.disable_cleanup(true);
    Ok(files)
}

/// The clone and the locks are left out, since they are made again.
fn copy_state(from: &Path, to: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = copy_files(from, to, Path::new(""), &["cursor"])?;
    for name in names(&from.join("spool"))? {
        let spool = Path::new("spool").join(name);
        fs::create_dir_all(to.join(&spool))?;
        files.extend(copy_files(from, to, &spool, &["json", "refused"])?);
        sync(&to.join(spool)).and_then(|()| sync(&to.join("spool")))?;
    }
    Ok(files)
}

/// Newest first: a spool is sent oldest first, and an older file without the newer would undo it.
fn copy_files(from: &Path, to: &Path, below: &Path, endings: &[&str]) -> io::Result<Vec<PathBuf>> {
    let mut copied = Vec::new();
    for file in names(&from.join(below))?.iter().rev().map(|name| below.join(name)) {
        if !endings.iter().any(|ending| file.extension() == Some(ending.as_ref())) {
            continue;
        }
        match fs::copy(from.join(&file), to.join(&file)) {
            Ok(_) => sync(&to.join(&file)).map(|()| copied.push(file))?,
            // It has gone into the ledger.
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(naming(&from.join(file), &cause)),
        }
    }
    Ok(copied)
}

/// Sorted. A directory that is yet to be made has none.
fn names(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let listed = directory.read_dir().and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().into())).collect::<io::Result<Vec<_>>>()
    });
    let mut names = match listed {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
        listed => listed.map_err(|cause| naming(directory, &cause))?,
    };
    names.sort();
    Ok(names)
}

fn naming(path: &Path, cause: &io::Error) -> io::Error {
    io::Error::other(format!("cannot copy {}: {cause}", path.display()))
}
