//! A rule of one line may cover every group, and gets a copy of each cluster that it names.

use super::Checker;
use super::written::WrittenRule;
use crate::document::{Name, Path, Resource};

/// How many texts there are, and their bytes.
fn size<'a>(texts: impl Iterator<Item = &'a str>) -> (usize, usize) {
    texts.fold((0, 0), |(count, bytes), text| (count + 1, bytes + text.len()))
}

impl Checker<'_> {
    /// Takes from the allowance what the rules will need, before any of them is expanded.
    pub(super) fn afford_rules(&mut self, rules: &[WrittenRule]) -> Option<()> {
        let all = size(self.tree.groups.iter().map(|group| group.path.as_str()));
        let listed = |names: &Vec<Name>| size(names.iter().map(|name| &**name));
        let (mut members, mut values, mut text) = (0, 0, 0);
        let mut known = std::collections::HashMap::new();
        for WrittenRule { common: rule, own, all_targets, .. } in rules {
            let (groups, bytes) = rule.groups.as_ref().map_or(all, listed);
            let copies = own.copies_of_groups();
            members += groups * copies;
            text += bytes * copies;
            for name in own.clusters().into_iter().chain(*all_targets) {
                let (count, bytes) = *known.entry(name).or_insert_with(|| {
                    let (site, cluster) = name.split_once('/').unwrap_or((self.site, name));
                    let source = self.catalog.source(site, cluster).into_iter();
                    size(
                        source.flat_map(|source| source.matcher.literals()).map(|(_, value)| value),
                    )
                });
                (values, text) = (values + count, text + bytes);
            }
        }
        let path = Path::root().at("rules");
        self.document.spend(&path, Resource::Members, members)?;
        self.document.spend(&path, Resource::Values, values)?;
        self.document.spend(&path, Resource::Text, text)
    }
}
