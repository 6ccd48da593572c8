//! The one file of HTCondor's config that the agent owns.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::PathBuf;

use fairsync_base::whole_file::{Access, Draft};
use fairsync_model::Assignment;

use super::startd::Startd;

const HEADER: &str = "# Written by fairsync agent, which undoes any edit.\n";
/// More than the agent ever writes.
const MOST_READ: u64 = 1 << 20;

/// What the startd's two attributes are called.
pub struct Attributes {
    pub owning: String,
    pub shared: String,
}

/// Accepts what is a name both in HTCondor's config and in a ClassAd.
pub fn attribute_name(name: &str) -> Result<String, String> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_plain.then(|| name.to_owned()).ok_or_else(|| {
        "an attribute's name is a letter, then letters, digits and underscores".to_owned()
    })
}

/// The owners and the guests, each joined by commas.
pub fn lists(groups: &Assignment) -> [String; 2] {
    [&groups.owning_groups, &groups.shared_groups]
        .map(|names| names.iter().map(String::as_str).collect::<Vec<_>>().join(","))
}

impl Attributes {
    /// Each name with its value. Without the quotes the attribute would be silently undefined.
    pub(super) fn values(&self, groups: &Assignment) -> [(&str, String); 2] {
        let [owners, guests] = lists(groups).map(|list| format!("\"{list}\""));
        [(&self.owning, owners), (&self.shared, guests)]
    }

    pub(super) fn config(&self, groups: &Assignment) -> String {
        let [(owning, owners), (shared, guests)] = self.values(groups);
        format!(
            "{HEADER}{owning} = {owners}\n{shared} = {guests}\n\
             STARTD_ATTRS = $(STARTD_ATTRS) {owning} {shared}\n\
             FAIRSYNC_OWNING_ATTRIBUTE = {owning}\nFAIRSYNC_SHARED_ATTRIBUTE = {shared}\n"
        )
    }
}

pub struct DropIn {
    path: PathBuf,
}

impl std::fmt::Display for DropIn {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.display().fmt(f)
    }
}

impl DropIn {
    pub fn at(path: PathBuf) -> Result<Self, String> {
        match (path.parent(), path.file_name()) {
            (Some(directory), Some(_)) if directory.is_dir() && !path.is_dir() => Ok(Self { path }),
            _ => Err(format!(
                "{} cannot be the drop-in; give --drop-in a file in HTCondor's LOCAL_CONFIG_DIR",
                path.display()
            )),
        }
    }

    pub fn refuse_foreign(&self) -> Result<(), String> {
        match self.read()? {
            Some(text) if !text.starts_with(HEADER) && !text.trim().is_empty() => Err(format!(
                "{self} was not written by the agent; remove it, or give another --drop-in"
            )),
            _ => Ok(()),
        }
    }

    pub fn read(&self) -> Result<Option<String>, String> {
        let mut bytes = Vec::new();
        match File::open(&self.path).and_then(|file| file.take(MOST_READ).read_to_end(&mut bytes)) {
            Ok(_) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(format!("cannot read {self}: {cause}")),
        }
    }

    /// Replaces the file in one step, once HTCondor's parser has accepted the text.
    pub async fn install(&self, text: &str, startd: &Startd) -> Result<(), String> {
        let unwritable = |cause| format!("cannot write {self}: {cause}");
        // Whatever the umask: HTCondor's tools stop at a file that they cannot read.
        let draft = Draft::beside(&self.path, Access::Exactly(0o644), text.as_bytes());
        let draft = draft.map_err(unwritable)?;
        startd.parse(draft.path()).await?;
        draft.replace(&self.path).map_err(unwritable)
    }

    pub fn remove(&self) -> Result<(), String> {
        std::fs::remove_file(&self.path).map_err(|cause| format!("cannot remove {self}: {cause}"))
    }
}
