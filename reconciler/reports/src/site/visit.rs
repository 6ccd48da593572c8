//! What a reader asked for, and who they are.

use chrono::NaiveDate;
use fairsync_model::{Cause, Outcome, Time};

use super::Range;

/// One request for a page.
#[derive(Clone)]
pub struct Visit {
    pub place: Place,
    pub audience: Audience,
    pub range: Range,
    pub group: Option<String>,
    /// The groups above it that the reader may see, from the top down.
    pub above: Vec<String>,
    /// A part of the names of the groups to list.
    pub search: Option<String>,
    /// Which part of a long list of groups, from 0.
    pub page: usize,
    /// The same for grants.
    pub grants_page: usize,
    /// The day whose plan is to be explained.
    pub day: Option<NaiveDate>,
    pub filter: Filter,
    /// Sentences that go above all else.
    pub remarks: Vec<String>,
}

/// The kinds of page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Front,
    Group,
    Explanation,
    History,
    Statement,
}

/// Whom a page is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Operators,
    /// They see some groups, and nothing of how the site is run.
    Viewers,
    /// They get no links, and no setting's value.
    Public,
}

/// Which changes the history lists.
#[derive(Clone, Default)]
pub struct Filter {
    pub rule: Option<String>,
    pub cause: Option<Cause>,
    pub outcome: Option<Outcome>,
    pub start: Option<Bookmark>,
}

/// A place in the history, which new changes do not move.
#[derive(Clone, Copy)]
pub struct Bookmark {
    pub time: Time,
    /// How many changes of that second come before it, newest first.
    pub skip: usize,
}

impl Filter {
    /// Those that can be chosen.
    pub const OUTCOMES: [Outcome; 4] =
        [Outcome::Applied, Outcome::Failed, Outcome::Pending, Outcome::Released];
}

impl Visit {
    /// With nothing chosen.
    pub fn new(place: Place, audience: Audience, range: Range) -> Self {
        Self {
            place,
            audience,
            range,
            group: None,
            above: Vec::new(),
            search: None,
            page: 0,
            grants_page: 0,
            day: None,
            filter: Filter::default(),
            remarks: Vec::new(),
        }
    }
}
