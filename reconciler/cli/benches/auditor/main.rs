//! `ci/benchmarks/auditor [RECORDS]`: fairsync beside the real AUDITOR, on the same records and the
//! same PostgreSQL. Needs GNU time, curl, psql and sqlite3.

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

/// What is measured of all products.
struct Figures {
    bulk: Bulk,
    shuffled: Bulk,
    cycle: Cycle,
    singles: f64,
    stream: f64,
    server_megabytes: f64,
}

struct Bulk {
    rate: f64,
    settling: f64,
    bytes: f64,
}

/// What is measured of fairsync alone, with ten times the records.
struct Large {
    cycle: Cycle,
    cutting: Cycle,
    stream: f64,
    server_megabytes: f64,
}

fn cycles(product: &Product, runs: usize) -> Result<Cycle> {
    median_by(runs, || product.cycle(), |cycle| cycle.seconds)
}

fn fill(kind: Kind, count: u32, order: Order, now: Time) -> Result<(Product, Bulk)> {
    let batches: Vec<_> = jobs::in_batches(jobs::records(count, 0, order, now)).collect();
    let product = Product::start(kind)?;
    let rate = f64::from(count) / load::post(product.port, "/records", &batches)?;
    let settling = product.settle()?;
    product.holds(count)?;
    let bytes = product.bytes()? as f64 / f64::from(count);
    eprintln!("  {rate:.0} records/s, {bytes:.0} B each");
    Ok((product, Bulk { rate, settling, bytes }))
}

fn measure(kind: Kind, count: u32, now: Time) -> Result<Figures> {
    let (_, shuffled) = fill(kind, count, Order::Shuffled, now)?;
    let (product, bulk) = fill(kind, count, Order::AsFinished, now)?;
    let cycle = cycles(&product, if kind == Kind::Auditor { 3 } else { 21 })?;
    let stream = Run::median(3, || load::download(product.here(), product.port, "", count))?.wall;
    let mut sent = count;
    let send_singles = || {
        let records: Vec<_> = jobs::records(SINGLES, sent, Order::AsFinished, now).collect();
        sent += SINGLES;
        Ok(f64::from(SINGLES) / load::post_side_by_side(product.port, CLIENTS, &records)?)
    };
    let singles = median_by(3, send_singles, |&rate| rate)?;
    product.holds(sent)?;
    let server_megabytes = product.server.peak_megabytes()?;
    Ok(Figures { bulk, shuffled, cycle, singles, stream, server_megabytes })
}

fn measure_large(kind: Kind, count: u32, now: Time) -> Result<Large> {
    let product = Product::start(kind)?;
    let batches = jobs::in_batches(jobs::records(10 * count, 0, Order::AsFinished, now));
    load::post(product.port, "/records", batches)?;
    product.settle()?;
    product.holds(10 * count)?;
    product.bytes()?;
    let cycle = cycles(&product, 21)?;
    product.halve_the_window()?;
    let cutting = cycles(&product, 21)?;
    let stream =
        load::download(product.here(), product.port, &format!("?limit={count}"), count)?.wall;
    Ok(Large { cycle, cutting, stream, server_megabytes: product.server.peak_megabytes()? })
}

fn main() -> Result<()> {
    let count = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(1_000_000);
    let now = now();
    let mut all = Vec::new();
    for (name, kind) in
        [("AUDITOR", Kind::Auditor), ("PostgreSQL", Kind::OnPostgres), ("SQLite", Kind::OnSqlite)]
    {
        eprintln!("{name}");
        all.push(measure(kind, count, now)?);
    }
    for ours in &all[1..] {
        let (ours, theirs) = (&ours.cycle.priorities, &all[0].cycle.priorities);
        ensure!(ours == theirs, "the priorities differ: {ours:?} and {theirs:?}");
    }
    println!("{count} records; all three set {:?}", all[0].cycle.priorities);
    println!("{:<36} {:>10} {:>10} {:>10}", "", "AUDITOR", "PostgreSQL", "SQLite");
    let row = |name: &str, figure: fn(&Figures) -> f64| {
        let [theirs, postgres, sqlite] = [0, 1, 2].map(|index| figure(&all[index]));
        let ratios = format!("{:>9.4} {:>9.4}", postgres / theirs, sqlite / theirs);
        println!("{name:<36} {theirs:>10.3} {postgres:>10.3} {sqlite:>10.3} {ratios}");
    };
    row("cycle, s", |one| one.cycle.seconds);
    row("cycle, MB", |one| one.cycle.megabytes);
    row("bulk, records/s", |one| one.bulk.rate);
    row("bulk, shuffled, records/s", |one| one.shuffled.rate);
    row("single records, /s", |one| one.singles);
    row("streaming, s", |one| one.stream);
    row("bytes a record", |one| one.bulk.bytes);
    row("bytes a record, shuffled", |one| one.shuffled.bytes);
    row("server's peak, MB", |one| one.server_megabytes);
    let settling = all.iter().flat_map(|one| [one.bulk.settling, one.shuffled.settling]);
    println!("sums were complete at most {:.1} s after a load", settling.fold(0.0, f64::max));

    println!("\n{} records", 10 * count);
    let [postgres, sqlite] =
        [measure_large(Kind::OnPostgres, count, now)?, measure_large(Kind::OnSqlite, count, now)?];
    let row = |name: &str, figure: fn(&Large) -> f64| {
        println!("{name:<47} {:>10.3} {:>10.3}", figure(&postgres), figure(&sqlite));
    };
    row("cycle, s", |one| one.cycle.seconds);
    row("cycle whose window cuts through the records, s", |one| one.cutting.seconds);
    row("streaming a tenth, s", |one| one.stream);
    row("daemon's peak, MB", |one| one.server_megabytes);
    Ok(())
}
