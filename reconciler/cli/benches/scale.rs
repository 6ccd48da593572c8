//! `cargo bench --bench scale [-- import|users|journal|git ...]`: what must not grow with the size of a
//! site, on synthetic data in SQLite. Needs GNU time, git and sqlite3.

mod support;

use std::fmt::Write as _;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use fairsync_model::{Span, Time, now, stamp};

use support::{Run, Server, wait_for};

/// Groups and users.
type Size = (u32, u32);
const SIZES: [Size; 3] = [(4, 100), (300, 2_000), (3_000, 20_000)];

fn main() -> Result<()> {
    type Part = fn(&Path) -> Result<()>;
    let parts: [(&str, Part); 4] =
        [("import", import), ("users", users), ("journal", journal), ("git", git)];
    let is_named = |name: &str| std::env::args().any(|word| word == name);
    let runs_all = !parts.iter().any(|(name, _)| is_named(name));
    for (_, part) in parts.iter().filter(|(name, _)| runs_all || is_named(name)) {
        part(tempfile::tempdir()?.path())?;
    }
    Ok(())
}

fn show(what: &str, run: &Run) {
    println!("{what}: {:.2} s, {:.2} s of CPU, {:.0} MB", run.wall, run.cpu, run.megabytes);
}

/// Lines of sacct, in the order of their ends. A few users have most jobs.
fn jobs(count: u32, (groups, users): Size, days: u32, until: Time) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let job = |number: u32| {
        let mut skewed = |count: u32, power| (f64::from(count) * random.f64().powi(power)) as usize;
        let (user, partition, qos, state) =
            (skewed(users, 2), skewed(4, 2), skewed(3, 3), skewed(4, 4));
        let state = ["COMPLETED", "FAILED", "TIMEOUT", "CANCELLED"][state];
        let (cores, seconds) = (1 << random.u8(..7), (60.0 * 1_440_f64.powf(random.f64())) as u32);
        let ago = u64::from(days * 86_400) * u64::from(count - number) / u64::from(count);
        let end = until - Span::from_seconds(ago as u32).delta();
        let [start, end] = [end - Span::from_seconds(seconds).delta(), end]
            .map(|time| stamp(time).replace('Z', ""));
        let (group, memory) = (user % groups as usize, 2_000 * cores);
        format!(
            "hpc|{}|g{group}|u{user}|p{partition}|q{qos}|{state}|{start}|{end}|{seconds}|{cores}|cpu={cores},mem={memory}M,node=1\n",
            number + 1
        )
    };
    (0..count).map(job).collect()
}

fn load(here: &Path, jobs: &[String]) -> Result<Run> {
    let header = "Cluster|JobIDRaw|Account|User|Partition|QOS|State|Start|End|ElapsedRaw|AllocCPUS|AllocTRES\n";
    fs::write(here.join("jobs"), header.to_owned() + &jobs.concat())?;
    if here.join("ledger.db").exists() {
        fs::remove_file(here.join("ledger.db"))?;
    }
    Run::fairsync(here, "import jobs --ledger ledger.db")
}

/// `spell` makes a group's match from its users. The scheduler is a file.
fn configure(
    here: &Path,
    (groups, users): Size,
    spell: fn(&[String]) -> String,
    rest: &str,
) -> Result<()> {
    let (mut policy, mut weights) = ("version: 1\nsite: s\ngroups:\n".to_owned(), String::new());
    for group in 0..groups {
        let own =
            Vec::from_iter((group..users).step_by(groups as usize).map(|user| format!("u{user}")));
        writeln!(policy, "  g{group}: {{{}}}", spell(&own))?;
        writeln!(weights, "g{group} 1")?;
    }
    policy += "clusters: {hpc: {}, batch: {kind: command}}
rules: [{name: r, kind: contribution, contributed_on: hpc, window: 30d, target: batch, set: q.w, total: 1000000}]";
    fs::create_dir_all(here.join("policy"))?;
    fs::write(here.join("policy/s.yaml"), policy)?;
    fs::write(here.join("weights"), weights)?;
    fs::write(
        here.join("show"),
        "awk '{ last[$1] = $2 } END { for (g in last) print g, last[g] }' weights",
    )?;
    fs::write(here.join("set"), "echo $1 $2 >>weights")?;
    let commands = "{q.w: {observe: [sh, show], apply: [sh, set, '{object}', '{value}']}}";
    let host = format!(
        "site: s\nledger: ledger.db\nstate_dir: state\nclusters: {{batch: {{allow: [q.w], settings: {commands}}}}}"
    );
    Ok(fs::write(here.join("host.yaml"), format!("{host}\n{rest}"))?)
}

fn import(here: &Path) -> Result<()> {
    for size in SIZES {
        let mut all = jobs(1_000_000, size, 365, now());
        show(&format!("import, {size:?}"), &load(here, &all)?);
        println!("  {} bytes a record", here.join("ledger.db").metadata()?.len() / 1_000_000);
        if size != SIZES[0] {
            fastrand::Rng::with_seed(2).shuffle(&mut all);
            show("  shuffled", &load(here, &all)?);
        }
    }
    Ok(())
}

/// Groups that are matched by their users: as lists, and as one pattern each.
fn users(here: &Path) -> Result<()> {
    type Spell = fn(&[String]) -> String;
    let lists: Spell = |users| format!("match: {{user_id: [{}]}}", users.join(", "));
    let patterns: Spell =
        |users| format!("match: {{user_id: {{regex: '^({})$'}}}}", users.join("|"));
    let daemon = "policy: {dir: policy}\nmode: dry-run\ndrift_interval: 1s\nhttp: {listen: '127.0.0.1:0', auth: none}";
    for size in &SIZES[1..] {
        load(here, &jobs(100_000, *size, 30, now()))?;
        for (name, spell) in [("lists", lists), ("patterns", patterns)] {
            configure(here, *size, spell, daemon)?;
            for command in ["plan", "snapshot --out published"] {
                let run = Run::median(3, || {
                    Run::fairsync(here, &format!("{command} --config host.yaml"))
                })?;
                show(&format!("{command}, {size:?}, {name}"), &run);
            }
            // Each cycle looks at the scheduler once.
            fs::write(here.join("show"), "echo >>looks; cat weights")?;
            fs::write(here.join("looks"), "")?;
            let (server, _) = Server::fairsync(here)?;
            let cpu_at = |cycle| {
                wait_for("a cycle begins", || {
                    here.join("looks").metadata().ok().filter(|file| file.len() >= cycle)
                })?;
                server.cpu_seconds()
            };
            let first = cpu_at(2)?;
            println!("  a cycle on unchanged usage: {:.2} s of CPU", (cpu_at(7)? - first) / 5.0);
        }
    }
    Ok(())
}

fn sqlite(here: &Path, statement: &str) -> Result<String> {
    let output =
        Command::new("sqlite3").current_dir(here).args(["ledger.db", statement]).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

/// A day of hourly applies, whose journal is then copied back over 100 days.
fn journal(here: &Path) -> Result<()> {
    let (size, until) = ((1_000, 5_000), now());
    load(here, &jobs(100_000, size, 36, until))?;
    configure(here, size, |_| String::new(), "policy: {dir: policy}")?;
    let apply = |hours: u32| {
        let at = stamp(until - Span::from_seconds(3_600 * hours).delta());
        Run::fairsync(here, &format!("apply --config host.yaml --at {at}"))
    };
    (1..=24).rev().try_for_each(|hours| apply(hours).map(drop))?;
    let bytes = |tables| sqlite(here, &format!("SELECT SUM(pgsize) FROM dbstat WHERE {tables}"));
    println!("plans: {} bytes a day", bytes("name LIKE 'plans%'")?);
    let day = Run::fairsync(here, "history --config host.yaml --format json")?.printed;
    fs::write(here.join("day"), day)?;
    sqlite(
        here,
        "CREATE TEMP TABLE day AS SELECT value AS entry, unixepoch(value ->> 'time') AS time
            FROM json_each(CAST(readfile('day') AS TEXT), '$.entries');
        WITH RECURSIVE ago(days) AS (VALUES (99) UNION ALL SELECT days - 1 FROM ago WHERE days > 1)
        INSERT INTO journal (site, time, pending, entry) SELECT 's', time - days * 86400, 0,
            json_set(entry, '$.time', strftime('%Y-%m-%dT%H:%M:%SZ', time - days * 86400, 'unixepoch'))
        FROM ago CROSS JOIN day",
    )?;
    while sqlite(here, "SELECT COUNT(*) > 10000 FROM journal")? == "1" {
        apply(1)?;
    }
    let packed: f64 = bytes("name LIKE '%packs%'")?.parse()?;
    println!("journal: {:.0} bytes a day", packed / 100.0);
    for flags in ["-n 100", "--group g5", "--cause drift", "--group g5 --format json"] {
        let run =
            Run::median(3, || Run::fairsync(here, &format!("history --config host.yaml {flags}")))?;
        show(&format!("history {flags}"), &run);
    }
    fs::write(
        here.join("all"),
        format!("'{}' history --config host.yaml --format json | wc -l", support::BINARY),
    )?;
    let run = Run::of(here, "sh", "all")?;
    show(&format!("history as JSON, {} lines", run.printed.trim()), &run);
    Ok(())
}

/// The repository is read from its path, and from `git daemon`.
fn git(here: &Path) -> Result<()> {
    load(here, &jobs(1_000, SIZES[1], 30, now()))?;
    configure(here, SIZES[1], |_| String::new(), "")?;
    let (policy, mut stream) = (fs::read_to_string(here.join("policy/s.yaml"))?, String::new());
    for commit in 0..100_000 {
        let (name, text) =
            if commit == 0 { ("s.yaml", policy.clone()) } else { ("note", commit.to_string()) };
        writeln!(
            stream,
            "commit refs/heads/main\ncommitter Benchmark <b@example.org> {commit} +0000\ndata 0"
        )?;
        writeln!(stream, "M 644 inline {name}\ndata {}\n{text}", text.len())?;
    }
    fs::write(here.join("stream"), stream)?;
    fs::write(
        here.join("make"),
        "git init -q --bare -b main remote.git && git -C remote.git fast-import --quiet <stream",
    )?;
    ensure!(Run::of(here, "sh", "make")?.succeeded);
    let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let programs = Run::of(here, "git", "--exec-path")?.printed;
    let mut daemon = Command::new(format!("{}/git-daemon", programs.trim()));
    daemon.args(["--listen=127.0.0.1", &format!("--port={port}"), "--export-all", "--base-path=."]);
    let _daemon = Server(daemon.current_dir(here).spawn()?);
    wait_for("git listens", || std::net::TcpStream::connect(("127.0.0.1", port)).ok())?;
    for remote in ["remote.git".to_owned(), format!("git://127.0.0.1:{port}/remote.git")] {
        configure(here, SIZES[1], |_| String::new(), &format!("policy: {{git: '{remote}'}}"))?;
        show(
            &format!("plan on {remote}"),
            &Run::median(3, || Run::fairsync(here, "plan --config host.yaml"))?,
        );
    }
    Ok(())
}
