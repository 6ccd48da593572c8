//! YAML text as a tree that remembers places. The only module that knows the YAML parser.
//!
//! It reads the parser's events and not its typed values, because `010`, `no` and `1.10` must
//! stay as they were written until the schema says whether they are names or numbers.

use std::collections::HashMap;
use std::sync::Arc;

use fairsync_model::text::excerpt;
use serde_saphyr::granit_parser::{Event, Marker, Parser, ScalarStyle, Span};

pub const LARGEST_FILE: usize = 2 << 20;
const DEEPEST: usize = 32;
/// Values in a file, with every alias expanded.
const MOST_NODES: usize = 200_000;
/// Text in a file, with every alias expanded.
const MOST_TEXT: usize = 4 * LARGEST_FILE;

#[derive(Clone, Copy, Debug, Default)]
pub struct Spot {
    pub line: u32,
    pub column: u32,
    pub length: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub spot: Spot,
    pub key_spot: Option<Spot>,
    pub content: Content,
    /// Keys that this map lacks, but for which it holds a misspelling.
    pub meant: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub enum Content {
    #[default]
    Null,
    Scalar {
        text: String,
        quoted: bool,
    },
    /// Shared, so that anchors and aliases cost no memory.
    List(Arc<Vec<Node>>),
    Map(Arc<indexmap::IndexMap<String, Node>>),
}

pub struct Problem {
    pub is_error: bool,
    pub spot: Spot,
    pub message: String,
    pub hint: String,
    pub other: Option<Spot>,
}

impl Spot {
    /// A file is too small for any of these to be cut short.
    fn at(mark: &Marker, length: usize) -> Self {
        Self { line: mark.line() as u32, column: mark.col() as u32 + 1, length: length as u32 }
    }
}

impl Problem {
    pub fn new(spot: Spot, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { is_error: true, spot, message: message.into(), hint: hint.into(), other: None }
    }
}

impl Node {
    fn new(spot: Spot, content: Content) -> Self {
        Self { spot, content, ..Self::default() }
    }

    pub fn child(&self, step: &str) -> Option<&Node> {
        match &self.content {
            Content::Map(entries) => entries.get(step),
            Content::List(items) => items.get(step.parse::<usize>().ok()?),
            _ => None,
        }
    }

    pub fn child_mut(&mut self, step: &str) -> Option<&mut Node> {
        match &mut self.content {
            Content::Map(entries) => Arc::make_mut(entries).get_mut(step),
            Content::List(items) => Arc::make_mut(items).get_mut(step.parse::<usize>().ok()?),
            _ => None,
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let entries = match &self.content {
            Content::Map(entries) => Some(entries),
            _ => None,
        };
        entries.into_iter().flat_map(|entries| entries.keys().map(String::as_str))
    }

    /// Where to point for a fault of the value. Only a scalar is short enough to underline.
    pub fn value_spot(&self) -> Spot {
        match self.content {
            Content::Scalar { .. } => self.spot,
            _ => self.key_spot.unwrap_or(self.spot),
        }
    }
}

/// The tree, unless the text is beyond repair, and all problems met on the way.
pub fn parse(text: &str) -> (Option<(Node, Size)>, Vec<Problem>) {
    let mut builder = Builder {
        events: Box::new(Parser::new_from_str(text).map(|event| {
            event.map_err(|error| {
                let spot = Spot::at(error.marker(), 1);
                let hint = if text.contains('\u{a0}') {
                    "the file has no-break spaces, as text copied from a page can; make them spaces"
                } else {
                    "check the indentation (spaces, no tabs), quotes and brackets here and on the lines above"
                };
                Box::new(Problem::new(spot, format!("this is not valid YAML: {}", error.info()), hint))
            })
        })),
        anchors: HashMap::new(),
        size: Size::default(),
        problems: Vec::new(),
    };
    let root = builder.document();
    let root = root.map_err(|problem| builder.problems.push(*problem)).ok();
    (root.map(|root| (root, builder.size)), builder.problems)
}

type Fatal<T> = Result<T, Box<Problem>>;

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub nodes: usize,
    pub text: usize,
    depth: usize,
}

struct Builder<'a> {
    events: Box<dyn Iterator<Item = Fatal<(Event<'a>, Span)>> + 'a>,
    anchors: HashMap<usize, (Node, Size)>,
    size: Size,
    problems: Vec<Problem>,
}

impl Builder<'_> {
    fn document(&mut self) -> Fatal<Node> {
        let mut root = None;
        while let Some(event) = self.events.next() {
            if !matches!(event?.0, Event::DocumentStart { .. }) {
                continue;
            }
            let node = self.node(0)?.filter(|node| !matches!(node.content, Content::Null));
            if let (Some(second), Some(_)) = (&node, &root) {
                let hint = "remove the `---` above, or move what follows into a file of its own";
                return Err(Problem::new(second.spot, "a second YAML document", hint).into());
            }
            root = root.or(node);
        }
        let hint = "restore its content, or delete the file";
        root.ok_or_else(|| Problem::new(Spot::default(), "the file is empty", hint).into())
    }

    /// The next value, or nothing at the end of a list or map.
    fn node(&mut self, depth: usize) -> Fatal<Option<Node>> {
        let Some((event, span)) = self.events.next().transpose()? else { return Ok(None) };
        let (start, end) = (span.start, span.end);
        let length =
            if start.line() == end.line() { end.col().saturating_sub(start.col()) } else { 1 };
        let spot = Spot::at(&start, length.max(1));
        let before = self.size;
        self.size.depth = depth;
        let anchor = event.anchor_id();
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema_tag("str")) {
            self.problems.push(Problem::new(
                spot,
                "YAML tags are not supported",
                "remove the `!tag`",
            ));
        }
        let tagged = event.tag().is_some();
        let content = match event {
            Event::Scalar { value, style, .. } => {
                self.grow(spot, Size { nodes: 1, text: value.len(), depth })?;
                let quoted = tagged || !matches!(style, ScalarStyle::Plain { .. });
                match &*value {
                    "" | "~" | "null" | "Null" | "NULL" if !quoted => Content::Null,
                    _ => Content::Scalar { text: value.into_owned(), quoted },
                }
            }
            Event::SequenceStart { .. } => {
                self.grow(spot, Size { nodes: 1, text: 0, depth })?;
                let items = std::iter::from_fn(|| self.node(depth + 1).transpose());
                let mut items: Vec<_> = items.collect::<Fatal<_>>()?;
                items.shrink_to_fit();
                Content::List(Arc::new(items))
            }
            Event::MappingStart { .. } => {
                self.grow(spot, Size { nodes: 1, text: 0, depth })?;
                self.map(depth + 1)?
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, spot, depth)?,
            _ => {
                self.size.depth = before.depth;
                return Ok(None);
            }
        };
        let node = Node::new(spot, content);
        if let Some(anchor) = anchor {
            let size = Size {
                nodes: self.size.nodes - before.nodes,
                text: self.size.text - before.text,
                depth: self.size.depth - depth,
            };
            self.anchors.insert(anchor, (node.clone(), size));
        }
        self.size.depth = self.size.depth.max(before.depth);
        Ok(Some(node))
    }

    fn alias(&mut self, anchor: usize, spot: Spot, depth: usize) -> Fatal<Content> {
        let Some((node, size)) = self.anchors.get(&anchor) else {
            let hint = "move the alias out of the value that it names";
            return Err(Problem::new(spot, "an alias refers to itself", hint).into());
        };
        let (content, size) = (node.content.clone(), *size);
        self.grow(spot, Size { depth: depth + size.depth, ..size })?;
        Ok(content)
    }

    fn grow(&mut self, spot: Spot, by: Size) -> Fatal<()> {
        self.size.nodes += by.nodes;
        self.size.text += by.text;
        self.size.depth = self.size.depth.max(by.depth);
        let message = if by.depth > DEEPEST {
            format!("values are nested more than {DEEPEST} deep")
        } else if self.size.nodes > MOST_NODES || self.size.text > MOST_TEXT {
            format!(
                "with its aliases expanded, the file holds more than {MOST_NODES} values or {} MiB",
                MOST_TEXT >> 20
            )
        } else {
            return Ok(());
        };
        Err(Problem::new(spot, message, "simplify the file").into())
    }

    fn map(&mut self, depth: usize) -> Fatal<Content> {
        let mut entries = indexmap::IndexMap::<String, Node>::new();
        let mut merged = Vec::new();
        while let Some(key) = self.node(depth)? {
            let mut value = self.node(depth)?.unwrap_or_default();
            value.key_spot = Some(key.spot);
            let Content::Scalar { text, quoted } = key.content else {
                self.problems.push(Problem::new(
                    key.spot,
                    "a key must be text",
                    "put it in quotes",
                ));
                continue;
            };
            if text == "<<" && !quoted {
                match value.content {
                    Content::List(sources) => merged.extend(Arc::unwrap_or_clone(sources)),
                    _ => merged.push(value),
                }
            } else if let Some(first) = entries.get(&text) {
                let message = format!("duplicate key `{}`", excerpt(&text, 60));
                let problem = Problem::new(key.spot, message, "keep one of the two");
                self.problems.push(Problem { other: first.key_spot, ..problem });
            } else {
                entries.insert(text, value);
            }
        }
        for source in merged {
            let Content::Map(inherited) = source.content else {
                let hint = "write `<<: *name`, where `&name` marks a map";
                self.problems.push(Problem::new(source.spot, "only a map can be merged", hint));
                continue;
            };
            for (key, value) in Arc::unwrap_or_clone(inherited) {
                entries.entry(key).or_insert(value);
            }
        }
        entries.shrink_to_fit();
        Ok(Content::Map(Arc::new(entries)))
    }
}
