//! The report for programs: as CSV and JSON.

use std::collections::BTreeMap;

use fairsync_model::{Time, stamp};
use fairsync_policy::Energy;
use serde::{Serialize, Serializer};

use super::figures::{ALL, FORMULAS, Totals};
use super::{By, Report};
use crate::csv::{self, Cell};

impl Report {
    /// Notes and formulas are rows too, so that the file is one table.
    pub fn csv(&self, parts: &[By]) -> String {
        let header = ["kind", "name", "from", "to"].into_iter().chain(ALL.map(|figure| figure.0));
        let line = |kind: &str, name: Option<&str>, totals: &Totals| {
            let (from, to) = (stamp(self.period.from), stamp(self.period.to));
            let start = [kind, name.unwrap_or_default(), &from, &to].map(Cell::text);
            start.into_iter().chain(ALL.map(|figure| figure.1(totals).into())).collect::<Vec<_>>()
        };
        let rows = parts.iter().flat_map(|&by| {
            self.rows(by).iter().map(move |row| line(by.name(), row.name.as_deref(), &row.totals))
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
            rows.map(|row| Named { name: row.name.as_deref(), totals: &row.totals }).collect()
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
    #[serde(flatten)]
    totals: &'a Totals,
}

impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(ALL.map(|(name, figure)| (name, figure(self))))
    }
}
