//! A plan's changes to accounts and their members.

use anstyle::Style;
use fairsync_model::Outcome;
use fairsync_model::accounts::{ObjectAction, ObjectKind, PlannedObject};

use crate::document::{Block, Line, name, own, some_of, text};
use crate::table::Table;
use crate::{BAD, BOLD, DIM, GOOD, NOTICE, paint};

fn by_cluster(objects: &[PlannedObject]) -> impl Iterator<Item = &[PlannedObject]> {
    objects.chunk_by(|a, b| a.cluster == b.cluster)
}

/// Such as `4 to create, 1 to close`.
pub fn tally(objects: &[PlannedObject]) -> String {
    let part = |action: ObjectAction| {
        let own = || objects.iter().filter(move |one| one.action == action && one.error.is_none());
        let verb = action.name();
        match own().next()?.outcome {
            Some(_) => Some(format!("{} {verb}d", own().count())),
            None => Some(format!("{} to {verb}", own().count())),
        }
    };
    let failing = objects.iter().filter(|one| one.error.is_some()).count();
    let parts = ObjectAction::ALL.into_iter().filter_map(part);
    parts.chain((failing > 0).then(|| format!("{failing} failing"))).collect::<Vec<_>>().join(", ")
}

pub fn terminal(objects: &[PlannedObject]) -> String {
    let mut out = String::new();
    for block in by_cluster(objects) {
        let mut table = Table::new("lllll");
        let mut last_error = None;
        for one in block {
            let (sign, style) = match one.action {
                _ if one.error.is_some() => ("!", BAD),
                _ if one.outcome == Some(Outcome::Applied) => ("✓", GOOD),
                ObjectAction::Create => ("+", GOOD),
                ObjectAction::Update | ObjectAction::Move | ObjectAction::Close => ("~", NOTICE),
                ObjectAction::Delete => ("-", BAD),
            };
            let (changes, why) = (one.in_words(), one.error.as_ref().unwrap_or(&one.reason));
            let why = if one.error.is_some() && one.error.as_ref() == last_error {
                "the same"
            } else {
                why
            };
            last_error = one.error.as_ref();
            let said = format!("{changes}{}({why})", if changes.is_empty() { "" } else { " " });
            let plain = if one.error.is_some() { BAD } else { Style::new() };
            table.styled_row([
                (style, sign),
                (style, one.action.name()),
                (DIM, one.kind.name()),
                (style, &one.name),
                (plain, &said),
            ]);
        }
        let title = paint(BOLD, &format!("Rule {}", block[0].rule));
        out += &format!(
            "{title} (accounts) on {}: {}\n{}\n",
            block[0].cluster,
            tally(block),
            table.render("  ")
        );
    }
    out
}

/// For a review.
pub fn blocks(objects: &[PlannedObject]) -> Vec<Block> {
    let row = |one: &PlannedObject| {
        let why = one.error.as_ref().map_or(one.reason.clone(), |error| format!("fails: {error}"));
        vec![
            own(one.action.name()),
            own(one.kind.name()),
            name(&one.name),
            text(one.in_words()),
            text(&why),
        ]
    };
    let blocks = |block: &[PlannedObject]| {
        let (rule, cluster) = (name(&block[0].rule), name(&block[0].cluster));
        [
            Block::Paragraph(vec![
                own("Rule "),
                rule,
                own(" changes accounts on "),
                cluster,
                own(":"),
            ]),
            Block::Table {
                alignment: "lllll",
                header: &["Action", "Kind", "Name", "Fields", "Why"],
                rows: block.iter().map(row).collect(),
            },
        ]
    };
    by_cluster(objects).flat_map(blocks).collect()
}

/// One line for each cluster, which names the accounts.
pub fn points(objects: &[PlannedObject]) -> impl Iterator<Item = Line> {
    by_cluster(objects).map(|block| {
        let mut line = vec![
            own("Accounts and members on "),
            name(&block[0].cluster),
            own(format!(": {}.", tally(block))),
        ];
        for (action, label) in [
            (ObjectAction::Create, " New: "),
            (ObjectAction::Move, " Moved: "),
            (ObjectAction::Close, " Closed: "),
        ] {
            let own_ones =
                block.iter().filter(|one| one.action == action && one.kind == ObjectKind::Account);
            let names: Vec<_> = own_ones.map(|one| vec![name(&one.name)]).collect();
            if !names.is_empty() {
                line.extend([vec![own(label)], some_of(names), vec![own(".")]].concat());
            }
        }
        line
    })
}
