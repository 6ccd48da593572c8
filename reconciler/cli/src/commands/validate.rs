use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use fairsync_engine::source::directory;
use fairsync_model::text::{count, some_of};
use fairsync_reports::{GOOD, paint};

use crate::inputs::located;
use crate::output::{self, Format};

/// Check a policy directory, and report every mistake
#[derive(clap::Args)]
pub struct Args {
    /// The directory of policy files
    #[arg(default_value = ".", value_name = "DIR")]
    policy: PathBuf,
    #[arg(long, default_value = "text")]
    format: Format,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let set = directory::read(&self.policy)?.check();
        let diagnostics = located(&self.policy, set.diagnostics());
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
        let warnings = count(diagnostics.len() - errors, "warning");
        let sites: Vec<&str> = set.site_names().collect();
        match self.format {
            Format::Json => drop(output::json(
                &serde_json::json!({"valid": errors == 0, "sites": sites, "diagnostics": diagnostics}),
            )?),
            Format::Text => output::diagnostics(&diagnostics),
        }
        if errors > 0 || (self.strict && !diagnostics.is_empty()) {
            bail!("the policy has {} and {warnings}", count(errors, "error"));
        }
        if self.format == Format::Text {
            let verdict = paint(GOOD.bold(), "The policy is valid:");
            output::text(&format!(
                "{verdict} {} ({}), {warnings}.\n",
                count(sites.len(), "site"),
                some_of(&sites)
            ))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
