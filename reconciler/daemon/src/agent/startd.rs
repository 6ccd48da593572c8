//! This host's startd, through HTCondor's tools. None of these calls touches a job.

use std::path::Path;
use std::time::{Duration, Instant};

use fairsync_engine::process::Runner;
use fairsync_model::Assignment;
use fairsync_model::text::excerpt;

use super::attributes::Attributes;

const CONFIG_VAL: &str = "condor_config_val";
const TIME_LIMIT: Duration = Duration::from_secs(20);
/// How long a startd may take to show new values. It usually needs under a second.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Startd(Runner);

impl Startd {
    pub fn new() -> Self {
        Self(Runner::new(TIME_LIMIT))
    }

    async fn run(&self, program: &str, arguments: &[&str]) -> Result<String, String> {
        self.0.run(program, arguments).await.map_err(|failure| failure.to_string())
    }

    /// The name that the pool knows this host by.
    pub async fn host_name(&self) -> Result<String, String> {
        Ok(self.run(CONFIG_VAL, &["FULL_HOSTNAME"]).await?.trim().to_ascii_lowercase())
    }

    /// A syntax error in its config would end every daemon on the host.
    pub async fn parse(&self, file: &Path) -> Result<(), String> {
        let mut alone = self.0.clone();
        alone.environment.push(("CONDOR_CONFIG".into(), Some(file.into())));
        let parsed = alone.run(CONFIG_VAL, &["-dump"]).await;
        parsed.map(drop).map_err(|why| format!("the new drop-in did not pass HTCondor: {why}"))
    }

    /// Success means only that the command was sent.
    pub async fn reconfigure(&self) -> Result<(), String> {
        self.run("condor_reconfig", &["-daemon", "startd"]).await.map(drop)
    }

    /// Has the startd read its config, and waits until it shows these groups.
    pub async fn reconfigure_to(
        &self,
        names: &Attributes,
        groups: &Assignment,
    ) -> Result<(), String> {
        self.reconfigure().await.map_err(|why| format!("cannot reconfigure the startd: {why}"))?;
        let (began, mut pause) = (Instant::now(), Duration::from_millis(100));
        loop {
            match self.shows(names, groups).await {
                Err(_) if began.elapsed() + pause < PATIENCE => tokio::time::sleep(pause).await,
                outcome => return outcome,
            }
            pause = (pause * 2).min(Duration::from_secs(2));
        }
    }

    /// Whether the running startd has these groups, and advertises them.
    pub async fn shows(&self, names: &Attributes, groups: &Assignment) -> Result<(), String> {
        let question = ["-startd", &names.owning, &names.shared, "STARTD_ATTRS"];
        let answer = self.run(CONFIG_VAL, &question).await;
        let answer = answer.map_err(|why| format!("the startd does not answer: {why}"))?;
        let Some((name, what)) = difference(&answer, names, groups) else { return Ok(()) };
        Err(format!("the startd's {name} {what} ({})", self.origin(name).await))
    }

    /// Where the running startd has a value from, which shows who overrides the drop-in.
    async fn origin(&self, name: &str) -> String {
        let said = self.run(CONFIG_VAL, &["-startd", "-verbose", name]).await.unwrap_or_default();
        said.lines().find_map(|line| line.trim().strip_prefix("# at: ")).map_or_else(
            || "is the drop-in in its LOCAL_CONFIG_DIR?".to_owned(),
            |place| format!("set in {place}"),
        )
    }
}

/// The first setting that is not as wanted, and how. The answer has a line for the owners, the
/// guests and `STARTD_ATTRS`.
pub fn difference<'a>(
    answer: &str,
    names: &'a Attributes,
    groups: &Assignment,
) -> Option<(&'a str, String)> {
    let line = |index| answer.lines().nth(index).unwrap_or_default().trim();
    names.values(groups).into_iter().enumerate().find_map(|(index, (name, wanted))| {
        if line(index) != wanted {
            return Some((name, format!("is {}, not {wanted}", excerpt(line(index), 200))));
        }
        let mut listed = line(2).split([',', ' ', '\t']);
        let is_listed = listed.any(|listed| listed.eq_ignore_ascii_case(name));
        (!is_listed).then(|| ("STARTD_ATTRS", format!("lacks {name}")))
    })
}
