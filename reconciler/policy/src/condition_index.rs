//! Which of thousands of conditions accept a value, without trying each.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use aho_corasick::AhoCorasick;
use foldhash::fast::RandomState;
use regex::Regex;
use regex_syntax::hir::literal::{ExtractKind, Extractor};

use crate::Condition;

/// Every cycle asks the same patterns about the same values, so the last lists keep their answers.
static RECENT: Mutex<Vec<Arc<Patterns>>> = Mutex::new(Vec::new());
const MOST_LISTS: usize = 8;
const MOST_ANSWERS: usize = 200_000;

/// Each condition comes with a `T`, which is what is found.
pub struct ConditionIndex<'a, T> {
    listed: HashMap<&'a str, Vec<T>, RandomState>,
    patterns: Arc<Patterns>,
    /// For each pattern.
    found: Vec<T>,
}

struct Patterns {
    all: Vec<Regex>,
    /// Finds texts without which a pattern cannot match. Beside it, the pattern of each.
    clues: Option<(AhoCorasick, Vec<usize>)>,
    /// The patterns that have no such text.
    always_tried: Vec<usize>,
    answers: Mutex<HashMap<String, Vec<usize>, RandomState>>,
}

/// Texts of which every match holds one: its possible starts or ends, whichever tell more.
fn clues(pattern: &Regex) -> Option<Vec<Vec<u8>>> {
    let syntax = regex_syntax::parse(pattern.as_str()).ok()?;
    let sides = [ExtractKind::Suffix, ExtractKind::Prefix];
    let sides = sides.map(|side| Extractor::new().kind(side).extract(&syntax));
    let best = sides.iter().max_by_key(|side| side.min_literal_len())?;
    let texts = best.literals().filter(|_| best.min_literal_len() > Some(0))?;
    Some(texts.iter().map(|text| text.as_bytes().to_vec()).collect())
}

impl Patterns {
    fn shared(all: &[&Regex]) -> Arc<Self> {
        let is_same = |known: &Arc<Self>| {
            known.all.iter().map(Regex::as_str).eq(all.iter().map(|one| one.as_str()))
        };
        let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
        let known = recent.iter().position(is_same).map(|index| recent.remove(index));
        let patterns = known.unwrap_or_else(|| Arc::new(Self::new(all)));
        recent.insert(0, patterns.clone());
        recent.truncate(MOST_LISTS);
        patterns
    }

    fn new(all: &[&Regex]) -> Self {
        let (mut texts, mut owners, mut always_tried) = (Vec::new(), Vec::new(), Vec::new());
        for (index, pattern) in all.iter().enumerate() {
            match clues(pattern) {
                Some(own) => texts.extend(own),
                None => always_tried.push(index),
            }
            owners.resize(texts.len(), index);
        }
        let clues = AhoCorasick::new(texts).ok().map(|finder| (finder, owners));
        if clues.is_none() {
            always_tried = Vec::from_iter(0..all.len());
        }
        Self {
            all: all.iter().copied().cloned().collect(),
            clues,
            always_tried,
            answers: Mutex::default(),
        }
    }

    fn matching(&self, value: &str) -> Vec<usize> {
        let mut answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = answers.get(value) {
            return known.clone();
        }
        let mut likely = self.always_tried.clone();
        if let Some((finder, owners)) = &self.clues {
            likely.extend(finder.find_overlapping_iter(value).map(|clue| owners[clue.pattern()]));
        }
        likely.sort_unstable();
        likely.dedup();
        likely.retain(|&index| self.all[index].is_match(value));
        if !self.all.is_empty() && answers.len() < MOST_ANSWERS {
            answers.insert(value.to_owned(), likely.clone());
        }
        likely
    }
}

impl<'a, T: Copy> ConditionIndex<'a, T> {
    pub fn new(conditions: impl IntoIterator<Item = (&'a Condition, T)>) -> Self {
        let (mut listed, mut patterns, mut found) =
            (HashMap::<_, Vec<_>, _>::default(), Vec::new(), Vec::new());
        for (condition, own) in conditions {
            match condition {
                Condition::AnyOf(values) => {
                    values.iter().for_each(|value| listed.entry(&**value).or_default().push(own))
                }
                Condition::Pattern(pattern) => {
                    patterns.push(pattern);
                    found.push(own);
                }
            }
        }
        Self { listed, patterns: Patterns::shared(&patterns), found }
    }

    /// In no order.
    pub fn accepting(&self, value: &str) -> impl Iterator<Item = T> {
        let listed = self.listed.get(value).into_iter().flatten().copied();
        listed.chain(self.patterns.matching(value).into_iter().map(|index| self.found[index]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_trying_each_would() {
        let patterns = [
            "^(u1|u12)$",
            "u1",
            "(?i)^ATL",
            "prod$",
            "^/DC=ch/.*CN=ann$",
            "",
            "^$",
            "x?",
            "[a-z]+[0-9]",
            "a|",
            "é",
            r"\bann\b",
            "[^\\s\\S]",
            "^u[0-9]{2}",
        ];
        let patterns = patterns.map(|text| Condition::Pattern(Regex::new(text).unwrap()));
        let all = [&patterns[..], &[Condition::AnyOf(["u1".into(), "É".into()].into())]].concat();
        let index = ConditionIndex::new(all.iter().zip(0..));
        for value in
            ["u1", "u12", "xu13", "atlas.prod", "Atl", "/DC=ch/O=x/CN=ann", "", "É", "café"]
        {
            let mut found = Vec::from_iter(index.accepting(value));
            found.sort();
            let tried = Vec::from_iter((0..all.len()).filter(|&at| all[at].accepts(value)));
            assert_eq!(found, tried, "{value}");
            // Once more, from what is remembered.
            assert_eq!(
                ConditionIndex::new(all.iter().zip(0..)).accepting(value).count(),
                tried.len()
            );
        }
    }
}
