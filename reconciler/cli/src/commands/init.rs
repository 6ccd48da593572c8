use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use fairsync_model::ClusterKind;

use crate::output;

const SITE_FILE: &str = include_str!("../../../../policies/example.yaml");
const README: &str = include_str!("../../../../policies/README.md");

/// Start a policy repository
///
/// Writes a small working policy, and the schema that editors check it with. It overwrites nothing.
#[derive(clap::Args)]
pub struct Args {
    /// Where to write it
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    /// The site's name
    #[arg(long, default_value = "example", value_parser = plain_name)]
    site: String,
}

/// The name becomes a file name and a YAML value.
fn plain_name(name: &str) -> Result<String, &'static str> {
    let checked = ClusterKind::Command.check_object(name);
    checked.map(|()| name.to_owned()).map_err(|_| "use letters, digits, `-`, `_` and `.`")
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let files = [
            (
                format!("{}.yaml", self.site),
                SITE_FILE.replace("site: example", &format!("site: {}", self.site)),
            ),
            ("README.md".to_owned(), README.to_owned()),
            (
                ".fairsync/policy.schema.json".to_owned(),
                serde_json::to_string_pretty(&fairsync_policy::schema())? + "\n",
            ),
        ];
        let site_file = self.directory.join(&files[0].0);
        if site_file.symlink_metadata().is_ok() {
            bail!(
                "{} exists; choose another directory or --site. Nothing was written.",
                site_file.display()
            );
        }
        let mut report = String::new();
        for (name, content) in &files {
            let path = self.directory.join(name);
            if path.symlink_metadata().is_ok() {
                report += &format!("kept  {}\n", path.display());
                continue;
            }
            let write = path
                .parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| std::fs::write(&path, content));
            write.with_context(|| format!("cannot write {}", path.display()))?;
            report += &format!("wrote {}\n", path.display());
        }
        let directory = self.directory.display();
        output::text(&format!(
            "{report}\nEdit {}, then run:\n  fairsync validate {directory}\n  fairsync plan --policy {directory} --offline\n",
            site_file.display()
        ))
    }
}
