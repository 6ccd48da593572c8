//! Rules that are sound alone, and not together.

use std::collections::HashMap;

use fairsync_model::{ACCEPT_SURPLUS, SettingKey};

use super::Checker;
use super::written::WrittenRule;
use crate::document::Path;
use crate::syntax::SiteFile;

impl Checker<'_> {
    pub(super) fn report_repeated_rules(&mut self, file: &SiteFile) {
        let path = |index: usize| Path::root().at("rules").at(index).at("name");
        let mut seen = HashMap::new();
        for (index, rule) in file.rules.iter().enumerate() {
            let Some(name) = &rule.name else { continue };
            if let Some(first) = seen.insert(name, index) {
                let message = format!("two rules are named `{}`", name.0);
                self.document.clash(&path(index), &path(first), message, "rename one");
            }
        }
    }

    /// Reports a second rule of a kind of which a cluster can have only one.
    pub(super) fn report_rival_rules(&mut self, rules: &[WrittenRule]) {
        let mut seen = HashMap::new();
        for WrittenRule { common, own, target, target_path, .. } in rules {
            let Some(cluster) = target.map(|obs| self.local_name(obs)) else {
                continue;
            };
            if let Some((message, hint)) = own.rivalry(cluster)
                && let Some(first) = seen.insert((common.kind, cluster), target_path)
            {
                self.document.clash(target_path, first, message, hint);
            }
        }
    }

    /// Works on the rules as written, so that a rule with another mistake is still compared.
    pub(super) fn report_shared_settings(&mut self, file: &SiteFile, rules: &[WrittenRule]) {
        let path = |index: usize| Path::root().at("rules").at(index);
        let mut writers = HashMap::<SettingKey, (usize, String)>::new();
        let writes =
            rules.iter().filter(|written| !written.own.has_own_setting()).flat_map(|written| {
                let rule = written.common;
                let settings = [rule.set.as_deref(), rule.accept_surplus.map(|_| ACCEPT_SURPLUS)];
                settings.into_iter().flatten().map(move |setting| (written, setting))
            });
        for (written, setting) in writes {
            let Some(cluster) = written.target else { continue };
            let (index, cluster) = (written.index, self.local_name(cluster));
            let kind = file.clusters.get(cluster).and_then(|cluster| cluster.kind);
            let (typed, covered) =
                (kind.and_then(|kind| kind.setting(setting)), self.covered(written));
            for (slot, &position) in covered.iter().enumerate() {
                let (object, false) = self.object_of(written.common, (&covered, slot), kind, typed)
                else {
                    continue;
                };
                let group = self.tree.groups[position].name.clone();
                let key = SettingKey { cluster: cluster.into(), setting: setting.into(), object };
                let Some((first, other)) = writers.insert(key.clone(), (index, group.clone()))
                else {
                    continue;
                };
                if first != index && written.own.rivalry(cluster).is_some() {
                    // That has a message of its own.
                    break;
                } else if first == index {
                    let message = format!("the groups `{other}` and `{group}` both get {key}");
                    let hint = "give each group an object of its own under `objects`";
                    self.document.key_error(&path(index).at("objects").at(&group), message, hint);
                } else {
                    let hint = "a setting has one rule: remove one, or give each its own `groups`";
                    let [here, there] = [index, first].map(|index| path(index).at("set"));
                    self.document.clash(&here, &there, format!("two rules write {key}"), hint);
                    break;
                }
            }
        }
    }
}
