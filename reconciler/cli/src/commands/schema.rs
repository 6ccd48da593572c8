use std::process::ExitCode;

use anyhow::Result;

use crate::output;

/// Print a JSON Schema, for editors and other tools
#[derive(clap::Args)]
pub struct Args {
    #[arg(default_value = "policy")]
    file: File,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum File {
    /// One site's policy file
    Policy,
    /// The host config
    #[value(alias = "config")]
    Host,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        output::json(&match self.file {
            File::Policy => fairsync_policy::schema(),
            File::Host => fairsync_engine::config::schema(),
        })
    }
}
