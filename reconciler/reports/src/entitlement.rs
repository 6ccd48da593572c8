//! Who is entitled to more, and who to less, in a few sentences that follow the tree.

use std::collections::BTreeMap;

use fairsync_model::Entitlement;
use fairsync_model::text::{count, grouped};

use crate::document::{Block, Line, name, own, some_of};
use crate::numbers::{decimals, percent};

/// Of one family, so many that gain are named, and so many that lose.
const MOST_NAMED: usize = 3;
const MOST_FAMILIES: usize = 4;

struct Tree<'a> {
    by_name: BTreeMap<&'a str, &'a Entitlement>,
    /// By parent, those that are entitled to something on either side.
    families: BTreeMap<Option<&'a str>, Vec<&'a Entitlement>>,
    grain: f64,
}

/// One for each family whose members move against each other, the largest move first. Fractions
/// that are no more than `grain` apart count as equal.
pub fn sentences(groups: &[Entitlement], grain: f64) -> Vec<Line> {
    let by_name = groups.iter().map(|one| (&*one.group, one)).collect();
    let mut tree = Tree { by_name, families: BTreeMap::new(), grain };
    for one in groups.iter().filter(|one| sides(one) != [0.0; 2]) {
        tree.families.entry(one.parent.as_deref()).or_default().push(one);
    }
    let mut all = Vec::from_iter(tree.families.keys().filter_map(|&parent| tree.family(parent)));
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    let more = all.split_off(all.len().min(MOST_FAMILIES));
    let more = more.first().map(|(largest, _)| {
        let (families, largest) = (count(more.len(), "more group"), points(*largest));
        vec![own(format!("subgroups move within {families}, by at most {largest}."))]
    });
    all.into_iter().map(|(_, line)| line).chain(more).collect()
}

/// Every group that moves.
pub fn table(groups: &[Entitlement]) -> Block {
    let row = |one: &Entitlement| {
        let [without, with] = percents(one);
        let change = factor(one).map(|factor| format!("{:+.1}%", (factor - 1.0) * 100.0));
        vec![name(&one.group), own(without), own(with), own(change.unwrap_or_default())]
    };
    let moved = groups.iter().filter(|one| one.gain().abs() > Entitlement::GRAIN);
    let header = &["Group", "Without", "With", "Change"];
    Block::Table { alignment: "lrrr", header, rows: moved.map(row).collect() }
}

fn sides(one: &Entitlement) -> [f64; 2] {
    [one.without, one.with].map(Option::unwrap_or_default)
}

/// What its part is multiplied by, if it had one and has one.
fn factor(one: &Entitlement) -> Option<f64> {
    let [without, with] = sides(one);
    (without > 0.0 && with > 0.0).then(|| with / without)
}

fn points(fraction: f64) -> String {
    percent(fraction).replace('%', " points")
}

/// With enough decimals to tell the two apart.
fn percents(one: &Entitlement) -> [String; 2] {
    let both = sides(one).map(|fraction| fraction * 100.0);
    let least = decimals(both[0]).max(decimals(both[1]));
    let shown = |places: usize| both.map(|percent| format!("{percent:.places$}%"));
    (least..=6).map(shown).find(|[old, new]| old != new).unwrap_or_else(|| shown(least))
}

impl<'a> Tree<'a> {
    fn moves_by(&self, one: &Entitlement, factor: f64) -> bool {
        let [without, with] = sides(one);
        (with - without * factor).abs() <= self.grain * (1.0 + factor)
    }

    /// Whether it has the same part of its parent as before.
    fn follows(&self, one: &Entitlement) -> bool {
        let parent = one.parent.as_deref().and_then(|parent| self.by_name.get(parent));
        parent.is_some_and(|parent| match sides(parent) {
            [0.0, _] => sides(one)[0] == 0.0,
            [without, with] => self.moves_by(one, with / without),
        })
    }

    /// How many groups below it move only because it does.
    fn followers(&self, one: &'a Entitlement) -> usize {
        let below = self.families.get(&Some(&*one.group)).into_iter().flatten();
        below.filter(|sub| self.follows(sub)).map(|sub| 1 + self.followers(sub)).sum()
    }

    /// With its largest move.
    fn family(&self, parent: Option<&'a str>) -> Option<(f64, Line)> {
        let family = &self.families[&parent];
        let moves = |one: &&Entitlement| !self.moves_by(one, 1.0) && !self.follows(one);
        let moved: Vec<&Entitlement> = family.iter().copied().filter(moves).collect();
        let largest = moved.iter().map(|one| one.gain().abs()).reduce(f64::max)?;
        let mut factors: Vec<f64> = moved.iter().filter_map(|one| factor(one)).collect();
        factors.sort_by(f64::total_cmp);
        // If most move alike, the median is one of them.
        let usual = factors.get(factors.len().saturating_sub(1) / 2);
        let is_usual = |one: &&Entitlement| usual.is_some_and(|&usual| self.moves_by(one, usual));
        let (mut alike, mut apart): (Vec<_>, Vec<_>) = moved.iter().copied().partition(is_usual);
        if alike.len() < apart.len().max(2) {
            apart.append(&mut alike);
        }
        apart.sort_by(|a, b| b.gain().abs().total_cmp(&a.gain().abs()));
        let mut clauses = Vec::from_iter(self.each(&apart, true));
        clauses.extend(self.each(&apart, false));
        let is_rest = !apart.is_empty() && moved.len() == family.len();
        clauses.extend((!alike.is_empty()).then(|| self.together(&alike, is_rest, parent)));
        Some((largest, [clauses.join(&own("; ")), vec![own(".")]].concat()))
    }

    /// Those that gain, or those that lose, the first by name.
    fn each(&self, apart: &[&'a Entitlement], gains: bool) -> Option<Line> {
        let all = Vec::from_iter(apart.iter().filter(|one| (one.gain() > 0.0) == gains));
        let named = if all.len() > MOST_NAMED + 1 { MOST_NAMED } else { all.len() };
        let entry = |one: &&&Entitlement| {
            let [without, with] = percents(one);
            let fate = match (one.without, one.with) {
                (None, _) => " (new)",
                (_, None) => " (removed)",
                _ => "",
            };
            vec![name(&one.group), own(format!("{fate} {without} → {with}"))]
        };
        let mut line = Vec::from_iter(all[..named].iter().map(entry)).join(&own(", "));
        line.extend(all.get(named).map(|next| {
            let (more, verb) = (grouped(all.len() - named), if gains { "gain" } else { "lose" });
            own(format!(", and {more} more {verb} at most {}", points(next.gain().abs())))
        }));
        (!line.is_empty()).then_some(line)
    }

    fn together(&self, alike: &[&'a Entitlement], is_rest: bool, parent: Option<&str>) -> Line {
        let sum = |side: usize| alike.iter().map(|one| sides(one)[side]).sum::<f64>();
        let change = sum(1) / sum(0) - 1.0;
        let mut line = match alike.len() {
            all if is_rest => vec![own(format!("the other {}", count(all, "group")))],
            ..=MOST_NAMED => some_of(alike.iter().map(|one| vec![name(&one.group)]).collect()),
            all => vec![own(count(all, "group"))],
        };
        line.extend(parent.into_iter().flat_map(|parent| [own(" in "), name(parent)]));
        let below: usize = alike.iter().map(|one| self.followers(one)).sum();
        line.extend((below > 0).then(|| own(format!(" and their {}", count(below, "subgroup")))));
        let verb = if change > 0.0 { "gain" } else { "lose" };
        line.push(own(format!(" each {verb} {} of theirs", percent(change.abs()))));
        line
    }
}
