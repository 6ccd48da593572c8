//! The child's side of a fetch: bring the clone up to date, and read one commit.

use std::cell::Cell;
use std::fs::File;
use std::path::Path;

use fairsync_model::text::some_of;
use git2::{Commit, ErrorCode, Oid, Repository};

use super::trouble::Trouble;
use super::{Reference, Request, signature, transport, tree};
use crate::Fetched;

/// Every fetch adds a pack, and libgit2 never merges them. A fresh clone has one.
const MOST_PACK_FILES: usize = 1_000;

/// Answers the request on standard input, as JSON.
pub fn serve() -> serde_json::Result<String> {
    let request: Request = serde_json::from_reader(std::io::stdin().lock())?;
    let deadline = request.source.timeout.duration() * 2;
    // If the parent is killed, nobody else would end a stalled fetch and free its lock.
    std::thread::spawn(move || {
        std::thread::sleep(deadline);
        std::process::exit(1);
    });
    let source = &request.source;
    let reply = fetch_or_heal(&request)
        .map_err(|why| format!("{}: {}", source.shown_url(), why.replace(&source.url, "it")));
    serde_json::to_string(&reply)
}

fn fetch_or_heal(request: &Request) -> Result<Fetched, String> {
    let workspace = &request.source.workspace;
    let unusable = |cause: std::io::Error| format!("cannot use {}: {cause}", workspace.display());
    std::fs::create_dir_all(workspace).map_err(unusable)?;
    let lock = File::open(workspace).map_err(unusable)?;
    lock.lock().map_err(unusable)?;
    transport::prepare_home(request)?;
    let clone = workspace.join("clone");
    let packs = clone.join("objects/pack").read_dir().map_or(0, Iterator::count);
    if clone.exists() && packs <= MOST_PACK_FILES {
        match fetch(request, &clone) {
            Ok(fetched) => return Ok(fetched),
            Err(Trouble::Remote(why)) => return Err(why),
            Err(Trouble::Local(_)) => {}
        }
    }
    if clone.symlink_metadata().is_ok() {
        std::fs::remove_dir_all(&clone)
            .or_else(|_| std::fs::remove_file(&clone))
            .map_err(unusable)?;
    }
    Repository::init_bare(&clone).map_err(|error| error.message().to_owned())?;
    fetch(request, &clone).map_err(|(Trouble::Remote(why) | Trouble::Local(why))| why)
}

fn fetch(request: &Request, clone: &Path) -> Result<Fetched, Trouble> {
    let source = &request.source;
    let repository = Repository::open_bare(clone)?;
    let pinned = match &source.reference {
        Reference::Commit(id) => Some(id.parse::<Oid>()?),
        _ => None,
    };
    // A commit never changes, so a pinned one needs the remote only once, unless a tag must sign it.
    let is_known = pinned.is_some_and(|id| repository.find_commit(id).is_ok())
        && source.trusted_keys.is_none();
    let listed = if is_known { Vec::new() } else { download(&repository, request)? };
    let id = wanted_id(&repository, &source.reference, pinned, &listed)?;
    let commit = repository.find_object(id, None)?.peel_to_commit()?;
    // Tells the remote next time what is here already.
    repository.reference("refs/heads/fetched", commit.id(), true, "")?;
    let mut loaded = tree::read(&repository, &commit, &source.directory)?;
    if loaded.revision.files.is_empty() && loaded.unreadable.is_empty() {
        let (directory, way_out) = (&source.directory, fairsync_policy::RELEASE_ON_PURPOSE);
        let empty = format!(
            "the policy is empty: this commit has no *.yaml or *.yml file in `./{directory}`; check `policy.path`, or {way_out}"
        );
        loaded.refused.get_or_insert(empty);
    }
    if let Some(keys) = &source.trusted_keys {
        let name = source.reference.full_name();
        let is_own = |listed: &str| {
            listed == name
                || (listed.starts_with("refs/tags/")
                    && !matches!(source.reference, Reference::Tag(_)))
        };
        let tags = listed.iter().filter(|(listed, _)| is_own(listed));
        loaded.refused = loaded.refused.or(signature::refusal(&repository, &commit, tags, keys)?);
    }
    Ok(Fetched { loaded, rewritten: left_history(&repository, &commit, request) })
}

/// What `reference` stands for, by the remote's `listed` references.
fn wanted_id(
    repository: &Repository,
    reference: &Reference,
    pinned: Option<Oid>,
    listed: &[(String, Oid)],
) -> Result<Oid, Trouble> {
    let name = reference.full_name();
    let found = match pinned {
        Some(id) => Some(id).filter(|&id| repository.odb().is_ok_and(|odb| odb.exists(id))),
        None => listed.iter().find(|(listed, _)| *listed == name).map(|&(_, id)| id),
    };
    found.ok_or_else(|| {
        let heads = listed.iter().filter_map(|(name, _)| name.strip_prefix("refs/heads/"));
        let hint = match Vec::from_iter(heads) {
            _ if pinned.is_some() => "it must be on a branch or a tag".to_owned(),
            _ if listed.is_empty() => "it has no commit at all".to_owned(),
            heads => format!("its branches are {}", some_of(&heads)),
        };
        Trouble::Remote(format!("the remote has no {reference}; {hint}"))
    })
}

/// Fetches what the source needs, and gives the remote's references.
fn download(repository: &Repository, request: &Request) -> Result<Vec<(String, Oid)>, Trouble> {
    let source = &request.source;
    let is_too_large = Cell::new(false);
    let mut options = transport::options(source, &is_too_large);
    if source.url.starts_with('/') {
        if !Path::new(&source.url).exists() {
            return Err(Trouble::Remote("there is no such repository".to_owned()));
        }
        if Repository::open(&source.url).is_err_and(|error| error.code() == ErrorCode::NotFound) {
            let hint = "name a repository's top, or for a plain directory write `dir`";
            return Err(Trouble::Remote(format!("this is not a git repository; {hint}")));
        }
        if request.is_once {
            // With its objects at hand, nothing is copied.
            let objects = Repository::open(&source.url)?.commondir().join("objects");
            repository.odb()?.add_disk_alternate(&objects.to_string_lossy())?;
        }
    } else if request.is_once && !matches!(source.reference, Reference::Commit(_)) {
        options.depth(1);
    }
    let mut wanted = vec![match source.reference {
        Reference::Commit(_) => "+refs/heads/*:refs/remote/heads/*".to_owned(),
        _ => format!("+{}:refs/remote/tip", source.reference.full_name()),
    }];
    if source.trusted_keys.is_some() || matches!(source.reference, Reference::Commit(_)) {
        wanted.push("+refs/tags/*:refs/remote/tags/*".to_owned());
    }
    let mut remote = repository.remote_anonymous(&source.url)?;
    let downloaded = remote.download(&wanted, Some(&mut options));
    if is_too_large.get() {
        return Err(Trouble::Remote(format!(
            "the fetch is larger than {} MiB; give the policy a repository of its own, or raise `policy.max_fetch_mib`",
            source.max_mib
        )));
    }
    downloaded?;
    Ok(remote.list()?.iter().map(|head| (head.name().to_owned(), head.oid())).collect())
}

fn left_history(repository: &Repository, commit: &Commit, request: &Request) -> Option<String> {
    let previous = request
        .previous
        .as_ref()
        .filter(|_| !matches!(request.source.reference, Reference::Commit(_)))?;
    let id = previous.parse::<Oid>().ok()?;
    let kept =
        id == commit.id() || repository.graph_descendant_of(commit.id(), id).unwrap_or(false);
    (!kept).then(|| previous.clone())
}
