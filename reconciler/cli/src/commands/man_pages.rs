use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Command;
use clap_mangen::Man;

/// Write a man page for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  fairsync man-pages /usr/local/share/man/man1")]
pub struct Args {
    /// Where to write them. Older pages there are replaced
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

impl Args {
    pub fn run(self, root: Command) -> Result<ExitCode> {
        let mut root = root.disable_help_subcommand(true);
        root.build();
        std::fs::create_dir_all(&self.directory)
            .and_then(|()| write_pages(&root, &self.directory))
            .with_context(|| format!("cannot write in {}", self.directory.display()))?;
        Ok(ExitCode::SUCCESS)
    }
}

fn write_pages(command: &Command, directory: &Path) -> std::io::Result<()> {
    // The version stands where a date would, so that the pages of one release are all alike.
    let page = Man::new(command.clone()).date(env!("CARGO_PKG_VERSION")).source("fairsync");
    page.generate_to(directory)?;
    command.get_subcommands().try_for_each(|command| write_pages(command, directory))
}
