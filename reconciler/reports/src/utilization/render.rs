//! The report for people: as text and HTML.

use std::cmp::Reverse;
use std::collections::BTreeSet;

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
/// In a table of a page.
const MOST_ROWS: usize = 200;
const MOST_WASTEFUL: usize = 5;
const ALIGNMENT: &str = "lrrrrrrrrrr";

/// A title, a figure, and how people read it.
type Column = (&'static str, Figure, fn(Option<Decimal>) -> String);

/// A title, the figure whose largest rows come first, and the columns.
type Layout<Title> = (Title, Figure, &'static [Column]);

const TABLES: [Layout<&str>; 2] = [
    (
        "Requested and used",
        CORE_HOURS,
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
        SPARE_CORE_HOURS,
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

/// A header, and rows.
type Cells = (Vec<&'static str>, Vec<Vec<String>>);

fn web_table(caption: &str, (header, rows): &Cells) -> Markup {
    let cells = |row: &Vec<String>| row.iter().map(|cell| web::text(cell)).collect();
    web::table(caption, ALIGNMENT, header, &Vec::from_iter(rows.iter().map(cells)))
}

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

    fn tables(&self) -> impl Iterator<Item = Layout<String>> {
        const CHARGE: &[Column] = &[("Hours", CHARGE_HOURS, amount)];
        let charge = self.currency.as_ref();
        let charge = charge.map(|unit| (format!("Charge in {unit}-hours"), CHARGE_HOURS, CHARGE));
        charge.into_iter().chain(TABLES.map(|(title, key, all)| (title.to_owned(), key, all)))
    }

    /// The `most` largest by `key`, each group after its parent.
    fn largest(&self, by: By, key: Figure, most: usize) -> Vec<&Row> {
        let mut rows = Vec::from_iter(self.rows(by));
        rows.sort_by_cached_key(|row| Reverse(key(&row.totals)));
        rows.truncate(most);
        Row::in_tree_order(rows)
    }

    /// The header, and the rows with a last one for the total.
    fn table(&self, by: By, rows: &[&Row], columns: &[Column]) -> Cells {
        let header = ["Name"].into_iter().chain(columns.iter().map(|column| column.0));
        let rows = rows.iter().map(|row| (row.label(by), &row.totals));
        let rows = rows.chain([("(total)".to_owned(), &self.total)]).map(|(label, totals)| {
            let cells = columns.iter().map(|(_, figure, show)| show(figure(totals)));
            [label].into_iter().chain(cells).collect()
        });
        (header.collect(), rows.collect())
    }

    /// Who holds the most beyond what their jobs need: of cores and of memory, by the finest of `parts`.
    fn waste(&self, parts: &[By]) -> Vec<(String, Cells)> {
        let Some(by) = [By::User, By::Group, By::Cluster].into_iter().find(|by| parts.contains(by))
        else {
            return Vec::new();
        };
        let parents: BTreeSet<_> = self.rows(by).iter().flat_map(|row| &row.above).collect();
        let is_leaf = |row: &&Row| row.name.as_ref().is_none_or(|name| !parents.contains(name));
        let kinds: [(_, _, Figure, Figure); 2] = [
            ("core", ["Spare core h", "CPU eff."], SPARE_CORE_HOURS, CPU_EFFICIENCY),
            ("GiB", ["Spare GiB h", "Memory eff."], SPARE_GIB_HOURS, MEMORY_EFFICIENCY),
        ];
        let table = |(unit, titles, spare, efficiency): (_, [_; 2], Figure, Figure)| {
            let all = spare(&self.total).filter(|&all| all > Decimal::ZERO)?;
            let mut rows = Vec::from_iter(self.rows(by).iter().filter(is_leaf));
            rows.retain(|row| spare(&row.totals) > Some(Decimal::ZERO));
            rows.sort_by_cached_key(|row| Reverse(spare(&row.totals)));
            let cells = |row: &&Row| {
                let own = spare(&row.totals);
                let part = own.and_then(|own| Decimal::from_f64(own.to_f64() / all.to_f64()));
                let name = row.label(by).trim_start_matches('\u{2002}').to_owned();
                vec![name, share(part), amount(own), share(efficiency(&row.totals))]
            };
            let title = format!(
                "Largest parts of {} spare {unit} hours, by {}",
                amount(Some(all)),
                by.name()
            );
            let header = vec!["Name", "Of all spare", titles[0], titles[1]];
            Some((title, (header, rows.iter().take(MOST_WASTEFUL).map(cells).collect())))
        };
        kinds.into_iter().filter_map(table).collect()
    }

    pub fn text(&self, parts: &[By]) -> String {
        let mut out = format!("{}\n{}\n\n", paint(BOLD, &self.title()), self.dates());
        let in_full = parts.iter().flat_map(|&by| {
            self.tables().map(move |(title, key, columns)| {
                let cells = self.table(by, &self.largest(by, key, usize::MAX), columns);
                (format!("{title}, by {}", by.name()), cells)
            })
        });
        for (title, (header, rows)) in self.waste(parts).into_iter().chain(in_full) {
            let mut table = Table::new(ALIGNMENT);
            table.row(DIM, header);
            for row in rows {
                table.row(Default::default(), row.iter().map(|cell| excerpt(cell, 60)));
            }
            out += &format!("{}\n{}\n", paint(BOLD, &title), table.render("  "));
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
        let waste = self.waste(parts);
        let body = html! {
            p.dim { (self.dates()) }
            nav {
                @for by in parts { a href={ "#" (by.name()) } { "By " (by.name()) } }
                a href="#formulas" { "Formulas" }
            }
            (web::tiles(&tiles))
            @if !waste.is_empty() {
                h2 { "Waste" }
                p.dim { "Spare hours are what jobs held beyond their right size." }
                .charts style="align-items: start" {
                    @for (caption, cells) in &waste { div { (web_table(caption, cells)) } }
                }
            }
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
        html! {
            h2 id=(by.name()) { "By " (by.name()) }
            (BarChart { title: &title, series: &["Requested", "Used, where measured"], bars }.render())
            @if self.rows(by).len() > MOST_ROWS { p.dim {
                "Each table has the largest " (MOST_ROWS) " of " (grouped(self.rows(by).len()))
                " rows. The text, CSV and JSON have all, and --group gives one group's report."
            } }
            @for (caption, key, columns) in self.tables() {
                (web_table(&caption, &self.table(by, &self.largest(by, key, MOST_ROWS), columns)))
            }
        }
    }
}
