//! A directory of policy files, checked as a whole.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::LazyLock;

use fairsync_model::Revision;

use crate::check::{self, Catalog, Files, Role, Tree};
use crate::document::{Allowance, Document, Path, Resource, Schema};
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
    /// Its own, and those that its groups are in.
    files: BTreeSet<String>,
    /// Other sites whose clusters this one's rules read.
    needs: BTreeSet<String>,
    is_valid: bool,
    /// Nothing where another site was asked for.
    policy: Option<Policy>,
}

impl Site {
    fn files(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(String::as_str)
    }
}

/// All sites of one revision. A mistake stops only its own site and those that depend on it.
pub struct PolicySet {
    sites: BTreeMap<String, Site>,
    diagnostics: Vec<Diagnostic>,
    is_empty: bool,
}

/// Whose policy is held on to. That of a large federation takes hundreds of MB.
#[derive(Clone, Copy)]
enum Kept<'a> {
    All,
    One(Option<&'a str>),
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
        Self::keeping(revision, unreadable, Kept::All)
    }

    /// Checks all of it likewise, but can give only one site's policy: the named, or the only one.
    pub fn for_site(revision: &Revision, unreadable: Vec<Diagnostic>, name: Option<&str>) -> Self {
        Self::keeping(revision, unreadable, Kept::One(name))
    }

    fn keeping(revision: &Revision, unreadable: Vec<Diagnostic>, kept: Kept) -> Self {
        let allowance = Allowance::default();
        let read = |(name, text): (&String, &String)| {
            let (document, content) = Document::read_within(name, text, &SCHEMA, allowance.clone());
            (document, content.map(Rc::new))
        };
        let (documents, contents): (_, Vec<Option<Rc<SiteFile>>>) =
            revision.files.iter().map(read).unzip();
        let incomplete = !unreadable.is_empty() || contents.iter().any(Option::is_none);
        let names = revision.files.keys().map(String::as_str).collect();
        let mut files = Files { names, contents, documents, incomplete };
        let sites = check_sites(&mut files, &revision.id, kept);
        let is_empty = revision.files.is_empty() && unreadable.is_empty();
        let mut set = Self { sites, diagnostics: unreadable, is_empty };
        set.diagnostics
            .extend(files.documents.into_iter().flat_map(|document| document.diagnostics));
        if is_empty {
            set.diagnostics.push(Diagnostic::error(
                Place::whole("."),
                "the policy is empty: there is no *.yaml or *.yml file",
                RELEASE_ON_PURPOSE,
            ));
        }
        set.diagnostics.sort_by(|a, b| a.place.cmp(&b.place));
        // A file that several sites use, or a rule with several targets, is checked for each.
        let mut seen = BTreeSet::new();
        set.diagnostics.retain(|found| seen.insert((found.place.clone(), found.message.clone())));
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

    /// The files that a site's policy is made of: its own, its groups', and those of the sites
    /// whose clusters it reads.
    pub fn files_of(&self, site: &str) -> BTreeSet<&str> {
        let needs = self.sites.get(site).into_iter().flat_map(|site| &site.needs);
        let sites = needs.map(String::as_str).chain([site]);
        sites.filter_map(|name| self.sites.get(name)).flat_map(Site::files).collect()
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
            let known: BTreeSet<&str> = self.sites.values().flat_map(Site::files).collect();
            let nameless: Vec<_> = errors().filter(|d| !known.contains(&*d.place.file)).collect();
            if !nameless.is_empty() {
                return Err(SiteError::Invalid(nameless));
            }
            return Err(SiteError::Missing(format!(
                "no policy file says `site: {name}` ({}); {RELEASE_ON_PURPOSE}",
                did_you_mean(name, self.site_names())
            )));
        };
        let usable = |other| self.sites.get(other).is_some_and(|site| site.is_valid);
        if site.is_valid && site.needs.iter().all(usable) {
            let unasked = || SiteError::Missing(format!("the policy was not read for {name}"));
            return site.policy.as_ref().ok_or_else(unasked);
        }
        let files = self.files_of(name);
        let concerns = |d: &Diagnostic| {
            let places = [Some(&d.place), d.other.as_ref()];
            places.into_iter().flatten().any(|place| files.contains(&*place.file))
        };
        Err(SiteError::Invalid(errors().filter(concerns).collect()))
    }
}

fn check_sites(files: &mut Files, revision: &str, kept: Kept) -> BTreeMap<String, Site> {
    let roles = files.roles();
    let site_files = files.defining("site", |file| file.site.as_deref());
    let federation_files = files.defining("federation", |file| file.federation.as_deref());
    let of_sites =
        files.contents.iter().enumerate().filter(|&(at, _)| roles[at] == Some(Role::Site));
    let of_sites: Vec<_> = of_sites.filter_map(|(at, file)| Some((at, file.clone()?))).collect();
    let mut catalog = Catalog::default();
    catalog.incomplete = files.incomplete;
    of_sites.iter().for_each(|(at, file)| catalog.add(&mut files.documents[*at], file));
    let mut federations = BTreeMap::new();
    for (name, all) in federation_files {
        let Some(&first) = all.iter().find(|&&at| roles[at] == Some(Role::Federation)) else {
            continue;
        };
        let mut tree = Tree::default().with_file(first, files, &catalog);
        tree.files.extend(all.into_iter().map(|at| (at, None)));
        let unit = files.contents[first].as_ref().and_then(|file| file.unit.as_deref());
        federations.insert(name, (tree, unit.map(str::to_owned)));
    }
    let mut checked = Vec::new();
    for (at, file) in of_sites {
        let (tree, unit) = joined(at, &file, &federations, files);
        let mut tree = tree.with_file(at, files, &catalog);
        let unit = file.unit.as_deref().or(unit);
        let (policy, needs) =
            check::site(&mut files.documents[at], &file, &mut tree, unit, &catalog, revision);
        let policy = match kept {
            Kept::All => Some(policy),
            Kept::One(Some(name)) => (policy.site == name).then_some(policy),
            Kept::One(None) => checked.is_empty().then_some(policy),
        };
        let name = file.site.as_deref().map(str::to_owned);
        checked.extend(name.map(|name| (name, policy, needs, tree.files, tree.incomplete)));
        drop(file);
        files.forget_groups(at);
    }
    // Only now are all mistakes known: one site's groups may show one in a file that others use.
    let mut sites = BTreeMap::new();
    for (name, policy, needs, used, incomplete) in checked {
        // A site that two files define is valid in neither.
        let is_faulty = incomplete
            || site_files[&name].len() > 1
            || used.keys().any(|&at| files.documents[at].has_errors());
        let files = used.keys().map(|&at| files.names[at].to_owned()).collect();
        sites.entry(name).or_insert(Site { files, needs, is_valid: !is_faulty, policy });
    }
    sites
}

/// The groups and the unit that a site takes from its federation.
fn joined<'a>(
    at: usize,
    file: &SiteFile,
    federations: &'a BTreeMap<String, (Tree, Option<String>)>,
    files: &mut Files,
) -> (Tree, Option<&'a str>) {
    let (path, mut lost) = (Path::root().at("use"), Tree::default());
    let document = &mut files.documents[at];
    lost.incomplete = document.mentions(&path);
    let Some(name) = file.uses.as_deref() else { return (lost, None) };
    let unreadable: Vec<_> =
        (0..files.contents.len()).filter(|&at| files.contents[at].is_none()).collect();
    match federations.get(name) {
        Some((tree, unit))
            if document.spend(&path, Resource::Members, tree.groups.len()).is_some() =>
        {
            return (tree.at_site(file.site.as_deref().unwrap_or_default()), unit.as_deref());
        }
        Some(_) => {}
        None if unreadable.is_empty() => {
            let hint = match federations.is_empty() {
                true => format!("add a file that says `federation: {name}`"),
                false => did_you_mean(name, federations.keys().map(String::as_str)),
            };
            document.error(&path, format!("unknown federation `{name}`"), hint);
        }
        // It may be in one of these, whose mistakes are then the site's too.
        None => lost.files.extend(unreadable.into_iter().map(|at| (at, None))),
    }
    (lost, None)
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
