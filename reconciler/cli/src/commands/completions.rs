use std::process::ExitCode;

use anyhow::Result;

use crate::output;

/// Print completions for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  fairsync completions bash > /etc/bash_completion.d/fairsync")]
pub struct Args {
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self, mut root: clap::Command) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut root, "fairsync", &mut script);
        output::text(&String::from_utf8_lossy(&script))
    }
}
