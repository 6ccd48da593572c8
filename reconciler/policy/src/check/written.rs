//! A rule as it is written, with the keys of its kind.

use std::rc::Rc;

use fairsync_model::ClusterKind;

use super::Checker;
use crate::document::{Name, Path};
use crate::kinds::AnyKeys;
use crate::syntax::{RuleSpec, SiteFile};

/// One for each of a rule's targets.
pub struct WrittenRule<'a> {
    /// Its position in the file.
    pub index: usize,
    pub path: Path,
    pub common: &'a RuleSpec,
    pub own: Rc<AnyKeys>,
    pub target: Option<&'a Name>,
    pub target_path: Path,
    pub all_targets: &'a [Name],
}

impl<'a> WrittenRule<'a> {
    /// The setting that it writes.
    pub fn set(&self, kind: Option<ClusterKind>) -> Option<&'a str> {
        self.common.set.as_deref().or_else(|| self.own.own_setting(kind?).ok())
    }
}

impl Checker<'_> {
    pub(super) fn written_rules<'f>(&mut self, file: &'f SiteFile) -> Vec<WrittenRule<'f>> {
        let mut written = Vec::new();
        for (index, common) in file.rules.iter().enumerate() {
            let path = Path::root().at("rules").at(index);
            let own = Rc::new(AnyKeys::read(common.kind, &common.own, self.document, &path));
            let key = self.spelling(&path, ["target", "obs"]);
            let is_map = !self.document.keys(&path).is_empty();
            if is_map && !self.document.mentions(&path.at(key)) {
                let hint = "add `target`. The cluster on which the rule sets values.";
                self.document.key_error(&path, "`target` is missing", hint);
            }
            if is_map && !own.has_own_setting() && !self.document.mentions(&path.at("set")) {
                let hint =
                    "add `set`. The setting to write, such as partition.priority_job_factor.";
                self.document.key_error(&path, "`set` is missing", hint);
            }
            let all_targets =
                common.target.as_ref().or(common.obs.as_ref()).map_or(&[][..], |all| &all.0);
            for nth in 0..all_targets.len().max(1) {
                let (target, target_path) = (all_targets.get(nth), path.at(key).at(nth));
                let (path, own) = (path.clone(), Rc::clone(&own));
                written.push(WrittenRule {
                    index,
                    path,
                    common,
                    own,
                    target,
                    target_path,
                    all_targets,
                });
            }
        }
        written
    }
}
