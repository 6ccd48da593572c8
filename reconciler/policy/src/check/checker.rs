//! What the checks of one site share, and the small ones that many of them need.

use std::collections::BTreeSet;

use fairsync_model::{ClusterKind, Decimal, MILLION, SettingSpec};

use super::{Catalog, Tree};
use crate::document::{Document, Path};
use crate::{Diagnostic, did_you_mean};

pub const NO_SLASH: &str = "remove it: `site/cluster` names another site's cluster";

/// What the checks of one site share.
pub struct Checker<'a> {
    pub document: &'a mut Document,
    pub site: &'a str,
    pub catalog: &'a Catalog,
    pub tree: &'a Tree,
    /// What the currency is called.
    pub unit: Option<&'a str>,
    /// Other sites whose clusters are read.
    pub needs: BTreeSet<String>,
}

impl Checker<'_> {
    /// Elsewhere a value that is too large is clamped. HTCondor's daemons would die of it.
    pub fn check_accepted(
        &mut self,
        path: &Path,
        value: Decimal,
        kind: ClusterKind,
        spec: SettingSpec,
    ) {
        if kind == ClusterKind::Htcondor && value > spec.max {
            let message = format!("this setting takes at most {}, not {value}", spec.max);
            self.document.error(path, message, "lower it");
        }
    }

    /// Reports `name` unless it is one of the site's groups, or may be in a file that cannot be read.
    pub fn known_group(&mut self, place: crate::Place, name: &str) -> bool {
        let known = self.tree.position(name).is_some();
        if !known && !self.tree.incomplete && !self.document.is_full() {
            let groups = &self.tree.groups;
            let hint = match groups.iter().find(|group| group.path == name) {
                Some(group) => format!("write its name, `{}`", group.name),
                None => did_you_mean(name, groups.iter().map(|group| group.name.as_str())),
            };
            self.document.report(Diagnostic::error(place, format!("unknown group `{name}`"), hint));
        }
        known
    }

    /// Reports a value that is finer than the setting's step.
    pub fn check_step(&mut self, path: &Path, value: Decimal, spec: Option<SettingSpec>) {
        if let Some(step) = spec.map(|spec| spec.step).filter(|step| value.millionths() % step != 0)
        {
            let message = match step {
                MILLION => format!("this setting takes whole numbers, not {value}"),
                _ => format!(
                    "this setting takes multiples of {}, not {value}",
                    Decimal::from_millionths(step)
                ),
            };
            self.document.error(path, message, "round it");
        }
    }

    /// Reports a `min` above its `max`, both under `path`.
    pub fn check_order(&mut self, path: &Path, min: Decimal, max: Decimal) {
        if min > max {
            let message = format!("`min` ({min}) is above `max` ({max})");
            self.document.error(&path.at("min"), message, "swap them, or lower `min`");
        }
    }

    /// Which of a key's spellings the rule has; the first if it has none. Reports having two.
    pub fn spelling<'k>(&mut self, rule: &Path, spellings: [&'k str; 2]) -> &'k str {
        let [plain, short] = spellings;
        if !self.document.mentions(&rule.at(plain)) {
            return if self.document.mentions(&rule.at(short)) { short } else { plain };
        }
        self.document.forbid(rule, &[short], &format!("beside `{plain}`, which says the same"));
        plain
    }

    /// Reports a key that the rule needs, unless it is there and was reported as faulty.
    pub fn require(&mut self, rule: &Path, key: &str, example: &str) {
        if !self.document.mentions(&rule.at(key)) {
            self.document.error(rule, format!("the rule needs `{key}`"), format!("add {example}"));
        }
    }
}
