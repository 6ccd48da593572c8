//! Aligned columns for a terminal.

use anstyle::Style;
use fairsync_model::text::printable;
use unicode_width::UnicodeWidthStr;

pub struct Table {
    /// One letter a column: `l` or `r`.
    alignment: &'static str,
    rows: Vec<Vec<(Style, String)>>,
}

impl Table {
    pub fn new(alignment: &'static str) -> Self {
        Self { alignment, rows: Vec::new() }
    }

    pub fn row<T: AsRef<str>>(&mut self, style: Style, cells: impl IntoIterator<Item = T>) {
        self.styled_row(cells.into_iter().map(|cell| (style, cell)));
    }

    pub fn styled_row<T: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = (Style, T)>) {
        self.rows.push(
            cells.into_iter().map(|(style, text)| (style, printable(text.as_ref()))).collect(),
        );
    }

    /// Each line starts with `indent`. A column that is empty throughout takes no room.
    pub fn render(&self, indent: &str) -> String {
        let width = |column| {
            self.rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(|(_, text): &(_, String)| text.width())
                .max()
        };
        let widths: Vec<usize> =
            (0..self.alignment.len()).map(|column| width(column).unwrap_or(0)).collect();
        let mut out = String::new();
        for row in &self.rows {
            let mut line = indent.to_owned();
            let columns = row.iter().zip(&widths).zip(self.alignment.chars());
            for (((style, text), &width), side) in columns.filter(|((_, width), _)| **width > 0) {
                let gap = " ".repeat(width - text.width());
                let text =
                    if text.is_empty() { String::new() } else { format!("{style}{text}{style:#}") };
                line +=
                    &if side == 'r' { format!("{gap}{text}  ") } else { format!("{text}{gap}  ") };
            }
            out += line.trim_end();
            out.push('\n');
        }
        out
    }
}
