use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use fairsync_engine::config::HostConfig;
use fairsync_engine::source::directory;
use fairsync_model::text::{count, some_of};
use fairsync_policy::Diagnostic;
use fairsync_reports::{GOOD, annotations, paint};

use crate::inputs::located;
use crate::output;

/// Check a policy directory, and report every mistake
#[derive(clap::Args)]
pub struct Args {
    /// The directory of policy files [default: the current one, unless --config is given]
    #[arg(value_name = "DIR")]
    policy: Option<PathBuf>,
    /// Check a host config; its policy is checked by `doctor`
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[arg(long, default_value = "text")]
    format: Format,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// Annotations for GitHub Actions
    Github,
    /// A code quality report for GitLab
    Gitlab,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let (mut sites, mut diagnostics) = (Vec::new(), Vec::new());
        let policy = self.policy.clone().or(self.config.is_none().then(|| ".".into()));
        if let Some(directory) = &policy {
            let set = directory::read(directory)?.check_for(None);
            diagnostics = located(directory, set.diagnostics());
            sites = set.site_names().map(str::to_owned).collect();
        }
        match self.config.as_deref().map(HostConfig::read) {
            Some(Ok(config)) => {
                sites.extend(policy.is_none().then_some(config.site));
                diagnostics.extend(config.warnings);
            }
            Some(Err(fairsync_engine::Error::Config(problems))) => diagnostics.extend(problems),
            Some(Err(other)) => return Err(other.into()),
            None => {}
        }
        let subject = match (&policy, &self.config) {
            (Some(_), Some(_)) => "configuration",
            (Some(_), None) => "policy",
            (None, _) => "host config",
        };
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
        let warnings = count(diagnostics.len() - errors, "warning");

        match self.format {
            Format::Json => drop(output::json(
                &serde_json::json!({"valid": errors == 0, "sites": sites, "diagnostics": diagnostics}),
            )?),
            Format::Github => drop(output::raw(&annotations::github(&diagnostics))?),
            Format::Gitlab => drop(output::json(&annotations::gitlab(&diagnostics))?),
            Format::Text => {}
        }
        if matches!(self.format, Format::Text | Format::Gitlab) {
            output::diagnostics(&diagnostics);
        }
        if errors > 0 || (self.strict && !diagnostics.is_empty()) {
            let advice = self.wrong_kind_hint(&diagnostics).unwrap_or_default();
            bail!("the {subject} has {} and {warnings}{advice}", count(errors, "error"));
        }
        if self.format == Format::Text {
            let verdict = paint(GOOD.bold(), &format!("The {subject} is valid:"));
            output::text(&format!(
                "{verdict} {} ({}), {warnings}.\n",
                count(sites.len(), "site"),
                some_of(&sites)
            ))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Says so if a file is faulty only because it was taken for the other kind.
    fn wrong_kind_hint(&self, diagnostics: &[Diagnostic]) -> Option<String> {
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        let files: BTreeSet<_> = errors.map(|error| &error.place.file).collect();
        files.into_iter().find_map(|file| {
            let path = Path::new(file);
            if self.config.as_deref() == Some(path) {
                let set = directory::read(path).ok()?.check();
                let is_policy = !set.diagnostics().iter().any(Diagnostic::is_error);
                return is_policy.then(|| format!("; {file} is a policy, so leave out --config"));
            }
            let hint = "check it with --config, and keep it out of the policy's directory";
            HostConfig::read(path).ok().map(|_| format!("; {file} is a host config: {hint}"))
        })
    }
}
