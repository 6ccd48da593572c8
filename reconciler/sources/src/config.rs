//! The host config's `policy` section.

use fairsync_base::config::{Checker, SecretSpec};
use fairsync_base::web;
use fairsync_yaml::{Duration, Name, Path, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::git::{GitSource, Reference};
use crate::{Source, Watch};

const HTTPS_KEYS: [&str; 3] = ["token", "username", "ca_file"];
const SSH_KEYS: [&str; 2] = ["ssh_key", "known_hosts"];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct PolicySpec {
    /// A plain directory to watch.
    dir: Option<Text>,
    /// A git remote: an https:// or ssh:// URL, user@host:path, or a local path.
    git: Option<Text>,
    /// The branch to follow. Default: the remote's default branch.
    branch: Option<Name>,
    /// A tag to follow, in place of a branch.
    tag: Option<Name>,
    /// One commit to stay on, by its full id.
    commit: Option<Name>,
    /// The policy's directory within the repository. Default: the top.
    path: Option<Text>,
    /// How often to look for changes. Default: 60s.
    poll: Option<Duration>,
    /// How long one fetch may take. Default: 60s.
    timeout: Option<Duration>,
    /// The most that one fetch may download, in MiB. Default: 1024.
    #[schemars(range(min = 1))]
    max_fetch_mib: Option<u32>,
    /// The token or password for HTTPS.
    token: Option<SecretSpec>,
    /// The user name that goes with the token. Default: the URL's, else oauth2.
    username: Option<Name>,
    /// A PEM file of certificate authorities to trust for HTTPS.
    ca_file: Option<Text>,
    /// The private key for SSH, without a passphrase. Default: the SSH agent's keys.
    ssh_key: Option<Text>,
    /// The SSH host keys to accept. Default: ~/.ssh/known_hosts and /etc/ssh/ssh_known_hosts.
    known_hosts: Option<Text>,
    /// A file of SSH public keys, one of which must have signed the tip or a tag of it.
    trusted_keys: Option<Text>,
    /// The secret that the forge's webhook is set up with.
    webhook_secret: Option<SecretSpec>,
}

/// The source that the section describes. A clone lives under `state_dir`.
pub fn watch(
    checker: &mut Checker,
    spec: &PolicySpec,
    state_dir: &std::path::Path,
) -> Option<Watch> {
    let path = Path::root().at("policy");
    let poll = checker.span(&spec.poll, &path.at("poll"), 60);
    let webhook_secret = checker.secret(&spec.webhook_secret, &path.at("webhook_secret"));
    let source = if checker.document.mentions(&path.at("git")) {
        checker.document.forbid(
            &path,
            &["dir"],
            "beside `git`; the directory within the repository is `path`",
        );
        Source::Git(Box::new(git(checker, spec, &path, state_dir)?))
    } else if checker.document.mentions(&path.at("dir")) {
        let git_keys =
            ["branch", "tag", "commit", "path", "timeout", "max_fetch_mib", "trusted_keys"];
        checker.document.forbid(
            &path,
            &[&git_keys[..], &HTTPS_KEYS, &SSH_KEYS].concat(),
            "for a plain directory",
        );
        Source::Directory(checker.path(&spec.dir)?)
    } else {
        checker.document.error(&path, "the policy has no source", "add `git: URL` or `dir: PATH`");
        return None;
    };
    if webhook_secret.is_some() && !checker.document.mentions(&Path::root().at("http")) {
        let (message, hint) =
            ("a webhook needs the HTTP server", "add `http: {listen: …, auth: …}`");
        checker.document.key_error(&path.at("webhook_secret"), message, hint);
    }
    Some(Watch { source, poll, webhook_secret })
}

fn git(
    checker: &mut Checker,
    spec: &PolicySpec,
    path: &Path,
    state_dir: &std::path::Path,
) -> Option<GitSource> {
    let directory = spec.path.as_ref().map_or("", |text| &text.0);
    let steps: Vec<&str> = directory.split('/').filter(|step| !["", "."].contains(step)).collect();
    if steps.contains(&"..") {
        checker.document.error(&path.at("path"), "the path leaves the repository", "remove `..`");
    }
    Some(GitSource {
        reference: reference(checker, spec, path),
        directory: steps.join("/"),
        timeout: checker.span(&spec.timeout, &path.at("timeout"), 60),
        max_mib: spec.max_fetch_mib.unwrap_or(1_024),
        token: checker.secret(&spec.token, &path.at("token")),
        username: spec.username.as_ref().map(|name| name.0.clone()),
        ca_file: checker.path(&spec.ca_file),
        ssh_key: checker.path(&spec.ssh_key),
        known_hosts: checker.path(&spec.known_hosts),
        trusted_keys: checker.path(&spec.trusted_keys),
        workspace: state_dir.join("git"),
        url: url(checker, &spec.git.as_ref()?.0, path),
    })
}

fn url(checker: &mut Checker, url: &str, section: &Path) -> String {
    let path = section.at("git");
    if web::has_password(url) {
        checker.document.error(
            &path,
            "the URL holds a password",
            "take it out, and add `token: {file: PATH}`",
        );
    }
    let is_scp_like = url.split_once(':').is_some_and(|(host, _)| !host.contains('/'));
    let all_keys = [&HTTPS_KEYS[..], &SSH_KEYS].concat();
    match url.split_once("://").map(|(scheme, _)| scheme) {
        Some("https") => checker.document.forbid(section, &SSH_KEYS, "for an HTTPS remote"),
        Some("http" | "git") => {
            checker.document.forbid(section, &all_keys, "without encryption; use https://");
            if !checker.document.mentions(&section.at("trusted_keys")) {
                let hint = "use https:// or ssh://, or require signatures with `trusted_keys`";
                checker.document.warn(
                    &path,
                    "anyone on the network could alter this policy on its way",
                    hint,
                );
            }
        }
        Some("ssh") => checker.document.forbid(section, &HTTPS_KEYS, "for an SSH remote"),
        None if is_scp_like => checker.document.forbid(section, &HTTPS_KEYS, "for an SSH remote"),
        None | Some("file") => {
            checker.document.forbid(section, &all_keys, "for a local repository");
            let local = checker.base.join(url.strip_prefix("file://").unwrap_or(url));
            return local.display().to_string();
        }
        Some(other) => checker.document.error(
            &path,
            format!("git cannot fetch from {other}://"),
            "use https:// or ssh://",
        ),
    }
    url.to_owned()
}

fn reference(checker: &mut Checker, spec: &PolicySpec, path: &Path) -> Reference {
    let (reference, key, others) = match (&spec.commit, &spec.tag, &spec.branch) {
        (Some(id), ..) => (Reference::Commit(id.to_lowercase()), "commit", &["tag", "branch"][..]),
        (_, Some(tag), _) => (Reference::Tag(tag.0.clone()), "tag", &["branch"][..]),
        (.., Some(branch)) => (Reference::Branch(branch.0.clone()), "branch", &[][..]),
        _ => return Reference::DefaultBranch,
    };
    checker.document.forbid(path, others, &format!("beside `{key}`"));
    if !reference.is_valid() {
        let hint = if key == "commit" {
            "give all 40 digits of its id"
        } else {
            "give one name, with no space or `*`"
        };
        checker.document.error(&path.at(key), format!("this cannot name a {key}"), hint);
    }
    reference
}
