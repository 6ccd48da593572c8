//! Telling a slip in a name or a host config from a cluster or a group that has simply run nothing.

use std::collections::BTreeSet;

use fairsync_model::text::{printable, some_of};
use fairsync_model::{Meta, SITE_ID, Usage, UsageTable};
use fairsync_policy::{Condition, GroupIndex, Matcher, Source};

use super::reading::Meter;

impl Meter<'_> {
    /// For a cluster that its ledger has never seen: why it cannot just be new, if it cannot.
    pub(super) fn slip(
        &self,
        source: &Source,
        table: &UsageTable,
        usage: &Usage,
    ) -> Option<String> {
        self.misspelt(source, table).or_else(|| self.unconnected(source, table, usage))
    }

    /// Records that no cluster takes come in under a name that is nearly this one's.
    fn misspelt(&self, source: &Source, table: &UsageTable) -> Option<String> {
        let own_name = source.name.rsplit('/').next().unwrap_or_default();
        let is_near = |key: &str, wanted: &str, found: &str| {
            resembles(wanted, found) || (key == SITE_ID && found.eq_ignore_ascii_case(own_name))
        };
        let is_stray = |meta: &&Meta| !self.known_sources().any(|known| self.may_take(known, meta));
        let found = self.active(table).filter(is_stray);
        let found =
            BTreeSet::from_iter(found.filter_map(|meta| near(&source.matcher, meta, is_near)));
        (!found.is_empty()).then(|| {
            format!(
                "no record has ever matched {} ({}), but records of no cluster have {}; mend its `match` or the collector's `site_id`, or list those as a cluster of their own",
                source.name,
                source.matcher,
                some_of(&Vec::from_iter(found))
            )
        })
    }

    /// Another site's cluster is looked for in this host's own ledger, which knows nothing of that site.
    fn unconnected(&self, source: &Source, table: &UsageTable, usage: &Usage) -> Option<String> {
        let site = site_of(&source.name)?;
        let own = usage.tables.iter().filter(|((cluster, _), _)| site_of(cluster).is_none());
        let own = Vec::from_iter(own.filter_map(|(_, table)| Some(&table.as_ref().ok()?.origin)));
        let is_a_peer =
            table.origin.starts_with("http") || !(own.is_empty() || own.contains(&&table.origin));
        let open = table.open.iter().map(|open| &open.class);
        let classes = table.closed.iter().map(|row| &row.class).chain(open);
        let mut siblings = self.known_sources().filter(|known| site_of(&known.name) == Some(site));
        let is_shared = siblings.any(|one| classes.clone().any(|c| one.matcher.matches(&c.meta)));
        (!is_a_peer && !is_shared).then(|| {
            format!(
                "this host's ledger has never seen {0}, nor any cluster of {site}; if its records are elsewhere, add `{0}: {{ledger: URL}}` to `clusters` in the host config",
                source.name
            )
        })
    }

    /// A hint at the records of no group that would have one, but for the case of a value.
    pub(super) fn case_hint(&self, source: &Source, table: &UsageTable) -> String {
        let index = GroupIndex::on(&self.policy.groups, source);
        let is_lost = |meta: &&Meta| source.matcher.matches(meta) && index.find(meta).is_none();
        let hint = |meta| {
            self.policy.groups.iter().find_map(|group| {
                let same = |_: &str, wanted: &str, found: &str| wanted.eq_ignore_ascii_case(found);
                let found = near(group.matcher_for(&source.name), meta, same)?;
                Some(format!("; {found} differs only in case from what {} matches", group.name))
            })
        };
        // Each try goes through all groups.
        let lost = self.active(table).filter(is_lost).take(1_000);
        BTreeSet::from_iter(lost.filter_map(hint)).into_iter().take(3).collect()
    }

    /// The classes that show life in the window.
    fn active<'t>(&self, table: &'t UsageTable) -> impl Iterator<Item = &'t Meta> {
        let closed = table.closed.iter().filter(|row| row.last_seen > self.query.from);
        closed.map(|row| &row.class.meta).chain(table.open.iter().map(|open| &open.class.meta))
    }

    fn known_sources(&self) -> impl Iterator<Item = &Source> {
        let meterings = self.policy.rules.iter().flat_map(|rule| rule.kind.meterings());
        let own = self.policy.clusters.iter().map(|cluster| &cluster.source);
        own.chain(meterings.flat_map(|metering| &metering.sources))
    }

    /// A class shows only the keys that were asked for.
    fn may_take(&self, source: &Source, meta: &Meta) -> bool {
        let mut asked = source.matcher.0.iter().filter(|(key, _)| self.query.keys.contains(*key));
        asked.all(|(key, condition)| values(meta, key).any(|value| condition.accepts(value)))
    }
}

fn site_of(cluster: &str) -> Option<&str> {
    cluster.split_once('/').map(|(site, _)| site)
}

fn values<'m>(meta: &'m Meta, key: &str) -> impl Iterator<Item = &'m String> + use<'m> {
    meta.get(key).into_iter().flatten()
}

/// The values by which `meta` misses `matcher`, if each of them is near one that it names.
fn near(
    matcher: &Matcher,
    meta: &Meta,
    is_near: impl Fn(&str, &str, &str) -> bool,
) -> Option<String> {
    let mut misses = Vec::new();
    for (key, condition) in &matcher.0 {
        if values(meta, key).any(|value| condition.accepts(value)) {
            continue;
        }
        let Condition::AnyOf(wanted) = condition else { return None };
        let found =
            values(meta, key).find(|found| wanted.iter().any(|w| is_near(key, w, found)))?;
        misses.push(format!("{key} `{}`", printable(found)));
    }
    (!misses.is_empty()).then(|| misses.join(" and "))
}

/// Whether two names differ only in case, in punctuation, in further words or by one slip of a finger.
/// Numbered or lettered names, as `hpc2` beside `hpc1` or `site-b` beside `site-a`, are meant to differ.
fn resembles(one: &str, other: &str) -> bool {
    let words = |name: &str| {
        let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        Vec::from_iter(words.map(str::to_lowercase))
    };
    let digits = |name: &str| String::from_iter(name.chars().filter(char::is_ascii_digit));
    let (ours, theirs) = (words(one), words(other));
    let within =
        |few: &[String], all: &[String]| !few.is_empty() && few.iter().all(|w| all.contains(w));
    let is_typo = |(a, b): (&String, &String)| {
        let is_swap = a.len() == b.len() && a.chars().all(|c| b.contains(c));
        a == b || (strsim::osa_distance(a, b) == 1 && (is_swap || a.len().max(b.len()) > 3))
    };
    digits(one) == digits(other)
        && (ours.concat() == theirs.concat()
            || within(&ours, &theirs)
            || within(&theirs, &ours)
            || (ours.len() == theirs.len() && ours.iter().zip(&theirs).all(is_typo)))
}

#[cfg(test)]
mod tests {
    use super::resembles;

    #[test]
    fn a_slip_resembles_its_name_and_a_sibling_does_not() {
        for (one, other) in [
            ("bfg", "BFG"),
            ("bfg", "bgf"),
            ("nemo", "nemmo"),
            ("north-batch", "north_batch"),
            ("northbatch", "north-batch"),
            ("bfg", "bfg.uni-freiburg.de"),
        ] {
            assert!(resembles(one, other) && resembles(other, one), "{one} {other}");
        }
        for (one, other) in [
            ("hpc1", "hpc2"),
            ("nemo", "nemo2"),
            ("nemo", "nemo-2"),
            ("site-a", "site-b"),
            ("cpu", "gpu"),
            ("north-batch", "south-batch"),
            ("bfg", "-"),
        ] {
            assert!(!resembles(one, other) && !resembles(other, one), "{one} {other}");
        }
    }
}
