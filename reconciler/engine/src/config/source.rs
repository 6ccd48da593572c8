//! The `policy` section.

use fairsync_policy::document::Path;

use super::syntax::PolicySpec;
use super::{Checker, secret};
use crate::source::git::{GitSource, Reference};
use crate::source::{Source, Watch};

const HTTPS_KEYS: [&str; 3] = ["token", "username", "ca_file"];
const SSH_KEYS: [&str; 2] = ["ssh_key", "known_hosts"];

impl Checker {
    pub(super) fn source(
        &mut self,
        spec: &PolicySpec,
        state_dir: &std::path::Path,
    ) -> Option<Watch> {
        let path = Path::root().at("policy");
        let poll = self.span(&spec.poll, &path.at("poll"), 60);
        let webhook_secret = self.secret(&spec.webhook_secret, &path.at("webhook_secret"));
        let source = if self.document.mentions(&path.at("git")) {
            self.forbid(
                &path,
                &["dir"],
                "beside `git`; the directory within the repository is `path`",
            );
            Source::Git(Box::new(self.git(spec, &path, state_dir)?))
        } else if self.document.mentions(&path.at("dir")) {
            let git_keys = ["branch", "tag", "commit", "path", "timeout", "trusted_keys"];
            self.forbid(
                &path,
                &[&git_keys[..], &HTTPS_KEYS, &SSH_KEYS].concat(),
                "for a plain directory",
            );
            Source::Directory(self.path(&spec.dir)?)
        } else {
            self.document.error(&path, "the policy has no source", "add `git: URL` or `dir: PATH`");
            return None;
        };
        if webhook_secret.is_some() && !self.document.mentions(&Path::root().at("http")) {
            let (message, hint) =
                ("a webhook needs the HTTP server", "add `http: {listen: …, auth: …}`");
            self.document.key_error(&path.at("webhook_secret"), message, hint);
        }
        Some(Watch { source, poll, webhook_secret })
    }

    fn git(
        &mut self,
        spec: &PolicySpec,
        path: &Path,
        state_dir: &std::path::Path,
    ) -> Option<GitSource> {
        let directory = spec.path.as_ref().map_or("", |text| &text.0);
        let steps: Vec<&str> =
            directory.split('/').filter(|step| !["", "."].contains(step)).collect();
        if steps.contains(&"..") {
            self.document.error(&path.at("path"), "the path leaves the repository", "remove `..`");
        }
        Some(GitSource {
            reference: self.reference(spec, path),
            directory: steps.join("/"),
            timeout: self.span(&spec.timeout, &path.at("timeout"), 60),
            token: self.secret(&spec.token, &path.at("token")),
            username: spec.username.as_ref().map(|name| name.0.clone()),
            ca_file: self.path(&spec.ca_file),
            ssh_key: self.path(&spec.ssh_key),
            known_hosts: self.path(&spec.known_hosts),
            trusted_keys: self.path(&spec.trusted_keys),
            workspace: state_dir.join("git"),
            url: self.url(&spec.git.as_ref()?.0, path),
        })
    }

    fn url(&mut self, url: &str, section: &Path) -> String {
        let path = section.at("git");
        if secret::has_password(url) {
            self.document.error(
                &path,
                "the URL holds a password",
                "take it out, and add `token: {file: PATH}`",
            );
        }
        let is_scp_like = url.split_once(':').is_some_and(|(host, _)| !host.contains('/'));
        let all_keys = [&HTTPS_KEYS[..], &SSH_KEYS].concat();
        match url.split_once("://").map(|(scheme, _)| scheme) {
            Some("https") => self.forbid(section, &SSH_KEYS, "for an HTTPS remote"),
            Some("http" | "git") => {
                self.forbid(section, &all_keys, "without encryption; use https://");
                if !self.document.mentions(&section.at("trusted_keys")) {
                    let hint = "use https:// or ssh://, or require signatures with `trusted_keys`";
                    self.document.warn(
                        &path,
                        "anyone on the network could alter this policy on its way",
                        hint,
                    );
                }
            }
            Some("ssh") => self.forbid(section, &HTTPS_KEYS, "for an SSH remote"),
            None if is_scp_like => self.forbid(section, &HTTPS_KEYS, "for an SSH remote"),
            None | Some("file") => {
                self.forbid(section, &all_keys, "for a local repository");
                let local = self.base.join(url.strip_prefix("file://").unwrap_or(url));
                return local.display().to_string();
            }
            Some(other) => self.document.error(
                &path,
                format!("git cannot fetch from {other}://"),
                "use https:// or ssh://",
            ),
        }
        url.to_owned()
    }

    fn reference(&mut self, spec: &PolicySpec, path: &Path) -> Reference {
        let (reference, key, others) = match (&spec.commit, &spec.tag, &spec.branch) {
            (Some(id), ..) => {
                (Reference::Commit(id.to_lowercase()), "commit", &["tag", "branch"][..])
            }
            (_, Some(tag), _) => (Reference::Tag(tag.0.clone()), "tag", &["branch"][..]),
            (.., Some(branch)) => (Reference::Branch(branch.0.clone()), "branch", &[][..]),
            _ => return Reference::DefaultBranch,
        };
        self.forbid(path, others, &format!("beside `{key}`"));
        if !reference.is_valid() {
            let hint = if key == "commit" {
                "give all 40 digits of its id"
            } else {
                "give one name, with no space or `*`"
            };
            self.document.error(&path.at(key), format!("this cannot name a {key}"), hint);
        }
        reference
    }
}
