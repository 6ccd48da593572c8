use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::builder::PossibleValuesParser;
use fairsync_engine::adopt::{Adopted, adopt, adoptable, scalar};
use fairsync_model::ClusterKind;

use crate::output;

macro_rules! shipped {
    ($name:literal) => {
        ($name, include_str!(concat!("../../../../policies/", $name)))
    };
}

const EXAMPLE: &str = shipped!("example.yaml").1;
const OWNERS: (&str, &str) = shipped!("CODEOWNERS");
const AS_THEY_ARE: [(&str, &str); 4] = [
    shipped!("README.md"),
    shipped!(".gitlab-ci.yml"),
    shipped!(".github/workflows/fairsync.yml"),
    shipped!(".pre-commit-config.yaml"),
];
/// In a directory of its own, or it would be read as policy.
const HOST_CONFIG: &str = "host/fairsync.yaml";
const HOST_HEAD: &str = "\
# The host config: what this host lets the policy touch. Git ignores this directory, since whoever
# may merge a policy must not widen that too. Relative paths start here.
";

const HOST_HTTP: &str = "
# The status page, metrics and the API. Give each credential the narrowest role that will do: `read`,
# the default, lists every record with its user.
# http:
#   listen: 127.0.0.1:8000
#   auth:
#     tokens:
#       - {name: leader, token: {file: leader.token}, role: view, groups: [GROUP]}
#       - {name: prometheus, token: {file: prometheus.token}, role: metrics}
#       - {name: pipeline, token: {file: pipeline.token}, role: preview}
#       - {name: partner, token: {file: partner.token}, role: usage}
#       - {name: workers, token: {file: workers.token}, role: node}
";

/// Start a policy repository
///
/// Writes a working policy, pipelines for GitLab and GitHub, a pre-commit hook, CODEOWNERS, and
/// the schema that editors check the policy with. From a live cluster it also writes a host config.
/// It overwrites nothing.
#[derive(clap::Args)]
pub struct Args {
    /// Where to write it
    #[arg(default_value = ".", value_name = "DIR")]
    directory: PathBuf,
    /// The site's name [default: example, or the live cluster's]
    #[arg(long, value_parser = plain_name)]
    site: Option<String>,
    /// Start from the values that the live Slurm has now, so that the first plan is empty
    #[arg(long, group = "live")]
    from_slurm: bool,
    /// Start from the quotas that the running negotiator has now, so that the first plan is empty
    #[arg(long, group = "live")]
    from_htcondor: bool,
    /// Take over only this setting [default: all]
    #[arg(long = "set", value_name = "SETTING", requires = "live", value_parser = settings())]
    settings: Vec<String>,
    /// Who must approve changes, for CODEOWNERS: @user, @group/team or a mail address
    #[arg(long = "owner", value_name = "OWNER", value_parser = owner)]
    owners: Vec<String>,
}

/// The name becomes a file name.
pub fn plain_name(name: &str) -> Result<String, &'static str> {
    let checked = ClusterKind::Command.check_object(name);
    checked.map(|()| name.to_owned()).map_err(|_| "use letters, digits, `-`, `_` and `.`")
}

/// A link counts even if it leads nowhere, since a write would follow it.
pub fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn settings() -> PossibleValuesParser {
    let all = [ClusterKind::Slurm, ClusterKind::Htcondor].into_iter().flat_map(adoptable);
    PossibleValuesParser::new(all.map(|(name, _)| *name))
}

fn owner(name: &str) -> Result<String, &'static str> {
    let is_owner = name.contains('@')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "@/._+-".contains(c));
    is_owner.then(|| name.to_owned()).ok_or("write @user, @group/team or a mail address")
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let adopted = match self.live() {
            Some(kind) => Some(adopt(kind, &self.settings).await?),
            None => None,
        };
        adopted.iter().flat_map(|adopted| &adopted.notes).for_each(|note| output::warn(note));
        let live_name = adopted.as_ref().and_then(|adopted| plain_name(&adopted.cluster).ok());
        let site = self.site.clone().or(live_name).unwrap_or_else(|| "example".to_owned());
        let site_file = self.directory.join(format!("{site}.yaml"));
        if is_taken(&site_file) {
            bail!(
                "{} exists; choose another directory or --site. Nothing was written.",
                site_file.display()
            );
        }
        let mut report = String::new();
        for (name, content) in self.files(&site, adopted.as_ref())? {
            let path = self.directory.join(name);
            if is_taken(&path) {
                report += &format!("kept  {}\n", path.display());
            } else {
                output::file(&path, &content)?;
                report += &format!("wrote {}\n", path.display());
            }
        }
        let directory = self.directory.display();
        let inputs = match adopted {
            Some(_) => format!("--config {}", self.directory.join(HOST_CONFIG).display()),
            None => format!("--policy {directory} --offline"),
        };
        output::text(&format!(
            "{report}\nEdit {}, then run:\n  fairsync validate {directory}\n  fairsync plan {inputs}\n",
            site_file.display()
        ))
    }

    /// Each name with its content.
    fn files(&self, site: &str, adopted: Option<&Adopted>) -> Result<Vec<(String, String)>> {
        let (head, example) =
            EXAMPLE.split_once("site: example\n\n").context("the built-in example is damaged")?;
        let body = adopted.map_or(example, |adopted| &adopted.yaml);
        let policy = format!("{head}site: {}\n\n{body}", scalar(site));
        let (owners_file, mut owners) = (OWNERS.0.to_owned(), OWNERS.1.to_owned());
        if !self.owners.is_empty() {
            owners += &format!("\n* {}\n", self.owners.join(" "));
        }
        let schema = serde_json::to_string_pretty(&fairsync_policy::schema())? + "\n";
        let mut files = vec![
            (format!("{site}.yaml"), policy),
            (owners_file, owners),
            (".fairsync/policy.schema.json".to_owned(), schema),
        ];
        files.extend(AS_THEY_ARE.map(|(name, text)| (name.to_owned(), text.to_owned())));
        if let Some(Adopted { host, .. }) = adopted {
            let config = format!(
                "{HOST_HEAD}site: {}\nledger: ledger.db\npolicy:\n  dir: ..\n\n\
                 # Switch to apply when `fairsync plan` shows what you expect.\nmode: dry-run\n\n{host}{HOST_HTTP}",
                scalar(site)
            );
            files.push((HOST_CONFIG.to_owned(), config));
            files.push(("host/.gitignore".to_owned(), "*\n".to_owned()));
        }
        Ok(files)
    }

    fn live(&self) -> Option<ClusterKind> {
        let slurm = self.from_slurm.then_some(ClusterKind::Slurm);
        slurm.or(self.from_htcondor.then_some(ClusterKind::Htcondor))
    }
}
