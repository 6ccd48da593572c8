//! A revision on its way from bytes to a policy.

use fairsync_model::Revision;
use fairsync_policy::{Diagnostic, MOST_FILES, Policy, PolicySet};
use fairsync_yaml::decode;
use serde::{Deserialize, Serialize};

/// All policy files together, in bytes.
const LARGEST_POLICY: usize = 32 << 20;

/// A revision as it was read, and not yet checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Loaded {
    pub revision: Revision,
    /// Files that are there, but are not text of a readable size.
    pub unreadable: Vec<Diagnostic>,
    /// Why the revision may not be used, whatever its files say.
    pub refused: Option<String>,
}

/// What one look at a source gave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fetched {
    pub loaded: Loaded,
    /// The previous revision, if it is no longer in the history.
    pub rewritten: Option<String>,
}

/// One site's valid policy, with just the files that it is made of.
#[derive(Clone, Debug)]
pub struct Accepted {
    pub policy: Policy,
    pub revision: Revision,
    /// Errors in other sites' files, which do not stop this one.
    pub others_errors: Vec<Diagnostic>,
}

impl Loaded {
    pub fn new(id: String) -> Self {
        let revision = Revision { id, author: None, subject: None, files: Default::default() };
        revision.into()
    }

    /// Fails when the policy as a whole is past a limit.
    pub(crate) fn add(&mut self, name: &str, bytes: &[u8]) -> Result<(), String> {
        match decode(name, bytes) {
            Ok(text) => {
                self.check_room(text.len())?;
                self.revision.files.insert(name.to_owned(), text);
                Ok(())
            }
            Err(problem) => self.add_unreadable(*problem),
        }
    }

    pub(crate) fn add_unreadable(&mut self, problem: Diagnostic) -> Result<(), String> {
        self.check_room(0).map(|()| self.unreadable.push(problem))
    }

    fn check_room(&self, more: usize) -> Result<(), String> {
        let files = &self.revision.files;
        if files.len() + self.unreadable.len() >= MOST_FILES
            || files.values().map(String::len).sum::<usize>() + more > LARGEST_POLICY
        {
            return Err(format!(
                "the policy has more than {MOST_FILES} files or {} MiB; is it the right directory?",
                LARGEST_POLICY >> 20
            ));
        }
        Ok(())
    }

    pub fn check(&self) -> PolicySet {
        PolicySet::new(&self.revision, self.unreadable.clone())
    }

    /// The same, for whoever needs the policy of one site at most.
    pub fn check_for(&self, site: Option<&str>) -> PolicySet {
        PolicySet::for_site(&self.revision, self.unreadable.clone(), site)
    }

    pub fn accept(&self, site: Option<&str>) -> crate::Result<Accepted> {
        if let Some(why) = &self.refused {
            return Err(crate::Error::Other(why.clone()));
        }
        let set = self.check_for(site);
        let policy = set.site(site)?.clone();
        if let Some(why) = policy.refusal() {
            return Err(crate::Error::Other(why));
        }
        let needed = set.files_of(&policy.site);
        let mut revision = self.revision.clone();
        revision.files.retain(|name, _| needed.contains(name.as_str()));
        let others_errors = set.diagnostics().iter().filter(|d| d.is_error()).cloned().collect();
        Ok(Accepted { policy, revision, others_errors })
    }
}

impl From<Revision> for Loaded {
    fn from(revision: Revision) -> Self {
        Self { revision, unreadable: Vec::new(), refused: None }
    }
}
