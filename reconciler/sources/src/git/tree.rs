//! The policy files of one commit. Nothing is checked out, and no symlink is followed.

use std::path::Path;

use fairsync_model::text::excerpt;
use fairsync_policy::{Diagnostic, Place, is_policy_file};
use fairsync_yaml::{Document, LARGEST_FILE};
use git2::{Commit, ErrorCode, FileMode, ObjectType, Repository};

use crate::Loaded;

pub fn read(
    repository: &Repository,
    commit: &Commit,
    directory: &str,
) -> Result<Loaded, git2::Error> {
    let mut loaded = Loaded::new(commit.id().to_string());
    let text = |bytes: &[u8]| excerpt(&String::from_utf8_lossy(bytes), 200);
    let author = commit.author();
    loaded.revision.author =
        Some(format!("{} <{}>", text(author.name_bytes()), text(author.email_bytes())));
    loaded.revision.subject = commit.summary_bytes().map(text);
    let mut tree = commit.tree()?;
    if !directory.is_empty() {
        tree = match tree.get_path(Path::new(directory)) {
            Ok(entry) if entry.kind() == Some(ObjectType::Tree) => {
                repository.find_tree(entry.id())?
            }
            Ok(_) => {
                loaded.refused = Some(format!(
                    "`{directory}` is not a directory in this commit, and symlinks are not followed"
                ));
                return Ok(loaded);
            }
            // Git drops a directory with its last file. That is an empty policy, and is refused as one.
            Err(error)
                if error.code() == ErrorCode::NotFound
                    && error.class() == git2::ErrorClass::Tree =>
            {
                return Ok(loaded);
            }
            Err(error) => return Err(error),
        };
    }
    for entry in &tree {
        let name = String::from_utf8_lossy(entry.name_bytes());
        if !is_policy_file(&name) {
            continue;
        }
        let outcome = if entry.kind() != Some(ObjectType::Blob)
            || entry.filemode() == i32::from(FileMode::Link)
        {
            let message = "this is not a regular file, and symlinks are not followed";
            loaded.add_unreadable(Diagnostic::error(
                Place::whole(&name),
                message,
                "commit the file itself",
            ))
        } else if repository.odb()?.read_header(entry.id())?.0 > LARGEST_FILE {
            loaded.add_unreadable(Document::too_large(&name))
        } else {
            loaded.add(&name, repository.find_blob(entry.id())?.content())
        };
        if let Err(too_large) = outcome {
            loaded.refused = Some(too_large);
            break;
        }
    }
    Ok(loaded)
}
