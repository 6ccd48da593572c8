//! A rule as it is written, with the keys of its kind.

use super::Checker;
use crate::document::Path;
use crate::kinds::AnyKeys;
use crate::syntax::{RuleSpec, SiteFile};

pub struct WrittenRule<'a> {
    pub path: Path,
    pub common: &'a RuleSpec,
    pub own: AnyKeys,
}

impl Checker<'_> {
    pub(super) fn written_rules<'f>(&mut self, file: &'f SiteFile) -> Vec<WrittenRule<'f>> {
        let read = |(index, common): (usize, &'f RuleSpec)| {
            let path = Path::root().at("rules").at(index);
            let own = AnyKeys::read(common.kind, &common.own, self.document, &path);
            WrittenRule { path, common, own }
        };
        file.rules.iter().enumerate().map(read).collect()
    }
}
