//! What a damaged database may hold in place of our own forms.

use fairsync_engine::ledger::stored::{Line, decode, encode};

use super::{Target, text};
use crate::seeds::Seed::Text;

pub const TARGETS: &[Target] = &[
    Target {
        name: "ledger_cells",
        run: cells,
        seeds: &[Text("d\x03\x40\x06\x00\x0a\x03\x01\x02\x03\x02\x00\x02\x02\x05")],
        sources: &["reconciler/ledger/src/cells.rs"],
    },
    Target {
        name: "ledger_lines",
        run: lines,
        seeds: &[Text("1000000 61000000 7 8,16000 5 job 11000000  7 1 2 é")],
        sources: &["reconciler/ledger/src/lines.rs"],
    },
];

fn cells(input: &[u8]) -> Option<()> {
    let buckets = decode(input).ok()?;
    assert_eq!(decode(&encode(&buckets).unwrap()).unwrap(), buckets);
    Some(())
}

/// Each line that is taken leaves a shorter end of the text.
fn lines(input: &[u8]) -> Option<()> {
    let mut rest = text(input)?;
    while !rest.is_empty() {
        let before = rest;
        Line::take(&mut rest).ok()?;
        assert!(rest.len() < before.len() && before.ends_with(rest));
    }
    Some(())
}
