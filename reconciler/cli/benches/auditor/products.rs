//! AUDITOR and fairsync, each started on an empty database.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::jobs::{GROUPS, SITES};
use crate::support::{Run, Server, tool, wait_for};

const AUDITOR_TABLE: &str = include_str!("../../../../ci/labs/auditor.sql");
const DATABASE: &str = "benchmark";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Auditor,
    OnPostgres,
    OnSqlite,
}

pub struct Product {
    pub server: Server,
    pub port: u16,
    kind: Kind,
    directory: TempDir,
}

/// From the start of a program until the scheduler has all its priorities.
pub struct Cycle {
    pub seconds: f64,
    pub megabytes: f64,
    pub priorities: BTreeMap<String, String>,
}

fn postgres_port() -> Result<String> {
    std::env::var("PGPORT").context("run this through ci/benchmarks/auditor")
}

fn psql(database: &str, statements: &[&str]) -> Result<String> {
    let mut psql = Command::new("psql");
    psql.args(["-XqAt", "-v", "ON_ERROR_STOP=1", "-h", "127.0.0.1", "-U", "postgres", database]);
    let output = psql.args(statements.iter().flat_map(|statement| ["-c", statement])).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

impl Product {
    pub fn start(kind: Kind) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        let here = directory.path();
        let drop = format!("DROP DATABASE IF EXISTS {DATABASE} WITH (FORCE)");
        psql("postgres", &[&drop, &format!("CREATE DATABASE {DATABASE}"), "CHECKPOINT"])?;
        // The scheduler of both is a file, to which a command adds each priority.
        fs::write(here.join("set"), "echo \"$1 $2\" >> priorities")?;
        let (server, port) = match kind {
            Kind::Auditor => start_auditor(here)?,
            Kind::OnSqlite => start_fairsync(here, "ledger.db")?,
            Kind::OnPostgres => {
                let url = format!("postgres://postgres@127.0.0.1:{}/{DATABASE}", postgres_port()?);
                start_fairsync(here, &url)?
            }
        };
        Ok(Self { server, port, kind, directory })
    }

    pub fn here(&self) -> &Path {
        self.directory.path()
    }

    fn ask(&self, select: &str) -> Result<u64> {
        if self.kind != Kind::OnSqlite {
            return Ok(psql(DATABASE, &[select])?.parse()?);
        }
        let answer =
            Command::new("sqlite3").arg(self.here().join("ledger.db")).arg(select).output()?;
        Ok(String::from_utf8(answer.stdout)?.trim().parse()?)
    }

    /// Checks that the records are in the database, and not in a spool.
    pub fn holds(&self, count: u32) -> Result<()> {
        let table = if self.kind == Kind::Auditor { "auditor_accounting" } else { "records" };
        let found = self.ask(&format!("SELECT COUNT(*) FROM {table}"))?;
        ensure!(found == u64::from(count), "{found} of {count} records are stored");
        Ok(())
    }

    /// The seconds until no work is left over from a load.
    pub fn settle(&self) -> Result<f64> {
        let began = Instant::now();
        if self.kind != Kind::Auditor {
            let tail = "SELECT (SELECT MAX(id) FROM records) - last_record FROM summed";
            wait_for("the sums are up to date", || {
                self.ask(tail).ok().filter(|&tail| tail < 4_000)
            })?;
        }
        Ok(began.elapsed().as_secs_f64())
    }

    /// All tables and indexes, without the write-ahead log.
    pub fn bytes(&self) -> Result<u64> {
        if self.kind == Kind::OnSqlite {
            return self
                .ask("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size");
        }
        psql(DATABASE, &["VACUUM ANALYZE", "CHECKPOINT"])?;
        self.ask("SELECT SUM(pg_total_relation_size(relid)) FROM pg_stat_user_tables")
    }

    /// The least that a bulk load can take: PostgreSQL copies the rows into a table like theirs,
    /// 1,000 to a commit, with no client and nothing to parse.
    pub fn seconds_to_copy_rows(&self) -> Result<f64> {
        let copy = "DO $$ BEGIN FOR lowest IN 1..(SELECT MAX(id) FROM records) BY 1000 LOOP
            INSERT INTO copied (record_id, start_us, stop_us, shape, amounts)
            SELECT record_id, start_us, stop_us, shape, amounts FROM records
            WHERE id >= lowest AND id < lowest + 1000;
            COMMIT;
        END LOOP; END $$";
        psql(DATABASE, &["CREATE TABLE copied (LIKE records INCLUDING ALL)"])?;
        let began = Instant::now();
        psql(DATABASE, &[copy])?;
        let seconds = began.elapsed().as_secs_f64();
        psql(DATABASE, &["DROP TABLE copied", "CHECKPOINT"]).map(|_| seconds)
    }

    pub fn cycle(&self) -> Result<Cycle> {
        let (here, file) = (self.here(), self.here().join("priorities"));
        let unset: String = GROUPS.iter().map(|group| format!("{group} 0\n")).collect();
        fs::write(&file, unset)?;
        let priorities = || {
            let text = fs::read_to_string(&file).ok()?;
            let written = text.lines().skip(GROUPS.len()).filter_map(|line| line.split_once(' '));
            let all: BTreeMap<_, _> =
                written.map(|(group, value)| (group.into(), value.into())).collect();
            (all.len() == GROUPS.len()).then_some(all)
        };
        if self.kind != Kind::Auditor {
            let Run { wall, megabytes, .. } = Run::fairsync(here, "apply --config apply.yaml")?;
            let priorities = priorities().context("fairsync did not set every priority")?;
            return Ok(Cycle { seconds: wall, megabytes, priorities });
        }
        let mut plugin = Command::new(tool("auditor-server/bin/auditor-priority-plugin"));
        plugin.arg("plugin.yaml").current_dir(here).stdout(File::create(here.join("plugin.log"))?);
        let began = Instant::now();
        let plugin = Server(plugin.env("NO_PROXY", "127.0.0.1").spawn()?);
        let priorities = wait_for("the plugin has set every priority", priorities)?;
        let seconds = began.elapsed().as_secs_f64();
        Ok(Cycle { seconds, megabytes: plugin.peak_megabytes()?, priorities })
    }

    /// From now on the window begins amid the records.
    pub fn halve_the_window(&self) -> Result<()> {
        Ok(fs::write(self.here().join("policy/lab.yaml"), policy("7d"))?)
    }
}

fn start_auditor(here: &Path) -> Result<(Server, u16)> {
    psql(DATABASE, &[AUDITOR_TABLE])?;
    let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
    let server = format!(
        "application: {{addr: [127.0.0.1], port: {port}}}
database: {{host: 127.0.0.1, port: {}, username: postgres, password: unused, database_name: {DATABASE}, require_ssl: false}}
log_level: warn",
        postgres_port()?
    );
    let groups =
        Vec::from_iter(GROUPS.iter().map(|group| format!("{group}: [{group}]"))).join(", ");
    let plugin = format!(
        "auditor: {{addr: 127.0.0.1, port: {port}}}
timeout: 300
duration: 1209600
components: {{Cores: HEPSPEC06}}
min_priority: 1
max_priority: 65535
group_mapping: {{{groups}}}
commands: ['sh set {{1}} {{priority}}']
tls_config: {{use_tls: false}}
log_level: warn"
    );
    fs::write(here.join("server.yaml"), server)?;
    fs::write(here.join("plugin.yaml"), plugin)?;
    let mut server = Command::new(tool("auditor-server/bin/auditor"));
    server.arg("server.yaml").current_dir(here).stdout(File::create(here.join("log"))?);
    let server = Server(server.spawn().context("cannot start AUDITOR")?);
    wait_for("AUDITOR listens", || TcpStream::connect(("127.0.0.1", port)).ok())?;
    Ok((server, port))
}

fn policy(window: &str) -> String {
    format!(
        "version: 1
site: lab
groups: {{{}}}
clusters: {{lenders: {{match: {{site_id: [{}]}}}}, overlay: {{kind: command}}}}
rules:
  - {{name: share, kind: contribution, ubs: lenders, obs: overlay, window: {window},
     measure: {{component: Cores, score: HEPSPEC06}}, set: queue.priority, p_min: 1, p_max: 65535}}",
        Vec::from_iter(GROUPS.iter().map(|group| format!("{group}: {{}}"))).join(", "),
        SITES.join(", ")
    )
}

/// The daemon plans, and so keeps sums, but leaves the writing to the timed command.
fn start_fairsync(here: &Path, ledger: &str) -> Result<(Server, u16)> {
    let groups = GROUPS.len();
    let host = format!(
        "site: lab
ledger: {ledger}
state_dir: state
policy: {{dir: policy}}
http: {{listen: '127.0.0.1:0', auth: none}}
clusters:
  overlay:
    allow: [queue.priority]
    settings: {{queue.priority: {{observe: [tail, -n{groups}, priorities], apply: [sh, set, '{{object}}', '{{value}}']}}}}
"
    );
    fs::create_dir(here.join("policy"))?;
    fs::write(here.join("policy/lab.yaml"), policy("14d"))?;
    fs::write(here.join("host.yaml"), format!("{host}mode: dry-run"))?;
    fs::write(here.join("apply.yaml"), host)?;
    let started = Server::fairsync(here)?;
    Run::fairsync(here, "usage --config apply.yaml")?;
    Ok(started)
}
