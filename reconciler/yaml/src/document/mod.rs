//! One file that has been read, and the problems found in it so far.

mod convert;
mod patterns;
mod violations;

use fairsync_model::text::without_mark;
use serde::de::DeserializeOwned;

pub use patterns::Refusal;

use crate::allowance::{Allowance, Resource};
use crate::schema::Schema;
use crate::tree::{self, LARGEST_FILE, Node, Size, Spot};
use crate::{Diagnostic, Place};

/// More than anyone reads, and a bound on the work that a broken file can cause.
const MOST_DIAGNOSTICS: usize = 500;

/// The way from the top of a document to one value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(Vec<String>);

impl Path {
    pub fn root() -> Self {
        Self::default()
    }

    /// The path to a key or index below this one.
    pub fn at(&self, step: impl ToString) -> Self {
        Self(self.0.iter().cloned().chain([step.to_string()]).collect())
    }
}

pub struct Document {
    file: String,
    text: String,
    /// Where each line starts in `text`.
    lines: Vec<u32>,
    root: Node,
    allowance: Allowance,
    pub diagnostics: Vec<Diagnostic>,
}

impl Document {
    /// Reads `text`. The value is absent only when nothing can be made of the file.
    pub fn read<T: DeserializeOwned>(file: &str, text: &str, schema: &Schema) -> (Self, Option<T>) {
        Self::read_within(file, text, schema, Allowance::default())
    }

    /// Likewise, for one of several files.
    pub fn read_within<T: DeserializeOwned>(
        file: &str,
        text: &str,
        schema: &Schema,
        allowance: Allowance,
    ) -> (Self, Option<T>) {
        let mut document = Self {
            file: file.to_owned(),
            text: String::new(),
            allowance,
            lines: Vec::new(),
            root: Node::default(),
            diagnostics: Vec::new(),
        };
        if text.len() > LARGEST_FILE {
            document.diagnostics.push(Self::too_large(file));
            return (document, None);
        }
        let text = without_mark(text).replace("\r\n", "\n").replace('\r', "\n");
        let starts = text
            .split_inclusive('\n')
            .scan(0, |next, line| Some(std::mem::replace(next, *next + line.len() as u32)));
        document.lines = starts.collect();
        let (root, problems) = tree::parse(&text);
        document.text = text;
        document.report_all(problems);
        let value = root.and_then(|(root, size)| document.interpret(root, size, schema));
        (document, value)
    }

    pub fn too_large(file: &str) -> Diagnostic {
        let message = format!("the file is larger than {} MiB", LARGEST_FILE >> 20);
        Diagnostic::error(Place::whole(file), message, "is it the right file?")
    }

    fn interpret<T: DeserializeOwned>(
        &mut self,
        root: Node,
        size: Size,
        schema: &Schema,
    ) -> Option<T> {
        self.spend(&Path::root(), Resource::Values, size.nodes)?;
        self.spend(&Path::root(), Resource::Text, size.text)?;
        let (mut json, problems) = convert::to_json(&root, schema.json());
        self.report_all(problems);
        self.root = root;
        violations::report_and_remove(self, schema, &mut json);
        self.typed(&Path::root(), serde_json::from_value(json))
    }

    /// The schema has passed the value, so a failure is one that was reported before.
    pub(crate) fn typed<T>(&mut self, path: &Path, read: serde_json::Result<T>) -> Option<T> {
        match read {
            Ok(value) => Some(value),
            Err(_) if self.has_errors() => None,
            Err(error) => {
                self.error(path, error.to_string(), "compare the file with its schema");
                None
            }
        }
    }

    /// Takes from the allowance, or reports at `path` that too little is left.
    pub fn spend(&mut self, path: &Path, resource: Resource, amount: usize) -> Option<()> {
        let outcome = self.allowance.spend(resource, amount);
        outcome.map_err(|(message, hint)| self.error(path, message, hint)).ok()
    }

    fn report_all(&mut self, problems: Vec<tree::Problem>) {
        for problem in problems.into_iter().take(MOST_DIAGNOSTICS) {
            let new = if problem.is_error { Diagnostic::error } else { Diagnostic::warning };
            let mut diagnostic = new(self.locate(problem.spot), problem.message, problem.hint);
            diagnostic.other = problem.other.map(|spot| self.locate(spot));
            self.report(diagnostic);
        }
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        // An error is never dropped in favour of warnings.
        if self.diagnostics.len() < MOST_DIAGNOSTICS
            || (diagnostic.is_error() && !self.has_errors())
        {
            self.diagnostics.push(diagnostic);
        }
    }

    /// Whether further diagnostics would be dropped, so that costly hints can be spared.
    pub fn is_full(&self) -> bool {
        self.diagnostics.len() >= MOST_DIAGNOSTICS && self.has_errors()
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// Reports an error at the value under `path`.
    pub fn error(&mut self, path: &Path, message: impl Into<String>, hint: impl Into<String>) {
        self.report(Diagnostic::error(self.place(path), message, hint));
    }

    /// Reports an error at the last key of `path`.
    pub fn key_error(&mut self, path: &Path, message: impl Into<String>, hint: impl Into<String>) {
        self.report(Diagnostic::error(self.key_place(path), message, hint));
    }

    /// Reports an error at the value under `path`, and shows the one under `other` beside it.
    pub fn clash(&mut self, path: &Path, other: &Path, message: String, hint: &str) {
        let error = Diagnostic::error(self.place(path), message, hint);
        self.report(error.with_other(self.place(other)));
    }

    /// Reports each of `keys` under `path` that is there, although nothing would use it.
    pub fn forbid(&mut self, path: &Path, keys: &[&str], because: &str) {
        for key in self.keys(path).iter().filter(|key| keys.contains(&key.as_str())) {
            self.key_error(&path.at(key), format!("`{key}` has no meaning {because}"), "remove it");
        }
    }

    pub fn warn(&mut self, path: &Path, message: impl Into<String>, hint: impl Into<String>) {
        self.report(Diagnostic::warning(self.key_place(path), message, hint));
    }

    /// Whether the file has something under `path`, be it faulty or under a misspelt key.
    pub fn mentions(&self, path: &Path) -> bool {
        let (node, depth) = self.descend(path);
        match &path.0[depth..] {
            [] => true,
            [key] => node.meant.iter().any(|meant| meant == key),
            _ => false,
        }
    }

    /// The keys that the file has under `path`, with those of faulty entries.
    pub fn keys(&self, path: &Path) -> Vec<String> {
        let (node, depth) = self.descend(path);
        if depth < path.0.len() { Vec::new() } else { node.keys().map(str::to_owned).collect() }
    }

    /// Frees what is under a top-level key, once nothing in it is left to report on.
    pub fn forget(&mut self, key: &str) {
        if let Some(node) = self.root.child_mut(key) {
            node.content = tree::Content::Null;
        }
    }

    /// The place of the value under `path`, or of the nearest thing above it.
    pub fn place(&self, path: &Path) -> Place {
        self.locate(self.descend(path).0.value_spot())
    }

    pub fn key_place(&self, path: &Path) -> Place {
        let node = self.descend(path).0;
        self.locate(node.key_spot.unwrap_or(node.spot))
    }

    fn descend(&self, path: &Path) -> (&Node, usize) {
        let mut node = &self.root;
        for (depth, step) in path.0.iter().enumerate() {
            match node.child(step) {
                Some(child) => node = child,
                None => return (node, depth),
            }
        }
        (node, path.0.len())
    }

    fn locate(&self, spot: Spot) -> Place {
        // A problem found at the very end of the file belongs to its last line.
        let line = (spot.line as usize).clamp(1, self.lines.len().max(1));
        let rest = self.lines.get(line - 1).map_or("", |&start| &self.text[start as usize..]);
        let shown = |c: char| if c.is_control() && c != '\t' { '\u{fffd}' } else { c };
        Place {
            file: self.file.clone(),
            line,
            column: spot.column.max(1) as usize,
            length: spot.length as usize,
            text: rest.chars().take_while(|&c| c != '\n').take(2_000).map(shown).collect(),
        }
    }
}
