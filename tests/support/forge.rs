//! A test double of GitLab's notes and GitHub's issue comments, as their API docs describe them:
//! credentials, page sizes, `Link` headers, who may edit, and the limit on length.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::web::{Request, Server};

pub const OUR_ID: u64 = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Gitlab,
    Github,
}

#[derive(Default)]
pub struct Thread {
    /// Each comment's author and body. Its id is its position.
    pub comments: Vec<(u64, String)>,
    /// Answers to give, in turn, to the next writes; and whether each write is stored all the same.
    pub faults: Vec<(&'static str, &'static str, bool)>,
    /// Where `Link` headers point, if not here.
    pub link_host: Option<String>,
}

pub struct Forge {
    pub kind: Kind,
    pub server: Server,
    pub thread: Arc<Mutex<Thread>>,
}

impl Forge {
    pub fn start(kind: Kind) -> Self {
        let thread = Arc::<Mutex<Thread>>::default();
        let shared = thread.clone();
        let server = Server::start(move |request| {
            let (head, body) = answer(kind, &mut shared.lock().unwrap(), request);
            Some((head, body.to_string()))
        });
        Self { kind, server, thread }
    }

    /// What the forge sets in the pipeline of merge request 5, with a token.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let api = format!("http://{}", self.server.address);
        let pairs = match self.kind {
            Kind::Gitlab => [
                ("CI_API_V4_URL", &*api),
                ("CI_MERGE_REQUEST_PROJECT_ID", "3"),
                ("CI_MERGE_REQUEST_IID", "5"),
                ("FAIRSYNC_FORGE_TOKEN", "t0k"),
            ],
            Kind::Github => [
                ("GITHUB_API_URL", &*api),
                ("GITHUB_REPOSITORY", "org/policy"),
                ("GITHUB_REF", "refs/pull/5/merge"),
                ("GITHUB_TOKEN", "t0k"),
            ],
        };
        pairs.map(|(name, value)| (name, value.to_owned())).into()
    }

    pub fn ours(&self) -> Vec<String> {
        self.thread
            .lock()
            .unwrap()
            .comments
            .iter()
            .filter(|(author, _)| *author == OUR_ID)
            .map(|(_, body)| body.clone())
            .collect()
    }
}

fn answer(kind: Kind, thread: &mut Thread, request: &Request) -> (String, Value) {
    let refuse = |head: &str, message: &str| (head.to_owned(), json!({"message": message}));
    let (list, one, edit, is_known, longest) = match kind {
        Kind::Gitlab => {
            let notes = "/projects/3/merge_requests/5/notes";
            (notes, notes, "PUT", request.header("private-token") == "t0k", 1_000_000)
        }
        Kind::Github => {
            let is_known = request.header("authorization") == "Bearer t0k"
                && !request.header("user-agent").is_empty();
            (
                "/repos/org/policy/issues/5/comments",
                "/repos/org/policy/issues/comments",
                "PATCH",
                is_known,
                65_536,
            )
        }
    };
    let (method, target) = request.line.split_once(' ').unwrap();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let edited = path
        .strip_prefix(one)
        .and_then(|id| id.strip_prefix('/')?.parse::<usize>().ok())
        .filter(|_| method == edit);
    match (method, path) {
        _ if !is_known => refuse("401 Unauthorized", "Bad credentials"),
        ("GET", "/user") if kind == Kind::Github => {
            refuse("403 Forbidden", "Resource not accessible by integration")
        }
        ("GET", "/user") => ("200 OK".to_owned(), json!({"id": OUR_ID})),
        ("GET", _) if path == list => page(kind, thread, request, list, query),
        _ if edited.is_some_and(|id| thread.comments[id].0 != OUR_ID) => {
            refuse("403 Forbidden", "not yours")
        }
        _ if edited.is_some() || (method, path) == ("POST", list) => {
            let body = serde_json::from_str::<Value>(&request.body).unwrap()["body"]
                .as_str()
                .unwrap()
                .to_owned();
            if body.chars().count() > longest {
                return refuse("422 Unprocessable Entity", "Body is too long");
            }
            let (head, message, is_stored) = if thread.faults.is_empty() {
                ("201 Created", "", true)
            } else {
                thread.faults.remove(0)
            };
            match edited {
                _ if !is_stored => {}
                Some(id) => thread.comments[id].1 = body,
                None => thread.comments.push((OUR_ID, body)),
            }
            refuse(head, message)
        }
        _ => refuse("404 Not Found", "Not Found"),
    }
}

fn page(
    kind: Kind,
    thread: &Thread,
    request: &Request,
    list: &str,
    query: &str,
) -> (String, Value) {
    let number = |name: &str| {
        query.split('&').find_map(|pair| pair.strip_prefix(name)?.parse::<usize>().ok())
    };
    let (size, page) = (number("per_page=").unwrap_or(20).min(100), number("page=").unwrap_or(1));
    let comments = thread.comments.iter().enumerate().map(|(id, (author, body))| match kind {
        Kind::Gitlab => json!({"id": id, "body": body, "author": {"id": author}, "system": false}),
        Kind::Github => json!({"id": id, "body": body, "user": {"id": author, "type": if *author == OUR_ID { "Bot" } else { "User" }}}),
    });
    let host = thread.link_host.as_deref().unwrap_or(request.header("host"));
    let link = |page, relation| {
        format!("<http://{host}{list}?page={page}&per_page={size}>; rel=\"{relation}\"")
    };
    let next =
        (page * size < thread.comments.len()).then(|| format!(", {}", link(page + 1, "next")));
    (
        format!("200 OK\r\nLink: {}{}", link(1, "first"), next.unwrap_or_default()),
        comments.skip((page - 1) * size).take(size).collect(),
    )
}
