//! A directory of site files, checked as a whole.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use fairsync_model::Revision;

use crate::check::{self, Catalog};
use crate::document::{Allowance, Document, Path, Schema};
use crate::syntax::SiteFile;
use crate::{Diagnostic, Place, Policy, RELEASE_ON_PURPOSE, did_you_mean};

/// The most site files in one policy directory.
pub const MOST_FILES: usize = 1_000;

static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::of::<SiteFile>);

/// Dot files are left to other tools: `.gitlab-ci.yml`, an editor's lock.
pub fn is_policy_file(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    !name.starts_with('.') && (name.ends_with(".yaml") || name.ends_with(".yml"))
}

struct Site {
    file: String,
    /// Other sites whose clusters this one's rules read.
    needs: BTreeSet<String>,
    policy: Option<Policy>,
}

/// All sites of one revision. A mistake stops only its own site and those that depend on it.
pub struct PolicySet {
    sites: BTreeMap<String, Site>,
    diagnostics: Vec<Diagnostic>,
    is_empty: bool,
}

#[derive(Debug)]
pub enum SiteError {
    /// The site's file, or one that it depends on, has these errors.
    Invalid(Vec<Diagnostic>),
    /// No file defines the site.
    Missing(String),
    /// There are several sites, and none was named.
    Ambiguous(Vec<String>),
}

impl PolicySet {
    /// Checks a revision. `unreadable` are the problems of files that could not even be read.
    pub fn new(revision: &Revision, unreadable: Vec<Diagnostic>) -> Self {
        let allowance = Allowance::default();
        let read = |(name, text): (&String, &String)| {
            Document::read_within(name, text, &SCHEMA, allowance.clone())
        };
        let mut files: Vec<(Document, Option<SiteFile>)> =
            revision.files.iter().map(read).collect();
        report_repeated_sites(&mut files);
        let mut catalog = Catalog::default();
        for (document, file) in &mut files {
            match file {
                Some(file) => catalog.add(document, file),
                None => catalog.incomplete = true,
            }
        }
        catalog.incomplete |= !unreadable.is_empty();
        let is_empty = revision.files.is_empty() && unreadable.is_empty();
        let mut set = Self { sites: BTreeMap::new(), diagnostics: unreadable, is_empty };
        for ((mut document, file), name) in files.into_iter().zip(revision.files.keys()) {
            if let Some(file) = file {
                let (policy, needs) = check::site(&mut document, &file, &catalog, &revision.id);
                if let Some(site) = file.site {
                    let policy = (!document.has_errors()).then_some(policy);
                    let entry = Site { file: name.clone(), needs, policy };
                    // A site that two files define is valid in neither.
                    set.sites
                        .entry(site.0)
                        .and_modify(|first| first.policy = None)
                        .or_insert(entry);
                }
            }
            set.diagnostics.append(&mut document.diagnostics);
        }
        if is_empty {
            set.diagnostics.push(Diagnostic::error(
                Place::whole("."),
                "the policy is empty: there is no *.yaml or *.yml file",
                RELEASE_ON_PURPOSE,
            ));
        }
        set.diagnostics.sort_by(|a, b| a.place.cmp(&b.place));
        set.diagnostics.dedup();
        set
    }

    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// There is no file at all, which is an error too.
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    pub fn is_valid(&self) -> bool {
        !self.diagnostics.iter().any(Diagnostic::is_error)
    }

    pub fn site_names(&self) -> impl Iterator<Item = &str> {
        self.sites.keys().map(String::as_str)
    }

    /// The files that a site's policy is made of: its own, and those whose clusters it reads.
    pub fn files_of(&self, site: &str) -> BTreeSet<&str> {
        let needs = self.sites.get(site).into_iter().flat_map(|site| &site.needs);
        let sites = needs.map(String::as_str).chain([site]);
        sites.filter_map(|name| Some(self.sites.get(name)?.file.as_str())).collect()
    }

    /// The policy of the named site, or of the only one.
    pub fn site(&self, name: Option<&str>) -> Result<&Policy, SiteError> {
        let errors = || self.diagnostics.iter().filter(|d| d.is_error()).cloned();
        let name = match (name, self.sites.keys().next()) {
            (Some(name), _) => name,
            // Without a name, a file that does not parse may be the site that was meant.
            (None, _) if self.sites.len() < 2 && !self.is_valid() => {
                return Err(SiteError::Invalid(errors().collect()));
            }
            (None, Some(only)) if self.sites.len() == 1 => only,
            (None, _) => return Err(SiteError::Ambiguous(self.sites.keys().cloned().collect())),
        };
        let Some(site) = self.sites.get(name) else {
            let known: BTreeSet<&str> = self.sites.values().map(|site| &*site.file).collect();
            let nameless: Vec<_> = errors().filter(|d| !known.contains(&*d.place.file)).collect();
            if !nameless.is_empty() {
                return Err(SiteError::Invalid(nameless));
            }
            return Err(SiteError::Missing(format!(
                "no policy file says `site: {name}` ({}); {RELEASE_ON_PURPOSE}",
                did_you_mean(name, self.site_names())
            )));
        };
        let usable = |other| self.sites.get(other).is_some_and(|site| site.policy.is_some());
        match &site.policy {
            Some(policy) if site.needs.iter().all(usable) => Ok(policy),
            _ => {
                let files = self.files_of(name);
                let concerns = |d: &Diagnostic| {
                    let places = [Some(&d.place), d.other.as_ref()];
                    places.into_iter().flatten().any(|place| files.contains(&*place.file))
                };
                Err(SiteError::Invalid(errors().filter(concerns).collect()))
            }
        }
    }
}

fn report_repeated_sites(files: &mut [(Document, Option<SiteFile>)]) {
    let path = Path::root().at("site");
    let mut first = BTreeMap::new();
    for (document, file) in files {
        let Some(site) = file.as_ref().and_then(|file| file.site.as_ref()) else { continue };
        let place = document.place(&path);
        if let Some(other) = first.insert(site.0.clone(), place.clone()) {
            let message = format!("the site `{}` is defined twice", site.0);
            let hint = "a site has one file: merge the two, or rename one site";
            document.report(Diagnostic::error(place, message, hint).with_other(other));
        }
    }
}

impl std::fmt::Display for SiteError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Invalid(errors) => {
                let lines: Vec<String> = errors.iter().take(3).map(Diagnostic::one_line).collect();
                write!(f, "the policy is not valid: {}", lines.join(" | "))?;
                match errors.len() - lines.len() {
                    0 => Ok(()),
                    more => write!(f, " | and {more} more"),
                }
            }
            Self::Missing(message) => f.write_str(message),
            Self::Ambiguous(sites) => write!(
                f,
                "the policy holds several sites; choose one with --site: {}",
                fairsync_model::text::some_of(sites)
            ),
        }
    }
}

impl std::error::Error for SiteError {}
