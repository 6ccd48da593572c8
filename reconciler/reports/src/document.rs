//! A report's structure, written once and rendered for a terminal or as Markdown.

use anstyle::Style;
use fairsync_model::text::{excerpt, grouped};

use crate::table::Table;
use crate::{BOLD, paint};

/// A piece of a line. All that comes from a policy or a cluster is `Name` or `Text`.
#[derive(Clone, Debug)]
pub enum Inline {
    /// Our own words, which hold no markup.
    Own(String),
    Name(String),
    /// A sentence with outside text in it.
    Text(String),
}

pub type Line = Vec<Inline>;

#[derive(Clone, Debug)]
pub enum Block {
    Heading(usize, Line),
    Paragraph(Line),
    List(Vec<Line>),
    /// `alignment` has one letter a column: `l` or `r`.
    Table {
        alignment: &'static str,
        header: &'static [&'static str],
        rows: Vec<Vec<Inline>>,
    },
    /// Our own words for what is inside. A terminal shows only those.
    Fold(String, Box<Block>),
}

impl Block {
    fn rows(&mut self) -> Option<&mut Vec<Line>> {
        match self {
            Self::List(rows) | Self::Table { rows, .. } => Some(rows),
            _ => None,
        }
    }

    /// A list or a table without rows.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::List(rows) | Self::Table { rows, .. } if rows.is_empty())
    }

    /// The first rows, and a fold with the others, which `words` describes from their number.
    pub fn fold_after(mut self, shown: usize, words: impl FnOnce(usize) -> String) -> Vec<Self> {
        let rest = self.rows().filter(|rows| rows.len() > shown).map(|rows| rows.split_off(shown));
        let Some(rest) = rest else { return vec![self] };
        let (words, mut inside) = (words(rest.len()), self.clone());
        if let Some(rows) = inside.rows() {
            *rows = rest;
        }
        [self, Self::Fold(words, Box::new(inside))].into_iter().filter(|b| !b.is_empty()).collect()
    }
}

/// Undoes each [`Block::fold_after`].
pub fn unfolded(blocks: Vec<Block>) -> Vec<Block> {
    let mut open = Vec::<Block>::new();
    for block in blocks {
        match (block, open.last_mut().and_then(Block::rows)) {
            (Block::Fold(_, mut inside), Some(rows)) => {
                rows.extend(inside.rows().map(std::mem::take).unwrap_or_default());
            }
            (Block::Fold(_, inside), None) => open.push(*inside),
            (block, _) => open.push(block),
        }
    }
    open
}

pub fn own(text: impl Into<String>) -> Inline {
    Inline::Own(text.into())
}

pub fn name(text: &str) -> Inline {
    Inline::Name(text.to_owned())
}

pub fn text(text: impl Into<String>) -> Inline {
    Inline::Text(text.into())
}

/// The first few, joined by commas.
pub fn some_of(items: Vec<Line>) -> Line {
    const SHOWN: usize = 5;
    let mut line = items[..items.len().min(SHOWN)].join(&own(", "));
    line.extend(
        (items.len() > SHOWN).then(|| own(format!(" and {} more", grouped(items.len() - SHOWN)))),
    );
    line
}

impl Inline {
    pub fn plain(&self) -> &str {
        let (Self::Own(text) | Self::Name(text) | Self::Text(text)) = self;
        text
    }

    /// Escaping does not stop a mention or a reference on either forge; only a code span does.
    fn markdown(&self, in_table: bool) -> String {
        let text = excerpt(self.plain(), 500);
        match self {
            Self::Own(_) => return text,
            Self::Text(_) if is_inert(&text) => return text.replace('_', "\\_"),
            _ if text.trim().is_empty() => return text,
            _ => {}
        }
        // Parsers disagree on a backslash before an escaped pipe, so a word joiner parts them.
        let text =
            if in_table { text.replace("\\|", "\\\u{2060}|").replace('|', "\\|") } else { text };
        let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
        format!("{fence}{pad}{text}{pad}{fence}")
    }
}

/// Whether a sentence holds nothing that Markdown, GitHub or GitLab would act on.
fn is_inert(text: &str) -> bool {
    let harmless = |c: char| c.is_alphanumeric() || " .,;:%()'=+-_→×".contains(c);
    let joins = |mark: &str| {
        text.split(mark)
            .skip(1)
            .any(|rest| rest.starts_with(|c: char| !c.is_whitespace() && !",;)".contains(c)))
    };
    // `:name:` is an emoji, `%name` a milestone, and the last two are links.
    let acts =
        joins(":") || joins("%") || text.to_lowercase().contains("www.") || text.contains("GH-");
    text.starts_with(char::is_alphanumeric) && text.chars().all(harmless) && !acts
}

pub fn terminal(blocks: &[Block]) -> String {
    let join = |line: &Line| line.iter().map(Inline::plain).collect::<String>();
    let render = |block: &Block| match block {
        Block::Heading(_, line) => paint(BOLD, &join(line)) + "\n",
        Block::Paragraph(line) => paint(Style::new(), &join(line)) + "\n",
        Block::List(items) => {
            items.iter().map(|item| format!("  - {}\n", paint(Style::new(), &join(item)))).collect()
        }
        Block::Table { alignment, header, rows } => {
            let mut table = Table::new(alignment);
            table.row(crate::DIM, *header);
            rows.iter().for_each(|row| table.row(Style::new(), row.iter().map(Inline::plain)));
            table.render("  ")
        }
        Block::Fold(words, _) => {
            format!("  {}\n", paint(crate::DIM, &format!("{words} (--all lists them)")))
        }
    };
    blocks.iter().map(render).collect::<Vec<_>>().join("\n")
}

/// At most `most` bytes. Lists and tables are shortened first, and then the end is left off, so
/// put what matters most first.
pub fn markdown(blocks: &[Block], most: usize) -> String {
    let render = |rows| blocks.iter().map(|block| markdown_block(block, rows)).collect::<Vec<_>>();
    let fits = |parts: &Vec<String>| parts.iter().map(|part| part.len() + 1).sum::<usize>() <= most;
    if let Some(parts) = [usize::MAX, 400, 200, 100, 50, 25, 12].into_iter().map(render).find(fits)
    {
        return parts.join("\n");
    }
    let ending =
        "The rest is left out for length. `fairsync plan` prints it all as text or JSON.\n";
    let mut out = String::new();
    for part in render(6) {
        if out.len() + part.len() + 1 + ending.len() > most {
            return out + ending;
        }
        out += &(part + "\n");
    }
    out
}

/// No line starts with outside text, so none can be a quick action.
fn markdown_block(block: &Block, most_rows: usize) -> String {
    let join = |line: &Line| line.iter().map(|inline| inline.markdown(false)).collect::<String>();
    let more = |all: usize| {
        all.checked_sub(most_rows)
            .filter(|&more| more > 0)
            .map(|more| format!("\nAnd {} more.\n", grouped(more)))
    };
    match block {
        Block::Heading(level, line) => format!("{} {}\n", "#".repeat(*level), join(line)),
        Block::Paragraph(line) => join(line) + "\n",
        Block::Fold(words, inside) => {
            let inside = markdown_block(inside, most_rows);
            format!("<details><summary>{words}</summary>\n\n{inside}\n</details>\n")
        }
        Block::List(items) => items
            .iter()
            .take(most_rows)
            .map(|item| format!("- {}\n", join(item)))
            .chain(more(items.len()))
            .collect(),
        Block::Table { alignment, header, rows } => {
            let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
            let rule = alignment
                .chars()
                .map(|side| if side == 'r' { "--:" } else { "---" }.to_owned())
                .collect();
            let head = [line(header.iter().map(|title| title.to_string()).collect()), line(rule)];
            let body = rows
                .iter()
                .take(most_rows)
                .map(|row| line(row.iter().map(|cell| cell.markdown(true)).collect()));
            head.into_iter().chain(body).chain(more(rows.len())).collect()
        }
    }
}
