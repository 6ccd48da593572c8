//! A policy in a plain directory.

use std::path::Path;

use fairsync_policy::{Diagnostic, Place, digest, is_policy_file};

use super::Loaded;
use crate::{Error, Result};
use fairsync_base::small_file;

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
        match small_file::read_start(&file) {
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
