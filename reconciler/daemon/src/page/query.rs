//! The parameters in a page's address.

use std::collections::BTreeMap;

use axum::extract::RawQuery;
use fairsync_engine::ledger::Pin;
use fairsync_model::{Cause, now, parse_time};
use fairsync_reports::site::{Audience, Bookmark, Filter, Place, Range, Visit};

use super::response::Failure;

/// Of pages to turn, or changes to skip.
const LARGEST_COUNT: usize = 100_000;

/// A form sends its empty fields too; they count as absent.
pub struct Query(BTreeMap<String, String>);

impl Query {
    pub fn new(RawQuery(query): RawQuery) -> Self {
        let query = query.unwrap_or_default();
        let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
        Self(pairs.filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn need(&self, key: &str) -> Result<&str, Failure> {
        self.get(key).ok_or_else(|| Failure::BadRequest(format!("`{key}` is missing")))
    }

    /// What is asked about. That is enough to offer the form again after a mistake in the rest.
    pub fn subject(&self, place: Place, audience: Audience) -> Visit {
        let mut visit = Visit::new(place, audience, Range::up_to(now()));
        let text = |key| self.get(key).map(str::to_owned);
        match place {
            Place::Front => visit.search = self.get("q").map(|part| part.trim().to_owned()),
            Place::Group => visit.group = text("name"),
            Place::History => (visit.group, visit.filter.rule) = (text("group"), text("rule")),
            Place::Explanation | Place::Statement => visit.group = text("group"),
        }
        let at = self.get("at").and_then(|at| parse_time(at).ok());
        Visit { day: at.map(|at| at.date_naive()), ..visit }
    }

    pub fn complete(&self, mut visit: Visit) -> Result<Visit, Failure> {
        visit.range = Range::read(self.get("range"), self.get("from"), self.get("to"), now())
            .map_err(Failure::BadRequest)?;
        visit.page = self.count("page")?.saturating_sub(1);
        visit.grants_page = self.count("grants")?.saturating_sub(1);
        if visit.place == Place::History {
            let before = self.get("before").map(parse_time).transpose();
            let skip = self.count("skip")?;
            visit.filter = Filter {
                cause: self.choice("cause", &Cause::ALL, |cause| cause.name())?,
                outcome: self.choice("outcome", &Filter::OUTCOMES, |outcome| outcome.name())?,
                start: before.map_err(Failure::BadRequest)?.map(|time| Bookmark { time, skip }),
                ..visit.filter
            };
        }
        Ok(visit)
    }

    fn count(&self, key: &str) -> Result<usize, Failure> {
        let count = self.get(key).unwrap_or("0").parse().ok().filter(|&n| n <= LARGEST_COUNT);
        count.ok_or_else(|| {
            Failure::BadRequest(format!("`{key}` is a number up to {LARGEST_COUNT}"))
        })
    }

    fn choice<T: Copy>(
        &self,
        key: &str,
        all: &[T],
        name: fn(&T) -> &'static str,
    ) -> Result<Option<T>, Failure> {
        let Some(given) = self.get(key) else { return Ok(None) };
        let names = Vec::from_iter(all.iter().map(name)).join(", ");
        let found = all.iter().find(|one| name(one) == given).copied();
        found.map(Some).ok_or_else(|| Failure::BadRequest(format!("`{key}` is one of {names}")))
    }

    /// A date asks for the last plan of that day.
    pub fn pin(&self) -> Result<Pin, Failure> {
        let Some(at) = self.get("at") else { return Ok(Pin::Latest) };
        let at = Range::end_of(at).map_err(Failure::BadRequest)?;
        match self.get("plan") {
            None => Ok(Pin::At(at)),
            Some("first") => Ok(Pin::FirstOf(at)),
            Some(id) => id
                .parse()
                .map(|id| Pin::Exactly(at, id))
                .map_err(|_| Failure::BadRequest("`plan` is not a number".to_owned())),
        }
    }
}
