//! Other revisions of a policy directory that lies in a checkout. Nothing is fetched.

use std::path::Path;

use git2::Repository;

use super::tree;
use crate::Loaded;

/// The policy at `directory` as of `reference`. A shallow checkout will do, if it has that commit.
pub fn read_revision(directory: &Path, reference: &str) -> Result<Loaded, String> {
    let shown = directory.display();
    let directory =
        directory.canonicalize().map_err(|cause| format!("cannot read {shown}: {cause}"))?;
    let repository = Repository::discover(&directory)
        .map_err(|error| format!("{shown} is not in a usable git checkout: {}", error.message()))?;
    let top = repository.workdir().and_then(|top| top.canonicalize().ok());
    let within = top
        .and_then(|top| Some(directory.strip_prefix(top).ok()?.to_owned()))
        .ok_or(format!("{shown} is not in a work tree"))?;
    // A pipeline's checkout has no local branches.
    let found = [reference.to_owned(), format!("origin/{reference}")]
        .into_iter()
        .find_map(|name| repository.revparse_single(&name).ok());
    let commit = found.and_then(|object| object.peel_to_commit().ok()).ok_or_else(|| {
        format!("the checkout has no commit `{reference}`; in a shallow one, run `git fetch --depth=1 origin BRANCH` and give --base FETCH_HEAD")
    })?;
    let (folder, only) = if directory.is_file() {
        (within.parent().unwrap_or(&within), within.file_name())
    } else {
        (&*within, None)
    };
    let mut loaded = tree::read(&repository, &commit, &folder.to_string_lossy())
        .map_err(|error| format!("cannot read `{reference}`: {}", error.message()))?;
    let is_wanted = |name: &str| only.is_none_or(|only| only == name);
    loaded.revision.files.retain(|name, _| is_wanted(name));
    loaded.unreadable.retain(|problem| is_wanted(&problem.place.file));
    loaded.refused.take().map_or(Ok(loaded), Err)
}
