//! Sets of node names, written as in Slurm and pdsh: `bws[001-120,130].example.org,login1`.

use std::collections::{BTreeMap, BTreeSet};

use crate::text::excerpt;

/// The most names that one list may stand for.
pub const MOST_NODES: usize = 100_000;
const LONGEST_NAME: usize = 253;

/// Refuses what is not a host name in lower case.
pub fn check_name(name: &str) -> Result<(), String> {
    let plain = name.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'_'));
    if plain && name.len() <= LONGEST_NAME && name.starts_with(|c: char| c.is_ascii_alphanumeric())
    {
        return Ok(());
    }
    Err(format!("`{}` is not a host name", excerpt(name, 60)))
}

/// A name without its domain.
pub fn short_name(name: &str) -> &str {
    name.split_once('.').map_or(name, |(short, _)| short)
}

/// Every name of a list, in lower case.
pub fn expand(list: &str) -> Result<BTreeSet<String>, String> {
    Ok(expand_as_written(&list.to_ascii_lowercase())?.into_iter().collect())
}

/// Every name of a list, in its order and case.
pub fn expand_as_written(list: &str) -> Result<Vec<String>, String> {
    expand_up_to(list, MOST_NODES)
}

/// The same for a list that may stand for `most` names.
pub fn expand_up_to(list: &str, most: usize) -> Result<Vec<String>, String> {
    count_up_to(list, most)?;
    let mut names = Vec::new();
    for item in items(list) {
        names.extend(Item::parse(item)?.names());
    }
    Ok(names)
}

/// How many names a list stands for, with repeats. It checks the list, and expands nothing.
pub fn count(list: &str) -> Result<usize, String> {
    count_up_to(list, MOST_NODES)
}

fn count_up_to(list: &str, most: usize) -> Result<usize, String> {
    items(list).try_fold(0_usize, |sum, item| {
        Some(sum.saturating_add(Item::parse(item)?.count()))
            .filter(|&sum| sum <= most)
            .ok_or_else(|| format!("it names more than {most} nodes"))
    })
}

/// The parts between the commas and spaces that stand outside brackets.
pub fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    let separates = move |c: char| {
        inside = c == '[' || (inside && c != ']');
        !inside && (c == ',' || c.is_whitespace())
    };
    list.split(separates).filter(|item| !item.is_empty())
}

/// Such as `r[1-2]n[01-04,7].example.org`.
struct Item<'a> {
    /// Each bracket's ranges, with the text before it.
    brackets: Vec<(&'a str, Vec<Range>)>,
    ending: &'a str,
}

/// The first number, the last, and their least width.
type Range = (u64, u64, usize);

impl<'a> Item<'a> {
    fn parse(mut text: &'a str) -> Result<Self, String> {
        // If the longest of its names is a host name, all are.
        let (mut brackets, mut longest) = (Vec::new(), String::new());
        while let Some((head, tail)) =
            text.split_once('[').filter(|_| longest.len() <= LONGEST_NAME)
        {
            let (ranges, tail) = tail.split_once(']').ok_or("a `[` is not closed")?;
            let ranges = ranges.split(',').map(|range| parse_range(range.trim()));
            let ranges = ranges.collect::<Result<Vec<_>, _>>()?;
            let lasts = ranges.iter().map(|&(_, last, width)| format!("{last:0width$}"));
            longest = longest + head + &lasts.max_by_key(String::len).unwrap_or_default();
            brackets.push((head, ranges));
            text = tail;
        }
        check_name(&(longest + text).to_ascii_lowercase())?;
        Ok(Self { brackets, ending: text })
    }

    fn count(&self) -> usize {
        let size =
            |(first, last, _): &Range| usize::try_from(last - first + 1).unwrap_or(usize::MAX);
        let sizes = self
            .brackets
            .iter()
            .map(|(_, ranges)| ranges.iter().map(size).fold(0, usize::saturating_add));
        sizes.fold(1, usize::saturating_mul)
    }

    fn names(&self) -> impl Iterator<Item = String> {
        let mut names = vec![String::new()];
        for (head, ranges) in &self.brackets {
            let mut longer = Vec::new();
            for name in &names {
                for &(first, last, width) in ranges {
                    longer.extend(
                        (first..=last).map(|number| format!("{name}{head}{number:0width$}")),
                    );
                }
            }
            names = longer;
        }
        names.into_iter().map(|name| name + self.ending)
    }
}

fn parse_range(range: &str) -> Result<Range, String> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let number = |text: &str| {
        text.parse::<u64>().ok().filter(|_| text.len() <= 18 && !text.starts_with('+'))
    };
    match (number(first), number(last)) {
        (Some(low), Some(high)) if low <= high => Ok((low, high, first.len())),
        _ => Err(format!("`{}` is not a rising range such as 001-120", excerpt(range, 40))),
    }
}

/// The same text for the same names, which [`expand`] reads back.
pub fn compress<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let mut families = BTreeMap::<(&str, &str), BTreeSet<(usize, u64)>>::new();
    let mut plain = BTreeSet::new();
    for name in names {
        match split_at_number(name) {
            Some((head, width, number, tail)) => {
                families.entry((head, tail)).or_default().insert((width, number))
            }
            None => plain.insert(name.clone()),
        };
    }
    let family = |((head, tail), numbers): (_, BTreeSet<(usize, u64)>)| {
        let numbers: Vec<_> = numbers.into_iter().collect();
        let follows = |&(width, a): &(usize, u64), &(next_width, b): &(usize, u64)| {
            b == a + 1 && format!("{b:0width$}").len() == next_width
        };
        let shown = |&(width, number): &(usize, u64)| format!("{number:0width$}");
        let ranges = numbers.chunk_by(follows).map(|run| match run {
            [first, .., last] => format!("{}-{}", shown(first), shown(last)),
            _ => shown(&run[0]),
        });
        let ranges = ranges.collect::<Vec<_>>().join(",");
        if numbers.len() == 1 {
            format!("{head}{ranges}{tail}")
        } else {
            format!("{head}[{ranges}]{tail}")
        }
    };
    families.into_iter().map(family).chain(plain).collect::<Vec<_>>().join(",")
}

/// Around the last number of the name's first label.
fn split_at_number(name: &str) -> Option<(&str, usize, u64, &str)> {
    let label = short_name(name);
    let end = label.rfind(|c: char| c.is_ascii_digit())? + 1;
    let head = label[..end].trim_end_matches(|c: char| c.is_ascii_digit());
    let digits = Some(&name[head.len()..end]).filter(|digits| digits.len() <= 18)?;
    Some((head, digits.len(), digits.parse().ok()?, &name[end..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_back_from_its_short_form() {
        for (list, count, short) in [
            ("BWS[001-120]", 120, "bws[001-120]"),
            ("n[8-11], n13 login", 6, "n[8-11,13],login"),
            ("n[09-10],n9,n011", 4, "n[9-10,011],n09"),
            ("r[1-2]n[1-2].site2.org", 4, "r1n[1-2].site2.org,r2n[1-2].site2.org"),
            ("", 0, ""),
        ] {
            let names = expand(list).unwrap();
            assert_eq!(names.len(), count, "{list}");
            assert_eq!(expand(short).unwrap(), names, "{list}");
            assert_eq!(expand(&compress(&names)).unwrap(), names, "{list}");
        }
        assert_eq!(compress(&expand("n11,n8,n9,n10,n13,login").unwrap()), "n[8-11,13],login");
    }

    #[test]
    fn order_and_case_can_be_kept() {
        let names = expand_as_written("N[08-10,7],r[1-2]g[1],x").unwrap();
        assert_eq!(names.join(" "), "N08 N09 N10 N7 r1g1 r2g1 x");
    }

    #[test]
    fn a_long_name_is_refused_before_it_is_multiplied() {
        let long = "0".repeat(1 << 16);
        for list in [format!("n{long}[1-99999]"), format!("n[{long}-1]"), "n[1]".repeat(100_000)] {
            assert!(count(&list).is_err());
        }
    }

    #[test]
    fn a_faulty_or_huge_list_is_refused() {
        for list in
            ["n[1", "n1]", "n[]", "n[2-1]", "n[a-b]", "n\"1", "n[0-99999999999]", "n[0-999][0-999]"]
        {
            assert!(expand(list).is_err(), "{list}");
        }
    }
}
