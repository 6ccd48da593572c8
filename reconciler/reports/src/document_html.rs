//! A document's blocks as HTML.

use maud::{Markup, html};

use crate::document::{Block, Inline};
use crate::html::{list, table, text};

pub fn blocks(blocks: &[Block]) -> Markup {
    let join = |line: &[Inline]| line.iter().map(Inline::plain).collect::<String>();
    // A page would drop the spaces that show a group's depth.
    let cell = |cell: &Inline| text(&cell.plain().replace("  ", "\u{2003}"));
    let mut title = String::new();
    let mut render = |block: &Block| {
        let caption = std::mem::take(&mut title);
        match block {
            Block::Heading(_, line) => {
                title = join(line);
                Markup::default()
            }
            Block::Fold(words, inside) => {
                html! { details { summary { (words) } (self::blocks(std::slice::from_ref(inside))) } }
            }
            Block::Paragraph(line) => html! { p.dim { (text(&join(line))) } },
            Block::List(lines) => html! {
                @if !caption.is_empty() { h3 { (text(&caption)) } }
                (list(&Vec::from_iter(lines.iter().map(|line| join(line)))))
            },
            Block::Table { alignment, header, rows } => {
                let rows: Vec<_> = rows.iter().map(|row| row.iter().map(cell).collect()).collect();
                table(&caption, alignment, header, &rows)
            }
        }
    };
    html! { @for block in blocks { (render(block)) } }
}
