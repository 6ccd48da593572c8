//! What happened in one history, and what went wrong.

use std::fmt;

use crate::coverage::Coverage;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Invariant {
    Allow,
    Range,
    MaxStep,
    MinChange,
    DecreaseAfter,
    StaleAfter,
    Suspension,
    Release,
    Rollback,
    Sharing,
    Accounts,
    Retention,
    Readers,
    DryRun,
    ValidPolicy,
    State,
    Journal,
    Converges,
    Quiet,
    NoCrash,
}

#[derive(Default)]
pub struct Story {
    pub lines: Vec<String>,
    pub coverage: Coverage,
    /// Only the first, since the rest may follow from it.
    pub breach: Option<(Invariant, String)>,
}

impl Story {
    pub fn tell(&mut self, line: String) {
        if self.breach.is_none() {
            self.lines.push(line);
        }
    }

    pub fn require(&mut self, invariant: Invariant, holds: bool, why: impl FnOnce() -> String) {
        if !holds && self.breach.is_none() {
            self.breach = Some((invariant, why()));
        }
    }
}

impl fmt::Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        self.breach.iter().try_for_each(|(what, why)| writeln!(f, "BROKEN: {what:?}: {why}"))
    }
}
