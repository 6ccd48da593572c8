//! The manual's pages, taken apart.
#![allow(dead_code, reason = "three suites each use a part")]

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

pub fn read(path: &str) -> Result<String, String> {
    std::fs::read_to_string(repository().join(path)).map_err(|error| format!("{path}: {error}"))
}

#[track_caller]
pub fn assert_none(faults: impl IntoIterator<Item = String>) {
    let faults: Vec<_> = faults.into_iter().collect();
    assert!(faults.is_empty(), "\n{}\n", faults.join("\n"));
}

/// What only one of a reference and the product has.
pub fn differences(
    reference: &str,
    named: &BTreeSet<String>,
    real: &BTreeSet<String>,
) -> Vec<String> {
    let missing = real.difference(named).map(|name| format!("{reference} lacks `{name}`"));
    let unknown = named.difference(real);
    missing
        .chain(unknown.map(|name| format!("{reference} names `{name}`, which does not exist")))
        .collect()
}

#[derive(Default)]
pub struct Page {
    /// From the top of the repository.
    pub path: String,
    pub blocks: Vec<Block>,
    pub tables: Vec<Table>,
    pub headings: Vec<String>,
    /// These two have the `file:line` of each first.
    pub links: Vec<(String, String)>,
    pub spans: Vec<(String, String)>,
}

/// Under the fence `yaml policy of=uvic`, the kind is `yaml policy`, and `of` is an option.
pub struct Block {
    pub place: String,
    pub kind: String,
    pub options: BTreeMap<String, String>,
    pub text: String,
}

pub struct Table {
    pub place: String,
    /// The words of the HTML comment just above it.
    pub label: Vec<String>,
    /// The code spans of each cell, below the head.
    pub rows: Vec<Vec<Vec<String>>>,
}

fn list(directory: &str) -> impl Iterator<Item = String> {
    let entries = std::fs::read_dir(repository().join(directory)).unwrap();
    entries.map(move |entry| format!("{directory}/{}", entry.unwrap().file_name().display()))
}

/// The Markdown files at or below this path.
pub fn markdown(path: &str) -> Vec<String> {
    if repository().join(path).is_dir() {
        return list(path).flat_map(|inner| markdown(&inner)).collect();
    }
    Vec::from_iter(path.ends_with(".md").then(|| path.to_owned()))
}

pub fn pages() -> Vec<Page> {
    let mut paths = markdown("docs");
    paths.extend(list("examples").map(|example| example + "/README.md"));
    paths.extend(["README.md", "policies/README.md"].map(String::from));
    paths.sort();
    paths.iter().map(|path| Page::parse(path, &read(path).unwrap())).collect()
}

/// The rows of every table with this label.
pub fn rows(label: &str) -> Vec<Vec<Vec<String>>> {
    let tables = pages().into_iter().flat_map(|page| page.tables);
    tables.filter(|table| table.label == [label]).flat_map(|table| table.rows).collect()
}

/// The first column of every table with this label.
pub fn listed(label: &str) -> Vec<Vec<String>> {
    rows(label).into_iter().map(|mut cells| cells.remove(0)).collect()
}

impl Page {
    pub fn parse(path: &str, source: &str) -> Self {
        let mut page = Self { path: path.to_owned(), ..Self::default() };
        let image = regex::Regex::new(r#"(?:src|href)="([^"]*)""#).unwrap();
        let (mut text, mut label, mut cells, mut spans) = (String::new(), vec![], vec![], vec![]);
        for (event, range) in Parser::new_ext(source, Options::ENABLE_TABLES).into_offset_iter() {
            let place = || format!("{path}:{}", source[..range.start].matches('\n').count() + 1);
            match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    let fence =
                        if let CodeBlockKind::Fenced(fence) = &kind { &**fence } else { "" };
                    page.blocks.push(Block::new(place(), fence));
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) => {
                    page.blocks.last_mut().unwrap().text = text.clone()
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::Text(more) => text += &more,
                Event::Code(code) => {
                    text += &code;
                    spans.push(code.to_string());
                    page.spans.push((place(), code.to_string()));
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push((place(), dest_url.to_string()));
                }
                Event::Html(html) | Event::InlineHtml(html) => {
                    page.links.extend(image.captures_iter(&html).map(|at| (place(), at[1].into())));
                    let comment = html.trim().strip_prefix("<!--").unwrap_or_default();
                    let words = comment.trim_end_matches("-->").split_whitespace();
                    label = words.map(String::from).collect();
                }
                Event::Start(Tag::Table(_)) => {
                    let label = std::mem::take(&mut label);
                    page.tables.push(Table { place: place(), label, rows: Vec::new() });
                }
                Event::Start(Tag::TableRow) => cells.clear(),
                Event::Start(Tag::TableCell) => spans.clear(),
                Event::End(TagEnd::TableCell) => cells.push(spans.clone()),
                Event::End(TagEnd::TableRow) => {
                    page.tables.last_mut().unwrap().rows.push(cells.clone());
                }
                _ => {}
            }
        }
        page
    }
}

impl Block {
    fn new(place: String, fence: &str) -> Self {
        let (options, kind): (Vec<_>, Vec<_>) =
            fence.split_whitespace().partition(|word| word.contains('='));
        let options = options.iter().filter_map(|option| option.split_once('='));
        let options = options.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Self { place, kind: kind.join(" "), options, text: String::new() }
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }
}
