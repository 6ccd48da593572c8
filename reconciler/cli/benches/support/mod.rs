//! Running and timing programs, for all benchmarks.
#![allow(dead_code, reason = "each benchmark uses a part")]

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

pub const BINARY: &str = env!("CARGO_BIN_EXE_fairsync");

/// The size of the site.
pub static GROUPS: LazyLock<u32> = LazyLock::new(|| {
    let given = std::env::var("FAIRSYNC_GROUPS").unwrap_or("300".to_owned());
    given.parse().unwrap_or_else(|_| panic!("FAIRSYNC_GROUPS must be a number, not `{given}`"))
});

/// 2,000 to 300 groups.
pub fn users() -> u32 {
    (*GROUPS * 20 / 3).max(100)
}

/// A program that `ci/install` or a benchmark's script has installed.
pub fn tool(path: &str) -> String {
    format!("{}/{path}", std::env::var("FAIRSYNC_TOOLS").unwrap_or("/opt/fairsync-ci".into()))
}

/// It ends when dropped.
pub struct Server(pub Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Server {
    /// A daemon on `host.yaml`, and the port that it chose.
    pub fn fairsync(here: &Path) -> Result<(Self, u16)> {
        let mut daemon = Command::new(BINARY);
        daemon.args(["run", "--config", "host.yaml"]).current_dir(here);
        let daemon = Self(daemon.stderr(File::create(here.join("log"))?).spawn()?);
        let port = wait_for("the daemon listens", || {
            let log = fs::read_to_string(here.join("log")).ok()?;
            let rest = log.split_once("listening on ")?.1.split_once("://127.0.0.1:")?.1;
            rest.split_once(|c: char| !c.is_ascii_digit())?.0.parse().ok()
        });
        Ok((
            daemon,
            port.with_context(|| fs::read_to_string(here.join("log")).unwrap_or_default())?,
        ))
    }

    /// User and system time of all threads. /proc counts it in hundredths of a second.
    pub fn cpu_seconds(&self) -> Result<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0.id()))?;
        let (_, fields) = stat.rsplit_once(')').context("an odd line in /proc")?;
        let ticks = fields.split_whitespace().skip(11).take(2).map(str::parse::<f64>);
        Ok(ticks.sum::<Result<f64, _>>()? / 100.0)
    }

    pub fn peak_megabytes(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id()))?;
        let peak = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1);
        Ok(peak.context("the server has ended")?.parse::<f64>()? * 1024.0 / 1e6)
    }
}

pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> Result<T> {
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(300) {
        if let Some(found) = look() {
            return Ok(found);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    bail!("waited in vain until {what}")
}

pub struct Run {
    pub wall: f64,
    pub cpu: f64,
    pub megabytes: f64,
    pub succeeded: bool,
    pub printed: String,
    pub log: String,
}

impl Run {
    /// Needs GNU time. `arguments` are split at spaces.
    pub fn of(here: &Path, program: &str, arguments: &str) -> Result<Self> {
        let mut time = Command::new("time");
        time.args(["-f", "%U %S %M", "-o", "time", program]).args(arguments.split(' '));
        time.current_dir(here).env("TZ", "UTC").env("NO_PROXY", "127.0.0.1");
        let began = Instant::now();
        let output = time.output().context("GNU time")?;
        let wall = began.elapsed().as_secs_f64();
        let figures = fs::read_to_string(here.join("time"))?;
        let figures = figures.lines().last().unwrap_or_default().split(' ').map(str::parse);
        let [user, system, kibibytes] = figures.collect::<Result<Vec<f64>, _>>()?[..] else {
            bail!("this is not GNU time")
        };
        Ok(Self {
            wall,
            cpu: user + system,
            megabytes: kibibytes * 1024.0 / 1e6,
            succeeded: output.status.success(),
            printed: String::from_utf8(output.stdout)?,
            log: String::from_utf8(output.stderr)?,
        })
    }

    pub fn fairsync(here: &Path, arguments: &str) -> Result<Self> {
        let run = Self::of(here, BINARY, arguments)?;
        ensure!(run.succeeded, "fairsync {arguments}: {}{}", run.printed, run.log);
        Ok(run)
    }

    /// The run with the median wall time.
    pub fn median(runs: usize, run: impl FnMut() -> Result<Self>) -> Result<Self> {
        median_by(runs, run, |run| run.wall)
    }
}

pub fn median_by<T>(runs: usize, run: impl FnMut() -> Result<T>, key: fn(&T) -> f64) -> Result<T> {
    let mut all = std::iter::repeat_with(run).take(runs).collect::<Result<Vec<_>>>()?;
    all.sort_by(|a, b| key(a).total_cmp(&key(b)));
    Ok(all.swap_remove(runs / 2))
}
