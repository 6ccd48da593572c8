//! What is taken out for a reader who may see only some groups.

use std::collections::{BTreeSet, HashSet};

use fairsync_engine::Policy;
use fairsync_model::JournalEntry;
use fairsync_reports::site::{Moment, impersonal};

/// In place of an error, which may quote anything that a scheduler said.
const FAILED: &str = "it could not be written; the site's administrators can see why";

/// These groups, and all below them.
pub fn branches(
    policy: Option<&Policy>,
    tops: impl IntoIterator<Item = String>,
) -> HashSet<String> {
    let mut all = HashSet::from_iter(tops);
    let groups = policy.map_or(&[][..], |policy| &policy.groups);
    // Each group comes before its subgroups.
    for group in groups {
        if group.parent.is_some_and(|parent| all.contains(&groups[parent].name)) {
            all.insert(group.name.clone());
        }
    }
    all
}

/// The names of the groups that a reader may not see. A sentence about one of their own may speak
/// of such a group, as of a parent whose grants are spent.
pub struct Strangers {
    words: HashSet<String>,
    /// Those that are more than a word.
    phrases: BTreeSet<String>,
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || "_-.".contains(character)
}

/// Puts dots in place of some numbers, and gives those.
fn blank(sentence: &mut String, is_hidden: impl Fn(&str) -> bool) -> Vec<String> {
    let mut lost = Vec::new();
    let hide = |word: &str| {
        let number = word.trim_matches(|c: char| !c.is_alphanumeric());
        if !number.starts_with(|c: char| c.is_ascii_digit()) || !is_hidden(number) {
            return word.to_owned();
        }
        lost.push(number.to_owned());
        word.replacen(number, "…", 1)
    };
    *sentence = sentence.split_inclusive(' ').map(hide).collect();
    lost
}

impl Strangers {
    pub fn new<'a>(names: impl Iterator<Item = &'a str>, visible: &HashSet<String>) -> Self {
        let hidden = names.filter(|name| !visible.contains(*name)).map(str::to_owned);
        let (words, phrases): (Vec<_>, Vec<_>) =
            hidden.partition(|name| name.chars().all(is_in_word) && !name.ends_with('.'));
        Self { words: HashSet::from_iter(words), phrases: BTreeSet::from_iter(phrases) }
    }

    /// A sentence that names one loses that name, and all its numbers. Gives those that may be
    /// another group's figures.
    fn conceal(&self, sentence: &mut String) -> Vec<String> {
        const NAME: &str = "another group";
        // A group's own share gives away what it and its siblings have together.
        let mut text = impersonal(sentence);
        if let Some((start, rest)) = text.split_once("the subgroups of ") {
            let (parent, end) = rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()));
            if self.words.contains(parent) {
                text = format!("{start}it and its siblings{end}");
            }
        }
        let rename = |piece: &str| {
            let word = piece.trim_end_matches(|c| c == '.' || !is_in_word(c));
            let end = &piece[word.len()..];
            format!("{}{end}", if self.words.contains(word) { NAME } else { word })
        };
        let named = self.phrases.iter().fold(text.clone(), |text, name| text.replace(name, NAME));
        *sentence = named.split_inclusive(|c| !is_in_word(c)).map(rename).collect();
        if *sentence == text { Vec::new() } else { blank(sentence, |_| true) }
    }

    /// A later step may go on with a number that an earlier one has lost.
    fn conceal_steps(&self, steps: &mut [String]) {
        let mut lost = Vec::<String>::new();
        for step in steps {
            let own = self.conceal(step);
            blank(step, |number| lost.iter().any(|lost| lost == number));
            lost.extend(own);
        }
    }

    /// The moment holds only the reader's groups.
    pub fn leave_moment(&self, moment: &mut Moment) {
        for setting in &mut moment.plan.settings {
            let error = setting.error.take();
            for sentence in setting.explanation.iter_mut().chain([&mut setting.reason]) {
                if let Some(error) = error.as_ref().filter(|error| !error.is_empty()) {
                    *sentence = sentence.replace(error, FAILED);
                }
            }
            self.conceal_steps(&mut setting.explanation);
            self.conceal(&mut setting.reason);
            setting.error = error.map(|_| FAILED.to_owned());
        }
        for doubt in moment.plan.balances.iter_mut().filter_map(|one| one.doubt.as_mut()) {
            *doubt = "some usage could not be read".to_owned();
        }
    }

    pub fn leave_entry(&self, entry: &mut JournalEntry) {
        self.conceal(&mut entry.reason);
        entry.error = entry.error.take().map(|_| FAILED.to_owned());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_about_a_stranger_loses_its_name_and_its_numbers() {
        let names = ["sci", "hep", "a.b", "two words"];
        let strangers = Strangers::new(names.into_iter(), &["hep".to_owned()].into());
        for (sentence, shown) in [
            ("hep has 1,200.5 of science", "hep has 1,200.5 of science"),
            (
                "grants of sci are spent: 1,200.5 of 9 used",
                "grants of another group are spent: … of … used",
            ),
            ("5 for a.b.", "… for another group."),
            ("two words has 7", "another group has …"),
            ("the 9 that the subgroups of sci used", "the 9 that it and its siblings used"),
            ("suspended by ann: why", "suspended by an operator"),
        ] {
            let mut sentence = sentence.to_owned();
            strangers.conceal(&mut sentence);
            assert_eq!(sentence, shown);
        }
        let mut steps = ["lowest (712, of sci)", "(900 − 712) / 5"].map(str::to_owned);
        strangers.conceal_steps(&mut steps);
        assert_eq!(steps, ["lowest (…, of another group)", "(900 − …) / 5"]);
    }
}
