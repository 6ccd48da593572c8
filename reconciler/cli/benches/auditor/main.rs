//! `ci/benchmarks/auditor [RECORDS] [ingest|tenfold]`: fairsync beside the real AUDITOR, on the same
//! records and the same PostgreSQL. Needs GNU time, curl, psql and sqlite3.

mod jobs;
mod load;
mod products;
#[path = "../support/mod.rs"]
mod support;

use anyhow::{Result, ensure};
use fairsync_model::{Time, now};

use jobs::Order;
use products::{Cycle, Kind, Product};
use support::{Run, median_by};

const CLIENTS: usize = 32;
const SINGLES: u32 = 16_000;

/// Each figure is shown at once, since a whole run takes long.
struct Figures {
    product: &'static str,
    rows: Vec<(String, f64)>,
}

impl Figures {
    fn add(&mut self, name: impl Into<String>, figure: f64) {
        let name = name.into();
        eprintln!("{}: {name}: {figure:.3}", self.product);
        self.rows.push((name, figure));
    }

    fn get(&self, name: &str) -> Option<f64> {
        self.rows.iter().find(|row| row.0 == name).map(|row| row.1)
    }
}

fn cycles(product: &Product, runs: usize) -> Result<Cycle> {
    median_by(runs, || product.cycle(), |cycle| cycle.seconds)
}

fn fill(
    kind: Kind,
    (count, order): (u32, Order),
    now: Time,
    figures: &mut Figures,
) -> Result<Product> {
    let load = if order == Order::Shuffled { "shuffled bulk" } else { "bulk" };
    let batches: Vec<_> = jobs::in_batches(jobs::records(count, 0, order, now)).collect();
    let product = Product::start(kind)?;
    let seconds = load::post(product.port, "/records", &batches)?;
    figures.add(format!("{load}, records/s"), f64::from(count) / seconds);
    figures.add(format!("{load}, s until summed"), product.settle()?);
    let cpu = product.server.cpu_seconds()?;
    figures.add(format!("{load}, server's CPU µs a record"), cpu * 1e6 / f64::from(count));
    product.holds(count)?;
    figures.add(format!("{load}, bytes a record"), product.bytes()? as f64 / f64::from(count));
    Ok(product)
}

/// Gives a cycle, whose priorities can be compared.
fn measure(kind: Kind, count: u32, now: Time, figures: &mut Figures) -> Result<Cycle> {
    fill(kind, (count, Order::Shuffled), now, figures)?;
    let product = fill(kind, (count, Order::AsFinished), now, figures)?;
    let cycle = cycles(&product, if kind == Kind::Auditor { 3 } else { 7 })?;
    figures.add("cycle, s", cycle.seconds);
    figures.add("cycle, MB", cycle.megabytes);
    let stream = Run::median(3, || load::download(product.here(), product.port, "", count))?;
    figures.add("streaming, s", stream.wall);
    if kind == Kind::OnPostgres {
        let seconds = product.seconds_to_copy_rows()?;
        figures.add("the database alone, rows/s", f64::from(count) / seconds);
    }
    let mut sent = count;
    let send_singles = || {
        let records: Vec<_> = jobs::records(SINGLES, sent, Order::AsFinished, now).collect();
        sent += SINGLES;
        Ok(f64::from(SINGLES) / load::post_side_by_side(product.port, CLIENTS, &records)?)
    };
    figures.add("single records, /s", median_by(3, send_singles, |&rate| rate)?);
    product.holds(sent)?;
    figures.add("server's peak, MB", product.server.peak_megabytes()?);
    Ok(cycle)
}

/// With ten times the records, which AUDITOR's plugin could not hold.
fn measure_large(kind: Kind, count: u32, now: Time, figures: &mut Figures) -> Result<()> {
    let (product, tenfold) = (Product::start(kind)?, 10 * count);
    let batches = jobs::in_batches(jobs::records(tenfold, 0, Order::AsFinished, now));
    let seconds = load::post(product.port, "/records", batches)?;
    figures.add("tenfold: bulk, records/s", f64::from(tenfold) / seconds);
    product.settle()?;
    product.holds(tenfold)?;
    figures.add("tenfold: bytes a record", product.bytes()? as f64 / f64::from(tenfold));
    figures.add("tenfold: cycle, s", cycles(&product, 7)?.seconds);
    product.halve_the_window()?;
    figures.add("tenfold: cycle amid the records, s", cycles(&product, 7)?.seconds);
    let stream = load::download(product.here(), product.port, &format!("?limit={count}"), count)?;
    figures.add("tenfold: streaming a tenth, s", stream.wall);
    figures.add("tenfold: server's peak, MB", product.server.peak_megabytes()?);
    Ok(())
}

fn print_table([theirs, postgres, sqlite]: &[Figures; 3]) {
    let cell = |figure: Option<f64>| figure.map(|one| format!("{one:.3}")).unwrap_or_default();
    let line = |name: &str, cells: [String; 5]| {
        println!("{name:<42}{}", cells.map(|cell| format!("{cell:>12}")).concat());
    };
    line("", [theirs.product, postgres.product, sqlite.product, "ratio", "ratio"].map(Into::into));
    for (name, _) in &postgres.rows {
        let [theirs, postgres, sqlite] = [theirs, postgres, sqlite].map(|all| all.get(name));
        let ratio = |ours: Option<f64>| Some(ours? / theirs.filter(|&theirs| theirs > 0.001)?);
        line(name, [theirs, postgres, sqlite, ratio(postgres), ratio(sqlite)].map(cell));
    }
}

fn main() -> Result<()> {
    let count = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(1_000_000);
    let (now, is_asked) = (now(), |part| std::env::args().any(|word| word == part));
    let mut all =
        ["AUDITOR", "PostgreSQL", "SQLite"].map(|product| Figures { product, rows: Vec::new() });
    let [auditor, postgres, sqlite] = &mut all;
    if is_asked("ingest") {
        let kinds = [Kind::Auditor, Kind::OnPostgres, Kind::OnSqlite];
        for (kind, figures) in kinds.into_iter().zip([auditor, postgres, sqlite]) {
            for order in [Order::AsFinished, Order::Shuffled] {
                fill(kind, (count, order), now, figures)?;
            }
        }
        print_table(&all);
        return Ok(());
    }
    let theirs = measure(Kind::Auditor, count, now, auditor)?.priorities;
    let mut ours = [(Kind::OnPostgres, postgres), (Kind::OnSqlite, sqlite)];
    for (kind, figures) in &mut ours {
        let priorities = measure(*kind, count, now, figures)?.priorities;
        ensure!(priorities == theirs, "the priorities differ: {priorities:?} and {theirs:?}");
    }
    for (kind, figures) in ours.into_iter().filter(|_| is_asked("tenfold")) {
        measure_large(kind, count, now, figures)?;
    }
    println!("{count} records; all three set the same {} priorities", theirs.len());
    print_table(&all);
    Ok(())
}
