//! Which group a record belongs to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use fairsync_model::{COLLECTOR_TYPE, GROUP_ID, HTCONDOR, Meta};
use foldhash::fast::RandomState;

use crate::{ConditionIndex, Group, Matcher, Source};

/// Finds a record's group on one cluster without trying every group.
pub struct GroupIndex<'a> {
    groups: &'a [Group],
    matchers: Vec<&'a Matcher>,
    /// The lowest takes a record: the deepest group, and of those the first.
    ranks: Vec<(Reverse<usize>, usize)>,
    /// Each list is in the order of rank.
    by_literal: HashMap<(&'a str, &'a str), Vec<usize>, RandomState>,
    with_patterns: Vec<usize>,
    /// Those of them that have nothing but patterns, by key.
    by_pattern: OnceLock<BTreeMap<&'a str, ConditionIndex<'a, usize>>>,
    /// Each `group_id` that a match names, and its group, by its lower case.
    in_any_case: OnceLock<HashMap<String, Vec<(&'a str, usize)>>>,
    is_htcondor: bool,
}

impl<'a> GroupIndex<'a> {
    pub fn new(groups: &'a [Group], cluster: &str) -> Self {
        let matchers: Vec<_> = groups.iter().map(|group| group.matcher_for(cluster)).collect();
        let rank = |position| (Reverse(Group::ancestors(groups, position).count()), position);
        let ranks: Vec<_> = (0..groups.len()).map(rank).collect();
        let mut in_order = ranks.clone();
        in_order.sort();
        let mut by_literal = HashMap::<_, Vec<_>, _>::with_capacity_and_hasher(
            2 * groups.len(),
            RandomState::default(),
        );
        let (mut with_patterns, in_any_case) = (Vec::new(), OnceLock::new());
        for (_, position) in in_order {
            for (key, value) in matchers[position].literals() {
                by_literal.entry((key, value)).or_default().push(position);
            }
            if matchers[position].has_pattern() {
                with_patterns.push(position);
            }
        }
        let by_pattern = OnceLock::new();
        Self {
            groups,
            matchers,
            ranks,
            by_literal,
            with_patterns,
            by_pattern,
            in_any_case,
            is_htcondor: false,
        }
    }

    /// For the records of one cluster, as its scheduler reads their groups.
    pub fn on(groups: &'a [Group], source: &Source) -> Self {
        Self { is_htcondor: source.is_htcondor, ..Self::new(groups, &source.name) }
    }

    /// The position of the deepest group that matches, and of those the first.
    pub fn find(&self, meta: &Meta) -> Option<usize> {
        let is_collected =
            || meta.get(COLLECTOR_TYPE).is_some_and(|by| by.iter().any(|kind| kind == HTCONDOR));
        let ids = (self.is_htcondor || is_collected()).then(|| meta.get(GROUP_ID)).flatten();
        let Some(ids) = ids.filter(|ids| !ids.is_empty()) else { return self.find_as_spelt(meta) };
        let is_named = |id: &String| self.by_literal.contains_key(&(GROUP_ID, id.as_str()));
        // The negotiator reads a group in any case, and an unknown one as the group above it.
        let mut names: Vec<&str> = ids.iter().filter(|id| !is_named(id)).map(|id| &**id).collect();
        let mut found = self.find_respelt(meta, &names);
        names = ids.iter().map(String::as_str).collect();
        while found.is_none() && !names.is_empty() {
            names = names.iter().filter_map(|name| Some(name.rsplit_once('.')?.0)).collect();
            found = self.find_respelt(meta, &names);
        }
        found
    }

    /// As if the record also had each of `ids`, in the spelling of the policy.
    fn find_respelt(&self, meta: &Meta, ids: &[&str]) -> Option<usize> {
        let mut meta = std::borrow::Cow::Borrowed(meta);
        for (spelling, _) in
            ids.iter().filter_map(|id| self.in_any_case().get(&id.to_lowercase())?.first())
        {
            meta.to_mut().entry(GROUP_ID.to_owned()).or_default().push((*spelling).to_owned());
        }
        self.find_as_spelt(&meta)
    }

    /// Few records are spelt otherwise than their group, so this is made only for the first.
    fn in_any_case(&self) -> &HashMap<String, Vec<(&'a str, usize)>> {
        self.in_any_case.get_or_init(|| {
            let mut in_order = self.ranks.clone();
            in_order.sort();
            let mut all = HashMap::<_, Vec<_>>::new();
            for (_, position) in in_order {
                let matcher: &'a Matcher = self.matchers[position];
                for (_, id) in matcher.literals().filter(|(key, _)| *key == GROUP_ID) {
                    all.entry(id.to_lowercase()).or_default().push((id, position));
                }
            }
            all
        })
    }

    fn find_as_spelt(&self, meta: &Meta) -> Option<usize> {
        let pairs =
            meta.iter().flat_map(|(key, values)| values.iter().map(move |v| (&**key, &**v)));
        let fits = |position: usize| self.matchers[position].matches(meta);
        let by_pattern = pairs
            .clone()
            .filter_map(|(key, value)| Some(self.by_pattern().get(key)?.accepting(value)));
        let found = by_pattern.flatten().filter(|&at| self.matchers[at].0.len() == 1 || fits(at));
        found.chain(self.first(pairs, &[], fits)).min_by_key(|&position| self.ranks[position])
    }

    /// Checking a policy needs none, so this is made for the first record.
    fn by_pattern(&self) -> &BTreeMap<&'a str, ConditionIndex<'a, usize>> {
        self.by_pattern.get_or_init(|| {
            let mut by_key = BTreeMap::<_, Vec<_>>::new();
            for &position in &self.with_patterns {
                let matcher: &'a Matcher = self.matchers[position];
                for (key, condition) in
                    matcher.0.iter().filter(|_| matcher.literals().next().is_none())
                {
                    by_key.entry(key.as_str()).or_default().push((condition, position));
                }
            }
            by_key.into_iter().map(|(key, all)| (key, ConditionIndex::new(all))).collect()
        })
    }

    /// The groups from which HTCondor's reading would let the one at `position` take records: those
    /// that name one of its ids in any case, or else the nearest dotted name above it.
    pub(crate) fn namesakes(&self, position: usize) -> impl Iterator<Item = usize> {
        let others = move |name: &str| {
            let all = self.in_any_case().get(&name.to_lowercase()).into_iter().flatten();
            Some(Vec::from_iter(all.map(|&(_, other)| other).filter(|&other| other != position)))
                .filter(|all| !all.is_empty())
        };
        let ids = self.matchers[position].literals().filter(|&(key, _)| key == GROUP_ID);
        let upwards =
            |id| std::iter::successors(Some(id), |id: &&str| Some(id.rsplit_once('.')?.0));
        ids.filter_map(move |(_, id)| upwards(id).find_map(others)).flatten()
    }

    /// The group that may take records from the one at `position`, and is not below it.
    pub(crate) fn rival(&self, position: usize) -> Option<usize> {
        self.overlapping(position, |other| {
            self.ranks[other] < self.ranks[position]
                && Group::ancestors(self.groups, other).all(|above| above != position)
        })
    }

    /// A group that `counts`, and that a record of the one at `position` may match too.
    pub(crate) fn overlapping(
        &self,
        position: usize,
        counts: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let matcher = self.matchers[position];
        let overlaps = |other| counts(other) && matcher.overlaps(self.matchers[other]);
        if matcher.has_pattern() {
            return (0..self.matchers.len()).find(|&other| overlaps(other));
        }
        self.first(matcher.literals(), &self.with_patterns, overlaps)
    }

    /// Of the groups that name one of `pairs`, and of `others`.
    fn first<'b>(
        &self,
        pairs: impl Iterator<Item = (&'b str, &'b str)>,
        others: &[usize],
        fits: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let by_literal: &HashMap<(&str, &str), _, _> = &self.by_literal;
        let lists =
            pairs.filter_map(|pair| by_literal.get(&pair)).map(Vec::as_slice).chain([others]);
        let found = lists.filter_map(|list| list.iter().copied().find(|&position| fits(position)));
        found.min_by_key(|&position| self.ranks[position])
    }
}
