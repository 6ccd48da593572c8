//! The report for people: as text and HTML.

use fairsync_model::text::{excerpt, grouped};
use fairsync_model::{Decimal, MILLION};
use maud::{Markup, html};

use super::figures::*;
use super::{By, Period, Report, Row};
use crate::document::{self, Block};
use crate::html::{self as web, Bar, BarChart, LineChart, Series};
use crate::numbers::rounded;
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
    match figure {
        None => "unknown".to_owned(),
        Some(tiny) if (1..5_000).contains(&tiny.millionths()) => "<0.01".to_owned(),
        Some(number) => rounded(number),
    }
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
        let name = self.name.clone().unwrap_or_else(|| format!("(no {})", by.name()));
        // An en space, which a page does not swallow.
        "\u{2002}\u{2002}".repeat(self.above.len()) + &name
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

    fn tables(&self) -> impl Iterator<Item = (String, &'static [Column])> {
        const CHARGE: &[Column] = &[("Hours", CHARGE_HOURS, amount)];
        let charge = self.currency.as_ref().map(|unit| (format!("Charge in {unit}-hours"), CHARGE));
        charge.into_iter().chain(TABLES.map(|(title, columns)| (title.to_owned(), columns)))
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
            for (title, columns) in self.tables() {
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
        let rows: Vec<_> = self.rows(by).iter().filter(|row| row.above.is_empty()).collect();
        let bar = |row: &&Row| Bar {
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
            @for (caption, columns) in self.tables() {
                @let (header, rows) = self.table(by, columns);
                (web::table(&caption, ALIGNMENT, &header, &rows.iter().map(cells).collect::<Vec<_>>()))
            }
        }
    }
}
