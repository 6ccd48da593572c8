//! A problem in a file, with its place and the way out.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use fairsync_model::text::{printable, some_of};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// A stretch of one line. Lines and columns count from 1, in characters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub length: usize,
    /// The line's text.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: Severity,
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
    pub hint: String,
    /// The other half of a clash.
    pub other: Option<Place>,
}

impl Place {
    /// For a problem with a file as a whole.
    pub fn whole(file: &str) -> Self {
        Self { file: file.to_owned(), line: 1, column: 1, length: 0, text: String::new() }
    }
}

impl Diagnostic {
    pub fn error(place: Place, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let (message, hint) = (printable(&message.into()), printable(&hint.into()));
        Self { severity: Severity::Error, place, message, hint, other: None }
    }

    pub fn warning(place: Place, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(place, message, hint) }
    }

    pub fn with_other(self, other: Place) -> Self {
        Self { other: Some(other), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The problem on one line, for logs and status.
    pub fn one_line(&self) -> String {
        let Place { file, line, column, .. } = &self.place;
        format!("{}:{line}:{column}: {}; {}", printable(file), self.message, self.hint)
    }

    /// The problem with its lines quoted, in a compiler's manner and colours.
    pub fn render(&self) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let mut groups = vec![
            Group::with_title(level.primary_title(&self.message)).element(snippet(&self.place)),
        ];
        if let Some(other) = &self.other {
            let title = Level::NOTE.secondary_title("the other one is here");
            groups.push(Group::with_title(title).element(snippet(other)));
        }
        groups.push(Group::with_title(Level::HELP.secondary_title(&self.hint)));
        Renderer::styled().render(&groups)
    }
}

fn snippet(place: &Place) -> Snippet<'_, annotate_snippets::Annotation<'_>> {
    let offset = |characters| {
        place.text.char_indices().nth(characters).map_or(place.text.len(), |(index, _)| index)
    };
    let span = offset(place.column - 1)..offset(place.column - 1 + place.length);
    Snippet::source(&place.text)
        .path(printable(&place.file))
        .line_start(place.line)
        .annotation(AnnotationKind::Primary.span(span))
}

/// The known word closest to `word`, if one is close enough to be a slip.
pub(crate) fn closest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = word.to_lowercase();
    known
        .iter()
        .filter(|name| name.len().abs_diff(word.len()) <= 4)
        // A distance costs the square of the length, and this is only a hint.
        .take(1_000_000 / word.len().max(1).pow(2))
        .map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), *name))
        .min()
        .filter(|(distance, _)| *distance <= (word.len() / 3).max(1))
        .map(|(_, name)| name)
}

/// A hint for an unknown word: the nearest known one, or else the choices.
pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match closest(word, &known) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "none is defined".to_owned(),
        None if known.len() <= 24 => format!("choose from {}", known.join(", ")),
        None => format!("choose from {}", some_of(&known)),
    }
}
