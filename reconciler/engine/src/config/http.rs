//! The `http` section.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use fairsync_model::{COLLECTOR_TYPE, GROUP_ID, PARTITION, QOS, SITE_ID};
use fairsync_yaml::{Name, OneOrMany, Path};

use super::syntax::{AuthSpec, CallerSpec, Credentials, HttpSpec, Role};
use fairsync_base::Secret;
use fairsync_base::config::Checker;

#[derive(Clone)]
pub struct Http {
    pub listen: SocketAddr,
    pub auth: Auth,
    pub tls: Option<Tls>,
    /// Anyone may see each group's totals.
    pub public: bool,
}

#[derive(Clone)]
pub struct Tls {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
    pub client_ca_file: Option<PathBuf>,
}

#[derive(Clone)]
pub enum Auth {
    None,
    Accounts(Vec<(Proof, Caller)>),
}

#[derive(Clone)]
pub enum Proof {
    Token(Secret),
    /// A verified client certificate with this common name.
    Certificate(String),
}

/// Whoever holds a token or a client certificate, and what they may do.
#[derive(Clone)]
pub struct Caller {
    pub name: String,
    pub may_read: bool,
    pub may_write: bool,
    /// It may say what a pool enforces, which moves no value.
    pub may_report: bool,
    /// The only `site_id`s that it may write.
    pub sites: Option<BTreeSet<String>>,
    pub parts: Parts,
}

/// What a caller may read without the role `read`.
#[derive(Clone, Default)]
pub struct Parts {
    /// A node's or a pool's orders.
    pub orders: bool,
    pub metrics: bool,
    /// The published file.
    pub preview: bool,
    /// Sums of usage, by these meta keys.
    pub usage: Option<BTreeSet<String>>,
    /// The pages of these groups, and of those below them.
    pub groups: Option<BTreeSet<String>>,
    /// It asks for pages on behalf of others.
    pub proxy: Option<Arc<Proxy>>,
}

/// A proxy that signs viewers in, and names them in a header.
pub struct Proxy {
    pub header: String,
    /// Each one's groups.
    pub viewers: BTreeMap<String, BTreeSet<String>>,
}

/// Another name for [`Caller`], which programs may use.
pub type Account = Caller;

impl Caller {
    /// The caller of a server that asks for no credential.
    pub fn anyone() -> Self {
        Self {
            name: "anyone".to_owned(),
            may_read: true,
            may_write: true,
            may_report: true,
            sites: None,
            parts: Parts::default(),
        }
    }

    /// Every policy asks by the kind of collector, which names nobody.
    pub fn may_sum_by(&self, key: &str) -> bool {
        self.may_read
            || self
                .parts
                .usage
                .as_ref()
                .is_some_and(|keys| key == COLLECTOR_TYPE || keys.contains(key))
    }
}

pub(super) fn http(checker: &mut Checker, spec: &HttpSpec) -> Option<Http> {
    let path = Path::root().at("http");
    let listen =
        spec.listen.as_ref().and_then(|text| address(checker, &text.0, &path.at("listen")));
    let auth = match spec.auth.as_ref()? {
        AuthSpec::None(_) => Auth::None,
        AuthSpec::Some(credentials) => Auth::Accounts(callers(checker, credentials, &path)),
    };
    if matches!(auth, Auth::None) && listen.is_some_and(|listen| !listen.ip().is_loopback()) {
        checker.document.warn(
            &path.at("auth"),
            "anyone who can reach this port can add records, and so move shares",
            "use tokens or certificates",
        );
    }
    let tls = match &spec.tls {
        Some(tls) => Some(Tls {
            cert_file: checker.path(&tls.cert_file)?,
            key_file: checker.path(&tls.key_file)?,
            client_ca_file: checker.path(&tls.client_ca_file),
        }),
        None => None,
    };
    Some(Http { listen: listen?, auth, tls, public: spec.public.unwrap_or(false) })
}

fn address(checker: &mut Checker, text: &str, path: &Path) -> Option<SocketAddr> {
    let address = text.replace("localhost:", "127.0.0.1:").parse().ok();
    if address.is_none() {
        let hint = "write an IP address and a port, such as \"127.0.0.1:8000\" or \"[::1]:8000\"";
        checker.document.error(path, format!("`{text}` is not an address"), hint);
    }
    address
}

fn callers(checker: &mut Checker, credentials: &Credentials, http: &Path) -> Vec<(Proof, Caller)> {
    let [tokens, certificates] = ["tokens", "certificates"].map(|key| http.at("auth").at(key));
    let mut callers = Vec::new();
    for (index, spec) in credentials.tokens.iter().enumerate() {
        callers.extend(token_caller(checker, spec, &tokens.at(index)));
    }
    for (index, spec) in credentials.certificates.iter().enumerate() {
        let Some(caller) = caller(checker, spec, &certificates.at(index)) else { continue };
        checker.document.forbid(&certificates.at(index), &["token"], "for a certificate");
        callers.push((Proof::Certificate(caller.name.clone()), caller));
    }
    if !credentials.certificates.is_empty()
        && !checker.document.mentions(&http.at("tls").at("client_ca_file"))
    {
        let message = "nobody vouches for these certificates";
        checker.document.key_error(&certificates, message, "add `tls.client_ca_file`");
    }
    callers
}

fn token_caller(checker: &mut Checker, spec: &CallerSpec, path: &Path) -> Option<(Proof, Caller)> {
    let caller = caller(checker, spec, path)?;
    if !checker.document.mentions(&path.at("token")) {
        checker.document.error(path, "`token` is missing", "add `token: {file: PATH}`");
    }
    Some((Proof::Token(checker.secret(&spec.token, &path.at("token"))?), caller))
}

fn caller(checker: &mut Checker, spec: &CallerSpec, path: &Path) -> Option<Caller> {
    let has = |role| spec.role.as_ref().map_or(role == Role::Read, |roles| roles.0.contains(&role));
    if spec.sites.is_some() && !has(Role::Write) {
        let hint = "remove it, and narrow what is read with a role such as `usage`";
        checker.document.warn(
            &path.at("sites"),
            "`sites` limits only writing, which this credential may not do",
            hint,
        );
    }
    if !has(Role::Usage) || has(Role::Read) {
        checker.document.forbid(path, &["keys"], "unless the role is `usage` and not `read`");
    }
    let proxy = viewing(checker, spec, path, has(Role::View) && !has(Role::Read));
    let keys = match &spec.keys {
        Some(keys) => names(keys),
        None => [GROUP_ID, SITE_ID, PARTITION, QOS].map(str::to_owned).into(),
    };
    Some(Caller {
        parts: Parts {
            orders: has(Role::Node),
            metrics: has(Role::Metrics),
            preview: has(Role::Preview),
            usage: has(Role::Usage).then_some(keys),
            groups: spec.groups.as_ref().map(names),
            proxy,
        },
        name: spec.name.as_ref()?.0.clone(),
        may_read: has(Role::Read),
        may_write: has(Role::Write),
        may_report: has(Role::Report),
        sites: spec.sites.as_ref().map(names),
    })
}

fn names(all: &OneOrMany<Name>) -> BTreeSet<String> {
    all.0.iter().map(|name| name.0.clone()).collect()
}

/// Checks the keys of the role `view`, and gives the proxy if it is one.
fn viewing(
    checker: &mut Checker,
    spec: &CallerSpec,
    path: &Path,
    views: bool,
) -> Option<Arc<Proxy>> {
    let document = &mut checker.document;
    let [groups, header, viewers] =
        ["groups", "header", "viewers"].map(|key| document.mentions(&path.at(key)));
    if !views {
        let because = "unless the role is `view` and not `read`";
        document.forbid(path, &["groups", "header", "viewers"], because);
    } else if groups == header || header != viewers {
        let hint = "add `groups: [NAME]`; for a proxy, `header` and `viewers` in its place";
        document.error(
            path,
            "the role `view` needs either `groups`, or `header` with `viewers`",
            hint,
        );
    } else if header && spec.role.as_ref().is_some_and(|roles| roles.0.len() > 1) {
        let message = "all who sign in at this proxy would have its other roles";
        document.error(&path.at("role"), message, "write `role: view`");
    }
    let viewers = spec.viewers.iter().map(|(name, groups)| (name.clone(), names(groups))).collect();
    Some(Arc::new(Proxy { header: spec.header.clone()?, viewers }))
}
