//! The one config file that fairsync owns.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use fairsync_base::whole_file::{Access, Draft};
use fairsync_model::{ClusterKind, Decimal};

use super::config::{lineage, names};
use super::knob::Knob;

const HEADER: &str = "# Written by fairsync, which undoes edits here. Change the policy instead.\n";
const LARGEST: usize = 16 << 20;
/// It adds to the administrator's list.
const LIST: &str = "GROUP_NAMES = $(GROUP_NAMES),";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DropIn {
    /// The spelling of each group that this file lists, by its name in lower case.
    pub groups: BTreeMap<String, String>,
    pub values: BTreeMap<(String, Knob), Decimal>,
    /// It holds something that fairsync would not write, which is left out here.
    pub is_damaged: bool,
}

impl DropIn {
    pub fn parse(text: &str) -> Self {
        let mut file = Self::default();
        for line in text.lines().map(str::trim) {
            let is_comment = line.is_empty() || (line.starts_with('#') && !line.ends_with('\\'));
            file.is_damaged |= !is_comment && file.take(line).is_none();
        }
        file
    }

    fn take(&mut self, line: &str) -> Option<()> {
        if let Some(list) = line.strip_prefix(LIST) {
            for name in names(list) {
                ClusterKind::Htcondor.check_object(name).ok()?;
                self.groups.insert(name.to_lowercase(), name.to_owned());
            }
            return Some(());
        }
        let (name, text) = line.split_once('=')?;
        let (knob, group) = Knob::of_name(name.trim())?;
        let number = knob.read(text.trim()).number()?;
        // 1.0000001 reads as 1, yet kills the negotiator.
        knob.check(&group, number).ok().filter(|()| knob.text(number) == text.trim())?;
        self.values.insert((group, knob), number);
        Some(())
    }

    /// Those with a value, and their parents.
    pub fn needed_groups(&self) -> BTreeSet<String> {
        self.values.keys().flat_map(|(group, _)| lineage(group)).map(str::to_owned).collect()
    }

    pub fn render(&self) -> String {
        let mut text = HEADER.to_owned();
        if !self.groups.is_empty() {
            let groups: Vec<&str> = self.groups.values().map(String::as_str).collect();
            text += &format!("{LIST} {}\n", groups.join(", "));
        }
        for ((group, knob), &number) in &self.values {
            text += &format!("{} = {}\n", knob.name(group), knob.text(number));
        }
        text
    }
}

/// Nothing if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>, String> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(LARGEST as u64 + 1).read_to_end(&mut bytes)) {
        Ok(length) if length > LARGEST => Err(format!(
            "{} is larger than {} MiB; is it the right file?",
            path.display(),
            LARGEST >> 20
        )),
        Ok(_) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(format!("cannot read {}: {cause}", path.display())),
    }
}

/// A file that HTCondor's tools can read, and that its daemons pass over: its name starts with a dot.
pub fn stage(directory: &Path, text: &str) -> Result<Draft, String> {
    Draft::within(directory, Access::Exactly(0o644), text.as_bytes()).map_err(|cause| {
        format!("cannot write in {}: {cause}; let this user write there", directory.display())
    })
}

pub fn stage_beside(path: &Path, text: &str) -> Result<Draft, String> {
    stage(path.parent().unwrap_or(path), text)
}

pub fn install(staged: Draft, path: &Path) -> Result<(), String> {
    staged.replace(path).map_err(|cause| format!("cannot replace {}: {cause}", path.display()))
}

/// Puts back what [`read`] gave.
pub fn restore(path: &Path, text: Option<&str>) -> Result<(), String> {
    match text {
        Some(text) => install(stage_beside(path, text)?, path),
        None => std::fs::remove_file(path)
            .map_err(|cause| format!("cannot remove {}: {cause}", path.display())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &str = "GROUP_NAMES = $(GROUP_NAMES), Atlas, atlas.prod
GROUP_QUOTA_atlas = 15
GROUP_QUOTA_DYNAMIC_atlas.prod = 0.25
GROUP_ACCEPT_SURPLUS_atlas.prod = true
";

    #[test]
    fn a_file_is_written_as_it_was_read() {
        let file = DropIn::parse(&BODY.replace('\n', "\r\n"));
        assert!(!file.is_damaged);
        assert_eq!(file.render(), format!("{HEADER}{BODY}"));
    }

    #[test]
    fn what_fairsync_would_not_write_is_damage_and_is_left_out() {
        for line in [
            "GROUP_QUOTA_atlas = -1",
            "GROUP_QUOTA_atlas = 3000000000",
            "GROUP_QUOTA_DYNAMIC_atlas = 1.0000001",
            "GROUP_ACCEPT_SURPLUS_atlas = maybe",
            "GROUP_QUOTA_my-group = 1",
            "GROUP_NAMES = atlas",
            "START = false",
            "# joins the next line \\",
        ] {
            let file = DropIn::parse(&format!("{BODY}{line}\n"));
            assert!(file.is_damaged, "{line}");
            assert_eq!(file.render(), format!("{HEADER}{BODY}"));
        }
        assert!(
            !DropIn::parse(&BODY.replace("Atlas, ", "")).is_damaged,
            "another file may list it"
        );
    }
}
