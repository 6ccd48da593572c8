//! Writing a file so that a reader, or a crash, finds all of it or none.

use std::fs::{File, Permissions};
use std::io::{Result, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

/// Who may use a file.
#[derive(Clone, Copy)]
pub enum Access {
    Owner,
    /// Those whom the umask lets.
    Usual,
    /// These permission bits, whatever the umask.
    Exactly(u32),
}

/// A file that is on disk, and not yet under its name. If it is dropped, it is removed.
pub struct Draft(NamedTempFile);

impl Draft {
    /// Its name starts with a dot, which makes HTCondor's daemons pass over it.
    pub fn within(directory: &Path, access: Access, bytes: &[u8]) -> Result<Self> {
        let at_first = match access {
            Access::Owner | Access::Exactly(_) => 0o600,
            Access::Usual => 0o666,
        };
        let mut file = tempfile::Builder::new()
            .prefix(".fairsync-")
            .suffix(".tmp")
            .permissions(Permissions::from_mode(at_first))
            .tempfile_in(directory)?;
        file.write_all(bytes)?;
        if let Access::Exactly(mode) = access {
            file.as_file().set_permissions(Permissions::from_mode(mode))?;
        }
        file.as_file().sync_all()?;
        Ok(Self(file))
    }

    pub fn beside(path: &Path, access: Access, bytes: &[u8]) -> Result<Self> {
        Self::within(directory_of(path), access, bytes)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Takes the place of `path`, and returns once that is on disk.
    pub fn replace(self, path: &Path) -> Result<()> {
        self.0.persist(path)?;
        sync(directory_of(path))
    }

    /// Like [`Draft::replace`], but fails if `path` exists.
    pub fn keep_as_new(self, path: &Path) -> Result<()> {
        self.0.persist_noclobber(path)?;
        sync(directory_of(path))
    }
}

/// Replaces a file in one step, and returns once that is on disk.
pub fn write(path: &Path, access: Access, bytes: &[u8]) -> Result<()> {
    Draft::beside(path, access, bytes)?.replace(path)
}

/// Returns once a file's content, or a directory's list of files, is on disk.
pub fn sync(path: &Path) -> Result<()> {
    File::open(path)?.sync_all()
}

fn directory_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_draft_changes_nothing_until_it_is_put_in_place() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a");
        let seen = || {
            let mode = path.metadata().unwrap().permissions().mode() & 0o777;
            let files = directory.path().read_dir().unwrap().count();
            (std::fs::read_to_string(&path).unwrap(), mode, files)
        };
        write(&path, Access::Owner, b"old").unwrap();
        let draft = || Draft::beside(&path, Access::Exactly(0o666), b"new").unwrap();
        drop(draft());
        draft().keep_as_new(&path).unwrap_err();
        assert_eq!(seen(), ("old".to_owned(), 0o600, 1));
        draft().replace(&path).unwrap();
        assert_eq!(seen(), ("new".to_owned(), 0o666, 1));
    }
}
