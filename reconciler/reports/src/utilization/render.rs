//! The report as text, HTML, CSV and JSON.

use std::collections::BTreeMap;

use fairsync_model::text::{excerpt, grouped};
use fairsync_model::{Decimal, MILLION, Time, stamp};
use fairsync_policy::Energy;
use maud::{Markup, html};
use serde::{Serialize, Serializer};

use super::figures::*;
use super::{By, Period, Report, Row};
use crate::csv::{self, Cell};
use crate::document::{self, Block};
use crate::html::{self as web, Bar, BarChart, LineChart, Series};
use crate::table::Table;
use crate::{BOLD, DIM, paint};

const MOST_BARS: usize = 12;
const ALIGNMENT: &str = "lrrrrrrrrrr";

/// A title, a figure, and how people read it.
type Column = (&'static str, Figure, fn(Option<Decimal>) -> String);

const TABLES: [(&str, &[Column]); 2] = [
    (
        "Requested and used",
        &[
            ("Core h", CORE_HOURS, amount),
            ("CPU h", CPU_HOURS, amount),
            ("CPU eff.", CPU_EFFICIENCY, share),
            ("Coverage", CPU_COVERAGE, share),
            ("GiB h", GIB_HOURS, amount),
            ("Peak GiB h", PEAK_GIB_HOURS, amount),
            ("Memory eff.", MEMORY_EFFICIENCY, share),
            ("Coverage", MEMORY_COVERAGE, share),
            ("GPU h", GPU_HOURS, amount),
            ("Records", RECORDS, amount),
        ],
    ),
    (
        "Energy and savings",
        &[
            ("kWh", ENERGY, amount),
            ("Coverage", ENERGY_COVERAGE, share),
            ("kg CO₂", CO2, amount),
            ("Coverage", CO2_COVERAGE, share),
            ("Spare core h", SPARE_CORE_HOURS, amount),
            ("Spare GiB h", SPARE_GIB_HOURS, amount),
            ("Spare kWh", SPARE_ENERGY, amount),
            ("Spare kg CO₂", SPARE_CO2, amount),
        ],
    ),
];

fn amount(figure: Option<Decimal>) -> String {
    let Some(millionths) = figure.map(Decimal::millionths) else { return "unknown".to_owned() };
    let grain = match millionths {
        1..5_000 => return "<0.01".to_owned(),
        ..100_000_000 => MILLION / 100,
        _ => MILLION,
    };
    grouped(Decimal::from_millionths(millionths.saturating_add(grain / 2) / grain * grain))
}

/// A part is never rounded to none or to all.
fn share(figure: Option<Decimal>) -> String {
    match figure.map(Decimal::millionths) {
        None => "unknown".to_owned(),
        Some(1..5_000) => "<1%".to_owned(),
        Some(995_000..MILLION) => ">99%".to_owned(),
        Some(millionths) => format!("{}%", grouped(millionths.saturating_add(5_000) / 10_000)),
    }
}

impl Row {
    fn label(&self, by: By) -> String {
        self.name.clone().unwrap_or_else(|| format!("(no {})", by.name()))
    }
}

impl Report {
    fn title(&self) -> String {
        format!("Utilization at {}", self.site)
    }

    fn dates(&self) -> String {
        let [from, to] = [self.period.from, self.period.to].map(|time| time.format("%F %R"));
        format!("From {from} to {to} UTC")
    }

    /// With the figures that the policy puts into them.
    fn formulas(&self) -> Vec<String> {
        let declared =
            self.energy.iter().map(|(name, energy)| format!("Cluster {name}: {energy}."));
        FORMULAS.map(str::to_owned).into_iter().chain(declared).collect()
    }

    /// The header, and the rows with a last one for the total.
    fn table(&self, by: By, columns: &[Column]) -> (Vec<&'static str>, Vec<Vec<String>>) {
        let header = ["Name"].into_iter().chain(columns.iter().map(|column| column.0));
        let rows = self.rows(by).iter().map(|row| (row.label(by), &row.totals));
        let rows = rows.chain([("(total)".to_owned(), &self.total)]).map(|(label, totals)| {
            let cells = columns.iter().map(|(_, figure, show)| show(figure(totals)));
            [label].into_iter().chain(cells).collect()
        });
        (header.collect(), rows.collect())
    }

    pub fn text(&self, parts: &[By]) -> String {
        let mut out = format!("{}\n{}\n\n", paint(BOLD, &self.title()), self.dates());
        for &by in parts {
            for (title, columns) in TABLES {
                let (header, rows) = self.table(by, columns);
                let mut table = Table::new(ALIGNMENT);
                table.row(DIM, header);
                for row in rows {
                    table.row(Default::default(), row.iter().map(|cell| excerpt(cell, 60)));
                }
                let title = paint(BOLD, &format!("{title}, by {}", by.name()));
                out += &format!("{title}\n{}\n", table.render("  "));
            }
        }
        let lists = [("Notes", self.notes.clone()), ("Formulas", self.formulas())];
        let blocks =
            lists.into_iter().filter(|list| !list.1.is_empty()).flat_map(|(title, items)| {
                let items = items.into_iter().map(|item| vec![document::text(item)]);
                [Block::Heading(2, vec![document::own(title)]), Block::List(items.collect())]
            });
        out + &document::terminal(&blocks.collect::<Vec<_>>())
    }

    pub fn html(&self, parts: &[By]) -> String {
        let total = &self.total;
        let covering = |coverage: Figure| format!("coverage {}", share(coverage(total)));
        let tiles = [
            (
                "Core hours",
                amount(CORE_HOURS(total)),
                format!("GPU hours: {}", amount(GPU_HOURS(total))),
            ),
            ("CPU efficiency", share(CPU_EFFICIENCY(total)), covering(CPU_COVERAGE)),
            ("Memory efficiency", share(MEMORY_EFFICIENCY(total)), covering(MEMORY_COVERAGE)),
            ("Energy, kWh", amount(ENERGY(total)), covering(ENERGY_COVERAGE)),
            ("CO₂, kg", amount(CO2(total)), covering(CO2_COVERAGE)),
            ("Spare core hours", amount(SPARE_CORE_HOURS(total)), covering(CPU_COVERAGE)),
        ];
        let body = html! {
            p.dim { (self.dates()) }
            nav {
                @for by in parts { a href={ "#" (by.name()) } { "By " (by.name()) } }
                a href="#formulas" { "Formulas" }
            }
            (web::tiles(&tiles))
            (self.cores_over_time())
            @if !self.notes.is_empty() { h2 { "Notes" } (web::list(&self.notes)) }
            @for &by in parts { (self.section(by)) }
            h2 id="formulas" { "Formulas" }
            (web::list(&self.formulas()))
        };
        web::page(&self.title(), body)
    }

    fn cores_over_time(&self) -> Markup {
        let line = |(label, hours): (&str, Figure)| {
            let mean = |(slice, totals): &(Period, Totals)| {
                let per_hour = 3_600.0 / slice.seconds() as f64;
                (slice.from, hours(totals).map(|hours| hours.to_f64() * per_hour))
            };
            Series {
                label: label.into(),
                points: self.slices.iter().map(mean).collect(),
                steps: true,
            }
        };
        let mut lines = vec![("Requested", CORE_HOURS), ("Used", CPU_HOURS)];
        if CPU_COVERAGE(&self.total).is_some_and(|part| Decimal::ZERO < part && part < Decimal::ONE)
        {
            lines.push(("Requested by jobs with a CPU time", MEASURED_CORE_HOURS));
        }
        let Period { from, to } = self.period;
        LineChart { title: "Mean cores", from, to, series: lines.into_iter().map(line).collect() }
            .render()
    }

    fn section(&self, by: By) -> Markup {
        let rows = self.rows(by);
        let bar = |row: &Row| Bar {
            label: row.label(by),
            values: [CORE_HOURS, CPU_HOURS]
                .map(|hours| hours(&row.totals).map(Decimal::to_f64))
                .into(),
        };
        let title = match rows.len() {
            ..=MOST_BARS => "Core hours".to_owned(),
            all => format!("Core hours: the largest {MOST_BARS} of {}", grouped(all)),
        };
        let bars = rows.iter().take(MOST_BARS).map(bar).collect();
        let cells = |row: &Vec<String>| row.iter().map(|cell| web::text(cell)).collect();
        html! {
            h2 id=(by.name()) { "By " (by.name()) }
            (BarChart { title: &title, series: &["Requested", "Used, where measured"], bars }.render())
            @for (caption, columns) in TABLES {
                @let (header, rows) = self.table(by, columns);
                (web::table(caption, ALIGNMENT, &header, &rows.iter().map(cells).collect::<Vec<_>>()))
            }
        }
    }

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
