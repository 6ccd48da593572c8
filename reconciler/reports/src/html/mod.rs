//! Pages that stand alone: one file, with no script and no outside asset.
//!
//! `maud` escapes all that is put into [`Markup`]; only the style sheet goes in as it is.

mod bars;
mod lines;

use fairsync_model::text::printable;
use maud::{DOCTYPE, PreEscaped, html};

pub use bars::{Bar, BarChart};
pub(crate) use lines::on_common_axes;
pub use lines::{LineChart, MOST_LINES, Series};
pub use maud::Markup;

/// What a page needs, for a server's header too.
pub const CONTENT_SECURITY_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'self'";

pub fn page(title: &str, body: Markup) -> String {
    let title = printable(title);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_SECURITY_POLICY);
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { main { h1 { (title) } (body) } }
        }
    };
    page.into_string() + "\n"
}

/// Outside text, with control characters and those that reorder a line spelled out.
pub fn text(text: &str) -> Markup {
    html! { (printable(text)) }
}

/// A sentence in a table, which a narrow screen must not squeeze to a word a line.
pub fn prose(sentence: &str) -> Markup {
    html! { span.prose { (text(sentence)) } }
}

/// It scrolls within the page, while its header and first column stay in view.
/// `alignment` has one letter a column: `l` or `r`.
pub fn table(caption: &str, alignment: &str, header: &[&str], rows: &[Vec<Markup>]) -> Markup {
    table_with(caption, Markup::default(), alignment, header, rows)
}

/// A table with words between its caption and its header.
pub(crate) fn table_with(
    caption: &str,
    words: Markup,
    alignment: &str,
    header: &[&str],
    rows: &[Vec<Markup>],
) -> Markup {
    let class = |column: usize| (alignment.as_bytes().get(column) == Some(&b'r')).then_some("r");
    html! {
        h3 { (text(caption)) }
        (words)
        .scroll role="region" aria-label=(caption) tabindex="0" {
            table {
                thead { tr {
                    @for (column, title) in header.iter().enumerate() {
                        th scope="col" class=[class(column)] { (text(title)) }
                    }
                } }
                tbody { @for row in rows { tr {
                    @for (column, cell) in row.iter().enumerate() {
                        @if column == 0 { th scope="row" { (cell) } }
                        @else { td class=[class(column)] { (cell) } }
                    }
                } } }
            }
        }
    }
}

/// The few figures that matter most: each a label, a value and a remark.
pub fn tiles(tiles: &[(&str, String, String)]) -> Markup {
    html! {
        dl.tiles { @for (label, value, remark) in tiles {
            div { dt { (text(label)) } dd.value { (text(value)) } dd { (text(remark)) } }
        } }
    }
}

pub fn list(items: &[String]) -> Markup {
    html! { ul { @for item in items { li { (text(item)) } } } }
}

/// `12.3k`, for where there is little room.
fn brief(value: f64) -> String {
    let units = [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (size, unit) = units.into_iter().find(|unit| value.abs() >= unit.0).unwrap_or((1.0, ""));
    let three_digits = format!("{:.2e}", value / size).parse().unwrap_or(value / size);
    format!("{three_digits}{unit}")
}

fn percent(fraction: f64) -> String {
    format!("{:.2}%", fraction * 100.0)
}
