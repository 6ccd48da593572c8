//! Credentials, host keys and certificates.

use std::cell::Cell;
use std::io::ErrorKind::FileTooLarge;
use std::path::PathBuf;

use git2::{
    AutotagOption, Cred, CredentialType, ErrorClass, ErrorCode, FetchOptions, ProxyOptions,
    RemoteCallbacks, RemoteRedirect,
};

use super::{GitSource, Request};
use fairsync_base::small_file;

/// Large sites list every node there.
const LARGEST_KNOWN_HOSTS: usize = 64 << 20;
const REJECTED: &str = "the remote rejected the credentials; check `token` or `ssh_key`, and that it may read the repository";
const NO_TOKEN: &str = "the remote wants credentials; add `token: {file: PATH}` under `policy`";

/// libgit2 checks host keys against `~/.ssh/known_hosts` alone, so the child's home gets the keys
/// that the host config names. No user's git settings apply there either.
pub fn prepare_home(request: &Request) -> Result<(), String> {
    let source = &request.source;
    for file in [&source.ca_file, &source.ssh_key].into_iter().flatten() {
        std::fs::File::open(file)
            .map_err(|cause| format!("cannot read {}: {cause}", file.display()))?;
    }
    let usual = request
        .home
        .iter()
        .map(|home| home.join(".ssh/known_hosts"))
        .chain(["/etc/ssh/ssh_known_hosts".into()]);
    let files: Vec<PathBuf> =
        source.known_hosts.clone().map_or_else(|| usual.collect(), |file| vec![file]);
    // As bytes, since one comment in another encoding must not cost a file all its keys.
    let mut hosts = Vec::new();
    for file in files {
        match small_file::read_within(&file, LARGEST_KNOWN_HOSTS) {
            Ok(keys) => hosts.extend(keys.into_iter().chain(*b"\n")),
            Err(cause) if source.known_hosts.is_some() || cause.kind() == FileTooLarge => {
                return Err(format!("cannot read {}: {cause}", file.display()));
            }
            // The usual files need not be there.
            Err(_) => {}
        }
    }
    let home = &source.workspace;
    let write = |name: &str, content: &[u8]| match std::fs::read(home.join(name)) {
        Ok(present) if present == content => Ok(()),
        _ => std::fs::write(home.join(name), content),
    };
    std::fs::create_dir_all(home.join(".ssh"))
        .and_then(|()| write(".ssh/known_hosts", &hosts))
        // A local remote usually belongs to another user. libgit2 runs nothing from it.
        .and_then(|()| write(".gitconfig", b"[safe]\n\tdirectory = *\n"))
        .map_err(|cause| format!("cannot write in {}: {cause}", home.display()))
}

/// A download that passes the source's limit is broken off, and sets `is_too_large`.
pub fn options<'a>(source: &'a GitSource, is_too_large: &'a Cell<bool>) -> FetchOptions<'a> {
    let mut offered = false;
    let mut callbacks = RemoteCallbacks::new();
    callbacks.credentials(move |_, user_in_url, allowed| {
        if allowed == CredentialType::USERNAME {
            return Cred::username("git");
        }
        // libgit2 would ask again for ever.
        if std::mem::replace(&mut offered, true) {
            return Err(refusal(REJECTED));
        }
        credentials(source, user_in_url, allowed)
    });
    callbacks.transfer_progress(|progress| {
        is_too_large.set(progress.received_bytes() as u64 > u64::from(source.max_mib) << 20);
        !is_too_large.get()
    });
    let mut proxy = ProxyOptions::new();
    proxy.auto();
    let mut options = FetchOptions::new();
    // A redirect to another host would be given the token.
    options
        .remote_callbacks(callbacks)
        .proxy_options(proxy)
        .follow_redirects(RemoteRedirect::None)
        .download_tags(AutotagOption::None);
    options
}

fn credentials(
    source: &GitSource,
    user_in_url: Option<&str>,
    allowed: CredentialType,
) -> Result<Cred, git2::Error> {
    if allowed.contains(CredentialType::SSH_KEY) {
        let user = user_in_url.unwrap_or("git");
        return match &source.ssh_key {
            Some(key) => Cred::ssh_key(user, None, key, None),
            None => Cred::ssh_key_from_agent(user),
        };
    }
    let token = source.token.as_ref().ok_or_else(|| refusal(NO_TOKEN))?;
    let token = token.reveal().map_err(|why| refusal(&why))?;
    let user = source.username.as_deref().or(user_in_url).unwrap_or("oauth2");
    Cred::userpass_plaintext(user, &token)
}

fn refusal(why: &str) -> git2::Error {
    git2::Error::new(ErrorCode::Auth, ErrorClass::Callback, why)
}

pub fn advise(error: &git2::Error) -> String {
    let advice = match (error.class(), error.code()) {
        (ErrorClass::Ssh, ErrorCode::Certificate) => {
            "; if the key is the server's, add it to `known_hosts`"
        }
        (_, ErrorCode::Certificate) => "; for a private authority, set `ca_file`",
        _ => "",
    };
    format!("{}{advice}", error.message().trim())
}
