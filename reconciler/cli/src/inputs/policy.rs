//! Which policy a command works on.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use fairsync_engine::config::HostConfig;
use fairsync_engine::source::git::read_revision;
use fairsync_engine::source::{Accepted, Loaded, Source, directory, last_good};
use fairsync_ledger::{Access, Ledger};
use fairsync_model::text::count;
use fairsync_policy::{Diagnostic, Policy, SiteError};

use crate::host::ConfigArg;
use crate::output;

#[derive(clap::Args)]
#[command(next_help_heading = "Policy")]
pub struct PolicyArgs {
    /// The directory of policy files
    #[arg(long, value_name = "DIR")]
    pub policy: Option<PathBuf>,
    /// The site, when the directory holds several
    #[arg(long)]
    pub site: Option<String>,
    /// Use the last good revision in the ledger, and do not ask the host config's source
    #[arg(long, conflicts_with = "policy", requires = "config")]
    pub last_good: bool,
    #[command(flatten)]
    pub config: ConfigArg,
}

impl PolicyArgs {
    /// A flag wins over the host config.
    pub async fn load(&self, config: Option<&HostConfig>) -> Result<Accepted> {
        Ok(self.load_with_others(config).await?.0)
    }

    /// With the files of all sites. The last good revision has only those that this one reads.
    pub async fn load_with_others(
        &self,
        config: Option<&HostConfig>,
    ) -> Result<(Accepted, Loaded)> {
        let site = self.site.as_deref().or(config.map(|config| &*config.site));
        if let Some(directory) = &self.policy {
            let all = directory::read(directory)?;
            return Ok((accept(&all, site, directory)?, all));
        }
        let config = config.context("give --config or --policy")?;
        if self.last_good {
            let ledger = Ledger::open(&config.ledger, Access::Existing).await?;
            let accepted = last_good(&ledger, site.unwrap_or(&config.site)).await?;
            let accepted = accepted.context("the ledger holds no good revision yet")?;
            return Ok((accepted.clone(), accepted.revision.into()));
        }
        let source = &config
            .policy
            .as_ref()
            .context("the host config has no `policy`; give --policy")?
            .source;
        let hint = "--last-good uses the last good revision";
        let fetched = source.read_aside().await.map_err(|error| anyhow!("{error}; {hint}"))?;
        let directory =
            if let Source::Directory(directory) = source { directory } else { Path::new("") };
        let accepted = accept(&fetched.loaded, site, directory);
        Ok((accepted.map_err(|error| anyhow!("{error:#}; {hint}"))?, fetched.loaded))
    }

    /// The same site's policy in what `--base` names.
    pub fn base(&self, reference: Option<&str>, head: &Policy) -> Result<Option<Policy>> {
        let Some(reference) = reference else { return Ok(None) };
        let loaded = read_base(self.policy.as_deref(), reference)?;
        let accepted = accept(&loaded, Some(&head.site), reference.as_ref());
        Ok(Some(accepted.context("the base cannot be replayed")?.policy))
    }
}

/// Shows why a revision is not valid, if it is not. Its files are said to be in `directory`.
pub fn accept(loaded: &Loaded, site: Option<&str>, directory: &Path) -> Result<Accepted> {
    match loaded.accept(site) {
        Ok(accepted) => {
            if let Some(first) = accepted.others_errors.first() {
                output::warn(&format!("another site's file is not valid: {}", first.one_line()));
            }
            Ok(accepted)
        }
        Err(fairsync_engine::Error::Policy(SiteError::Invalid(errors))) => {
            output::diagnostics(&located(directory, &errors));
            bail!("the policy has {}, so nothing was done", count(errors.len(), "error"))
        }
        Err(other) => Err(other.into()),
    }
}

/// Makes the file names in diagnostics paths that an editor can open.
pub fn located(policy: &Path, diagnostics: &[Diagnostic]) -> Vec<Diagnostic> {
    let directory = if policy.is_file() { policy.parent().unwrap_or(policy) } else { policy };
    let mut diagnostics = diagnostics.to_vec();
    for diagnostic in &mut diagnostics {
        for place in [Some(&mut diagnostic.place), diagnostic.other.as_mut()].into_iter().flatten()
        {
            let path = directory.join(&place.file);
            place.file = path.strip_prefix("./").unwrap_or(&path).display().to_string();
        }
    }
    diagnostics
}

/// What `--base` names: a git revision of the policy in `directory`, or another directory.
pub fn read_base(directory: Option<&Path>, reference: &str) -> Result<Loaded> {
    let in_git = directory
        .context("--base needs --policy, a directory in a git checkout")
        .and_then(|path| read_revision(path, reference).map_err(anyhow::Error::msg));
    match in_git {
        Err(_) if Path::new(reference).is_dir() => Ok(directory::read(Path::new(reference))?),
        found => found,
    }
}
