//! The monthly APEL totals that a change moves.

use std::collections::BTreeSet;

use fairsync_model::text::{count, grouped};
use fairsync_model::{AccountingMove, AccountingReview};

use crate::apel::in_hours;
use crate::document::{Block, Line, name, own, text};

pub fn point(review: &AccountingReview) -> Line {
    if let Some(why) = &review.unknown {
        return vec![
            own("The APEL mapping changes, and its totals cannot be previewed: "),
            text(why),
        ];
    }
    let moved: BTreeSet<&String> = review.moves.iter().map(|one| &one.month).collect();
    let mut line = format!(
        "The APEL mapping changes. Totals move in {} of the {} compared.",
        moved.len(),
        count(review.months.len(), "month")
    );
    if review.rows_replaced > 0 {
        line += &format!(" It replaces {}.", count(review.rows_replaced, "summary row"));
    }
    if review.moves.iter().any(|one| one.closed) {
        line += " A closed month keeps what was reported, until someone publishes it by name.";
    }
    vec![own(line)]
}

pub fn table(review: &AccountingReview) -> Block {
    let shift = |without: String, with: String| {
        own(if without == with { with } else { format!("{without} → {with}") })
    };
    let row = |AccountingMove { month, closed, site, vo, without, with }: &AccountingMove| {
        vec![
            own(format!("{month}{}", if *closed { " (closed)" } else { "" })),
            name(site),
            vo.as_deref().map_or(own("not reported"), name),
            shift(grouped(without.jobs), grouped(with.jobs)),
            shift(in_hours(without.work), in_hours(with.work)),
            shift(in_hours(without.cpu_seconds), in_hours(with.cpu_seconds)),
        ]
    };
    Block::Table {
        alignment: "lllrrr",
        header: &["Month", "Site", "VO", "Jobs", "Normalised core-hours", "CPU hours"],
        rows: review.moves.iter().rev().map(row).collect(),
    }
}
