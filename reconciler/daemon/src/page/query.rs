//! The parameters in a page's address.

use std::collections::BTreeMap;

use axum::extract::RawQuery;
use fairsync_engine::ledger::Pin;
use fairsync_model::{now, parse_time};
use fairsync_reports::site::Range;

use super::response::Failure;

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

    pub fn range(&self) -> Result<Range, Failure> {
        Range::read(self.get("range"), self.get("from"), self.get("to"), now())
            .map_err(Failure::BadRequest)
    }

    pub fn pin(&self) -> Result<Pin, Failure> {
        let Some(at) = self.get("at") else { return Ok(Pin::Latest) };
        let at = parse_time(at).map_err(Failure::BadRequest)?;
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
