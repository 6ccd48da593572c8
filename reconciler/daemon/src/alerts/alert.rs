//! One message about the problems that started or ended.

use fairsync_model::text::{count, printable};
use fairsync_model::{Problem, Time, now};
use serde::Serialize;

#[derive(Serialize)]
pub struct Alert<'a> {
    pub site: &'a str,
    pub time: Time,
    pub started: Vec<&'a Problem>,
    pub resolved: Vec<&'a Problem>,
    /// All that are open now.
    pub problems: &'a [Problem],
}

pub fn only_in<'a>(these: &'a [Problem], those: &[Problem]) -> Vec<&'a Problem> {
    these.iter().filter(|one| !those.iter().any(|other| other.is(one))).collect()
}

impl<'a> Alert<'a> {
    pub fn between(site: &'a str, told: &'a [Problem], problems: &'a [Problem]) -> Self {
        Self {
            site,
            time: now(),
            started: only_in(problems, told),
            resolved: only_in(told, problems),
            problems,
        }
    }

    pub fn subject(&self) -> String {
        let state = if self.problems.is_empty() {
            "all is well".to_owned()
        } else {
            count(self.problems.len(), "problem")
        };
        format!("fairsync at {}: {state}", self.site)
    }

    pub fn body(&self) -> String {
        let lines = |label, problems: &[&Problem]| -> String {
            problems.iter().map(|p| format!("{label}: {}\n", printable(&p.text))).collect()
        };
        lines("New", &self.started) + &lines("Resolved", &self.resolved)
    }
}
