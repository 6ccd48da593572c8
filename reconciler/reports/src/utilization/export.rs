//! The report for programs: as CSV and JSON.

use std::collections::BTreeMap;

use fairsync_model::{Time, stamp};
use fairsync_policy::Energy;
use serde::{Serialize, Serializer};

use super::figures::{ALL, CHARGE_HOURS, FORMULAS, Sum, Totals};
use super::{By, Report, Row};
use crate::csv::{self, Cell};

impl Report {
    /// Notes and formulas are rows too, so that the file is one table.
    pub fn csv(&self, parts: &[By]) -> String {
        // A site without prices or a tree has no use for these columns.
        let is_nested = self.rows(By::Group).iter().any(|row| !row.above.is_empty());
        let more = [self.currency.as_ref().map(|_| "charge_hours"), is_nested.then_some("parent")];
        let header = ["kind", "name", "from", "to"].into_iter().chain(ALL.map(|figure| figure.0));
        let header = header.chain(more.into_iter().flatten());
        let line = |kind: &str, row: Option<&Row>, totals: &Totals| {
            let (from, to) = (stamp(self.period.from), stamp(self.period.to));
            let name = row.and_then(|row| row.name.as_deref()).unwrap_or_default();
            let parent = row.and_then(|row| row.above.first()).map_or("", String::as_str);
            let start = [kind, name, &from, &to].map(Cell::text);
            let end =
                [more[0].map(|_| CHARGE_HOURS(totals).into()), more[1].map(|_| Cell::text(parent))];
            let figures = ALL.map(|figure| figure.1(totals).into());
            start.into_iter().chain(figures).chain(end.into_iter().flatten()).collect::<Vec<_>>()
        };
        let rows = parts.iter().flat_map(|&by| {
            self.rows(by).iter().map(move |row| line(by.name(), Some(row), &row.totals))
        });
        let remarks = [("note", self.notes.clone()), ("formula", self.formulas())];
        let remarks = remarks.into_iter().flat_map(|(kind, texts)| {
            texts.into_iter().map(move |text| vec![Cell::text(kind), Cell::Text(text)])
        });
        csv::write(
            &header.collect::<Vec<_>>(),
            rows.chain([line("total", None, &self.total)]).chain(remarks),
        )
    }

    pub fn json(&self, parts: &[By]) -> impl Serialize + Send {
        let named = |by| {
            let rows = self.rows(by).iter();
            rows.map(|row| Named {
                name: row.name.as_deref(),
                parent: row.above.first(),
                totals: &row.totals,
            })
            .collect()
        };
        Json {
            site: &self.site,
            from: self.period.from,
            to: self.period.to,
            total: &self.total,
            by: parts.iter().map(|&by| (by.name(), named(by))).collect(),
            energy: self.energy.iter().map(|(name, energy)| (&**name, energy)).collect(),
            notes: &self.notes,
            formulas: &FORMULAS,
        }
    }
}

#[derive(Serialize)]
struct Json<'a> {
    site: &'a str,
    from: Time,
    to: Time,
    total: &'a Totals,
    by: BTreeMap<&'static str, Vec<Named<'a>>>,
    energy: BTreeMap<&'a str, &'a Energy>,
    notes: &'a [String],
    formulas: &'a [&'static str],
}

#[derive(Serialize)]
struct Named<'a> {
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<&'a String>,
    #[serde(flatten)]
    totals: &'a Totals,
}

impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let charge =
            (self.get(Sum::WithCharge).bits() > 0).then_some(("charge_hours", CHARGE_HOURS));
        serializer
            .collect_map(ALL.into_iter().chain(charge).map(|(name, figure)| (name, figure(self))))
    }
}
