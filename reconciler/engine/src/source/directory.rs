//! A policy in a plain directory.

use std::io::Read;
use std::path::Path;

use fairsync_policy::document::LARGEST_FILE;
use fairsync_policy::{Diagnostic, Place, digest, is_policy_file};

use super::Loaded;
use crate::{Error, Result};

/// Reads the policy files of a directory, or one file alone.
pub fn read(path: &Path) -> Result<Loaded> {
    // Resolved once, so that a symlink swapped meanwhile cannot mix two versions.
    let resolved = path.canonicalize().map_err(Error::reading(path))?;
    let mut files = Vec::new();
    if resolved.is_dir() {
        for entry in resolved.read_dir().map_err(Error::reading(path))? {
            let entry = entry.map_err(Error::reading(path))?;
            let name = entry.file_name().to_string_lossy().into_owned();
            files.extend(is_policy_file(&name).then(|| (name, entry.path())));
        }
    } else {
        files.push((path.file_name().unwrap_or_default().to_string_lossy().into_owned(), resolved));
    }
    files.sort();
    let mut loaded = Loaded::new(String::new());
    for (name, file) in files {
        match read_bounded(&file) {
            Ok(bytes) => loaded.add(&name, &bytes).map_err(Error::Other)?,
            Err(cause) => loaded.unreadable.push(Diagnostic::error(
                Place::whole(&name),
                format!("cannot read the file: {cause}"),
                "check its permissions, or remove it",
            )),
        }
    }
    let texts = loaded.revision.files.iter().flat_map(|(name, text)| [name, text]);
    loaded.revision.id =
        digest(texts.chain(loaded.unreadable.iter().map(|problem| &problem.place.file)));
    Ok(loaded)
}

/// Reads one byte past the limit at most, which is enough to refuse the file.
pub(crate) fn read_bounded(path: &Path) -> std::io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(std::io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
