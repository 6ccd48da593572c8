//! One site in full: the change, what would happen anyway, and drift, each apart.

use std::cmp::Reverse;

use fairsync_model::text::{count, grouped, short};
use fairsync_model::{Action, Comparison, Decimal, Effect, Review, Side, Value, stamp};

use super::summary::{by_size, label, same_block, signed};
use crate::document::{Block, Inline, name, own, text};

/// So many rows are read at a glance. More are folded.
const FEW: usize = 10;

fn more(rows: usize) -> String {
    format!("And {} more", grouped(rows))
}

pub fn blocks(review: &Review) -> Vec<Block> {
    let mut blocks = vec![Block::Heading(3, vec![own("Site "), name(&review.site)])];
    let mut section = |title: &str, content: Vec<Block>| {
        if !content.iter().all(Block::is_empty) {
            blocks.extend([Block::Heading(4, vec![own(title)])].into_iter().chain(content));
        }
    };
    let list = |items: &[String]| {
        Block::List(items.iter().map(|item| vec![text(item)]).collect()).fold_after(2 * FEW, more)
    };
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
    let entitlements = review.shifts.iter().flat_map(|shift| {
        let table = crate::entitlement::table(&shift.groups);
        let table = table.fold_after(0, |rows| count(rows, "group"));
        let caption = [label(review, shift), vec![own(":")]].concat();
        let needs_caption = review.shifts.len() > 1 || shift.from.is_some();
        needs_caption.then_some(Block::Paragraph(caption)).into_iter().chain(table)
    });
    section("Entitlements that move, as parts of the whole", entitlements.collect());
    section("APEL totals that move", review.apel.iter().map(super::accounting::table).collect());
    section("What new usage would do anyway", anyway(&comparisons).fold_after(FEW, more));
    section("Drift, which is repaired anyway", drift(&comparisons).fold_after(FEW, more));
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
    let mut all =
        by_size(block.iter().filter(|one| one.is_affected() || one.new_error().is_some()));
    all.sort_by_key(|one| (one.new_error().is_none(), plain_move(one).is_some()));
    let Some(first) = all.first().map(|one| one.head) else { return Vec::new() };
    let largest = all.iter().find_map(|one| plain_move(one)).unwrap_or_default();
    let is_large = |one: &&&Comparison| plain_move(one).is_none_or(|size| size >= largest / 10);
    let shown =
        if all.len() <= FEW { FEW } else { all.iter().take(FEW).take_while(is_large).count() };
    let words = |rows| {
        let said = all.get(shown).and_then(|one| plain_move(one)).map_or(more(rows), |size| {
            let size = Decimal::from_millionths(size);
            format!("And {} of at most {size}", count(rows, "more move"))
        });
        // However small, such a move may stop a group's jobs.
        match all.iter().skip(shown).filter(|one| one.with == Some(&Value::whole(0))).count() {
            0 => said,
            stopped => format!("{said}, {} of them to 0", grouped(stopped)),
        }
    };
    let caption = Block::Paragraph(vec![
        own("Rule "),
        name(&first.rule),
        own(" sets "),
        name(&first.setting),
        own(" on "),
        name(&first.cluster),
        own(":"),
    ]);
    let table = Block::Table {
        alignment: "lrrrrrl",
        header: &["Group", "Now", "Without", "With", "Change", "First write", "Why"],
        rows: all.iter().copied().map(row).collect(),
    };
    [vec![caption], table.fold_after(shown, words)].concat()
}

/// Its size in millionths, unless it matters at any size: a failure, or a release.
fn plain_move(one: &Comparison) -> Option<i128> {
    let is_plain = one.new_error().is_none() && one.effect != Effect::Released;
    one.difference().filter(|_| is_plain).map(|by| by.millionths().saturating_abs())
}

fn anyway(comparisons: &[Comparison]) -> Block {
    let mut largest_first = Vec::from_iter(comparisons);
    largest_first.sort_by_key(|one| {
        let size = |(from, to): (&Value, &Value)| {
            Some(from.number()?.millionths().abs_diff(to.number()?.millionths()))
        };
        Reverse(one.moves_anyway().and_then(size).unwrap_or(u128::MAX))
    });
    let rows = largest_first.into_iter().filter_map(|one| {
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
