//! One site in full: the change, what would happen anyway, and drift, each apart.

use fairsync_model::text::short;
use fairsync_model::{Action, Comparison, Effect, Review, Side, Value, stamp};

use super::summary::{by_size, same_block, signed};
use crate::document::{Block, Inline, name, own, text};

pub fn blocks(review: &Review) -> Vec<Block> {
    let mut blocks = vec![Block::Heading(3, vec![own("Site "), name(&review.site)])];
    let mut section = |title: &str, content: Vec<Block>| {
        let is_empty = |block: &Block| match block {
            Block::List(items) => items.is_empty(),
            Block::Table { rows, .. } => rows.is_empty(),
            _ => false,
        };
        if !content.iter().all(is_empty) {
            blocks.extend([Block::Heading(4, vec![own(title)])].into_iter().chain(content));
        }
    };
    let list =
        |items: &[String]| vec![Block::List(items.iter().map(|item| vec![text(item)]).collect())];
    let head = match &review.head {
        Side::Valid(head) => head,
        Side::Absent => return Vec::new(),
        Side::Invalid(errors) => {
            section("Errors", list(errors));
            return blocks;
        }
    };
    let comparisons = review.comparisons();
    section("What changes in the policy", list(&review.changes));
    let title =
        if review.base.is_some() { "What this change does" } else { "What applying it does" };
    let of_settings = comparisons.chunk_by(same_block).flat_map(effects);
    section(
        title,
        crate::objects::blocks(&head.plan.objects).into_iter().chain(of_settings).collect(),
    );
    section("APEL totals that move", review.apel.iter().map(super::accounting::table).collect());
    section("What new usage would do anyway", vec![anyway(&comparisons)]);
    section("Drift, which is repaired anyway", vec![drift(&comparisons)]);
    let old_errors =
        comparisons.iter().filter(|one| one.effect != Effect::Unknown && one.new_error().is_none());
    let mut notes: Vec<String> = old_errors
        .filter_map(|one| Some(format!("fails already: {}", one.head.error.as_ref()?)))
        .collect();
    notes.dedup();
    let is_our_lack = |warning: &&String| head.unknown.values().any(|lack| warning.contains(lack));
    notes.extend(head.plan.warnings.iter().filter(|warning| !is_our_lack(warning)).cloned());
    section("Warnings", list(&notes));

    let base = review
        .base
        .as_ref()
        .and_then(Side::valid)
        .map(|base| format!("{} → ", short(&base.plan.revision)));
    let observed = head.plan.observed_at.map_or("with no cluster observed".to_owned(), |time| {
        format!("on the clusters as of {}", stamp(time))
    });
    let footing = format!(
        "Planned {}{} at {}, {observed}.",
        base.unwrap_or_default(),
        short(&head.plan.revision),
        stamp(review.at)
    );
    blocks.insert(1, Block::Paragraph(vec![own(footing)]));
    blocks
}

fn value(value: Option<&Value>) -> Inline {
    match value {
        Some(Value::Number(number)) => own(number.to_string()),
        Some(word) => name(&word.brief()),
        None => own("?"),
    }
}

fn effects(block: &[Comparison]) -> Vec<Block> {
    let row = |one: &Comparison| {
        let is_kept = one.head.action == Action::Release && one.head.desired.is_none();
        let change = match (one.effect, one.difference()) {
            _ if one.new_error().is_some() => "fails".to_owned(),
            (Effect::Released, _) => "released".to_owned(),
            (_, difference) => difference.map(signed).unwrap_or_default(),
        };
        let first = if is_kept || one.head.error.is_some() {
            own("none")
        } else {
            value(one.head.desired.as_ref())
        };
        vec![
            name(&one.head.group),
            value(one.head.current()),
            value(one.without),
            value(one.with),
            own(change),
            first,
            text(&one.head.reason),
        ]
    };
    let shown = by_size(block.iter().filter(|one| one.is_affected() || one.new_error().is_some()));
    let Some(first) = shown.first().map(|one| one.head) else { return Vec::new() };
    vec![
        Block::Paragraph(vec![
            own("Rule "),
            name(&first.rule),
            own(" sets "),
            name(&first.setting),
            own(" on "),
            name(&first.cluster),
            own(":"),
        ]),
        Block::Table {
            alignment: "lrrrrrl",
            header: &["Group", "Now", "Without", "With", "Change", "First write", "Why"],
            rows: shown.into_iter().map(row).collect(),
        },
    ]
}

fn anyway(comparisons: &[Comparison]) -> Block {
    let rows = comparisons.iter().filter_map(|one| {
        let (from, to) = one.moves_anyway()?;
        Some(vec![
            name(&one.base?.rule),
            name(&one.head.group),
            value(Some(from)),
            value(Some(to)),
            text(&one.base?.reason),
        ])
    });
    Block::Table {
        alignment: "llrrl",
        header: &["Rule", "Group", "From", "To", "Why"],
        rows: rows.collect(),
    }
}

fn drift(comparisons: &[Comparison]) -> Block {
    let drifted = comparisons
        .iter()
        .filter(|one| one.has_drifted() && one.head.action != Action::Release)
        .map(|one| one.head);
    let rows = drifted.map(|s| {
        vec![
            name(&s.rule),
            name(&s.group),
            value(s.last_applied.as_ref()),
            value(s.observed.as_ref()),
        ]
    });
    Block::Table {
        alignment: "llrr",
        header: &["Rule", "Group", "Last applied", "Observed"],
        rows: rows.collect(),
    }
}
