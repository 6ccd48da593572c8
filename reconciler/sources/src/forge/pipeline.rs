//! Which merge request a pipeline runs for, from the variables that the forges set.

use std::path::PathBuf;

/// GitHub's own limit, in a pipeline and in a webhook.
pub const LARGEST_EVENT: usize = 25 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Gitlab,
    Github,
}

pub struct MergeRequest {
    pub(super) kind: Kind,
    pub(super) api: String,
    pub(super) token: String,
    pub(super) ca_file: Option<PathBuf>,
    project: String,
    number: u64,
}

fn variable(names: &[&str]) -> Result<String, String> {
    let set = |name: &&str| {
        std::env::var(name)
            .ok()
            .map(|value| value.trim().to_owned())
            .filter(|value| !value.is_empty())
    };
    names.iter().find_map(set).ok_or_else(|| format!("{} is not set", names.join(" or ")))
}

fn number_in_reference() -> Option<u64> {
    let reference = variable(&["GITHUB_REF"]).ok()?;
    reference.strip_prefix("refs/pull/")?.split('/').next()?.parse().ok()
}

fn number_in_event() -> Option<u64> {
    let file = variable(&["GITHUB_EVENT_PATH"]).ok()?;
    let bytes = fairsync_base::small_file::read_within(file.as_ref(), LARGEST_EVENT).ok()?;
    let event: serde_json::Value = serde_json::from_slice(&bytes).ok()?;
    event["pull_request"]["number"].as_u64()
}

impl MergeRequest {
    /// With no `kind`, the variables tell.
    pub fn from_environment(kind: Option<Kind>) -> Result<Self, String> {
        let detected = [("CI_API_V4_URL", Kind::Gitlab), ("GITHUB_REPOSITORY", Kind::Github)];
        let detected =
            detected.into_iter().find_map(|(name, kind)| variable(&[name]).ok().map(|_| kind));
        let found = match kind.or(detected) {
            Some(Kind::Gitlab) => Self::gitlab(),
            Some(Kind::Github) => Self::github(),
            None => Err("neither CI_API_V4_URL nor GITHUB_REPOSITORY is set".to_owned()),
        };
        found.map_err(|why| {
            format!("{why}; --comment works in a merge request's pipeline, with a token")
        })
    }

    fn gitlab() -> Result<Self, String> {
        Ok(Self {
            kind: Kind::Gitlab,
            api: variable(&["CI_API_V4_URL"])?.trim_end_matches('/').to_owned(),
            // In a fork's pipeline the merge request belongs to another project.
            project: variable(&["CI_MERGE_REQUEST_PROJECT_ID", "CI_PROJECT_ID"])?
                .replace('/', "%2F"),
            number: variable(&["CI_MERGE_REQUEST_IID"])?
                .parse()
                .map_err(|_| "CI_MERGE_REQUEST_IID is not a number")?,
            // A job's own token may not write notes.
            token: variable(&["FAIRSYNC_FORGE_TOKEN", "GITLAB_TOKEN"])?,
            ca_file: variable(&["CI_SERVER_TLS_CA_FILE"]).ok().map(PathBuf::from),
        })
    }

    fn github() -> Result<Self, String> {
        Ok(Self {
            kind: Kind::Github,
            api: variable(&["GITHUB_API_URL"])?.trim_end_matches('/').to_owned(),
            project: variable(&["GITHUB_REPOSITORY"])?,
            number: number_in_reference().or_else(number_in_event).ok_or(
                "neither GITHUB_REF nor a GITHUB_EVENT_PATH within 25 MiB names a pull request",
            )?,
            token: variable(&["FAIRSYNC_FORGE_TOKEN", "GITHUB_TOKEN"])?,
            ca_file: None,
        })
    }

    pub(super) fn comments_url(&self) -> String {
        let Self { api, project, number, .. } = self;
        match self.kind {
            Kind::Gitlab => format!("{api}/projects/{project}/merge_requests/{number}/notes"),
            Kind::Github => format!("{api}/repos/{project}/issues/{number}/comments"),
        }
    }

    pub(super) fn comment_url(&self, id: u64) -> String {
        match self.kind {
            Kind::Gitlab => format!("{}/{id}", self.comments_url()),
            Kind::Github => format!("{}/repos/{}/issues/comments/{id}", self.api, self.project),
        }
    }
}
