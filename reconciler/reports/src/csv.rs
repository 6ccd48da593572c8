//! CSV that a spreadsheet opens without running any of it.

use ::csv::{QuoteStyle, WriterBuilder};
use fairsync_model::Decimal;
use fairsync_model::text::printable;

pub enum Cell {
    Text(String),
    Number(Decimal),
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    fn defused(self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => {
                let text = printable(&text);
                let acts = text.trim_start().starts_with(|c| "=+-@＝＋－＠".contains(c));
                if acts { format!("'{text}") } else { text }
            }
        }
    }
}

/// A spreadsheet would take an empty cell for 0.
impl From<Option<Decimal>> for Cell {
    fn from(number: Option<Decimal>) -> Self {
        number.map_or_else(|| Self::text("unknown"), Self::Number)
    }
}

/// Short rows are filled with empty cells.
pub fn write(header: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> String {
    let mut out = Vec::new();
    let mut writer = WriterBuilder::new()
        .flexible(true)
        .quote_style(QuoteStyle::NonNumeric)
        .from_writer(&mut out);
    for row in [header.iter().copied().map(Cell::text).collect()].into_iter().chain(rows) {
        let filling = std::iter::repeat_n(String::new(), header.len().saturating_sub(row.len()));
        // A flexible writer into memory cannot fail.
        let _ = writer.write_record(row.into_iter().map(Cell::defused).chain(filling));
    }
    drop(writer);
    String::from_utf8_lossy(&out).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_defused_and_numbers_are_not() {
        let rows = [
            vec![Cell::text(" =1+1"), Cell::Number(Decimal::whole(-2))],
            vec![Cell::text("\t@a,\"b\"\n"), None.into()],
            vec![Cell::text("-x")],
        ];
        assert_eq!(
            write(&["a", "b"], rows),
            "\"a\",\"b\"\n\"' =1+1\",-2\n\"\\t@a,\"\"b\"\"\\n\",\"unknown\"\n\"'-x\",\"\"\n"
        );
    }
}
