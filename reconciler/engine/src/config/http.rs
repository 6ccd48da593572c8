//! The `http` section.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;

use fairsync_policy::document::Path;

use super::syntax::{AccountSpec, AuthSpec, Credentials, HttpSpec, Role};
use super::{Checker, Secret};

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
    Accounts(Vec<(Proof, Account)>),
}

#[derive(Clone)]
pub enum Proof {
    Token(Secret),
    /// A verified client certificate with this common name.
    Certificate(String),
}

#[derive(Clone)]
pub struct Account {
    pub name: String,
    pub may_read: bool,
    pub may_write: bool,
    /// It may say what a pool enforces, which moves no value.
    pub may_report: bool,
    /// The only `site_id`s that it may write.
    pub sites: Option<BTreeSet<String>>,
}

impl Account {
    pub fn anyone() -> Self {
        Self {
            name: "anyone".to_owned(),
            may_read: true,
            may_write: true,
            may_report: true,
            sites: None,
        }
    }
}

impl Checker {
    pub(super) fn http(&mut self, spec: &HttpSpec) -> Option<Http> {
        let path = Path::root().at("http");
        let listen =
            spec.listen.as_ref().and_then(|text| self.address(&text.0, &path.at("listen")));
        let auth = match spec.auth.as_ref()? {
            AuthSpec::None(_) => Auth::None,
            AuthSpec::Some(credentials) => Auth::Accounts(self.accounts(credentials, &path)),
        };
        if matches!(auth, Auth::None) && listen.is_some_and(|listen| !listen.ip().is_loopback()) {
            self.document.warn(
                &path.at("auth"),
                "anyone who can reach this port can add records, and so move shares",
                "use tokens or certificates",
            );
        }
        let tls = match &spec.tls {
            Some(tls) => Some(Tls {
                cert_file: self.path(&tls.cert_file)?,
                key_file: self.path(&tls.key_file)?,
                client_ca_file: self.path(&tls.client_ca_file),
            }),
            None => None,
        };
        Some(Http { listen: listen?, auth, tls, public: spec.public.unwrap_or(false) })
    }

    fn address(&mut self, text: &str, path: &Path) -> Option<SocketAddr> {
        let address = text.replace("localhost:", "127.0.0.1:").parse().ok();
        if address.is_none() {
            let hint =
                "write an IP address and a port, such as \"127.0.0.1:8000\" or \"[::1]:8000\"";
            self.document.error(path, format!("`{text}` is not an address"), hint);
        }
        address
    }

    fn accounts(&mut self, credentials: &Credentials, http: &Path) -> Vec<(Proof, Account)> {
        let [tokens, certificates] = ["tokens", "certificates"].map(|key| http.at("auth").at(key));
        let mut accounts = Vec::new();
        for (index, spec) in credentials.tokens.iter().enumerate() {
            accounts.extend(self.token_account(spec, &tokens.at(index)));
        }
        for (index, spec) in credentials.certificates.iter().enumerate() {
            let Some(account) = account(spec) else { continue };
            self.forbid(&certificates.at(index), &["token"], "for a certificate");
            accounts.push((Proof::Certificate(account.name.clone()), account));
        }
        if !credentials.certificates.is_empty()
            && !self.document.mentions(&http.at("tls").at("client_ca_file"))
        {
            let message = "nobody vouches for these certificates";
            self.document.key_error(&certificates, message, "add `tls.client_ca_file`");
        }
        accounts
    }

    fn token_account(&mut self, spec: &AccountSpec, path: &Path) -> Option<(Proof, Account)> {
        let account = account(spec)?;
        if !self.document.mentions(&path.at("token")) {
            self.document.error(path, "`token` is missing", "add `token: {file: PATH}`");
        }
        Some((Proof::Token(self.secret(&spec.token, &path.at("token"))?), account))
    }
}

fn account(spec: &AccountSpec) -> Option<Account> {
    let has = |role| spec.role.as_ref().map_or(role == Role::Read, |roles| roles.0.contains(&role));
    Some(Account {
        name: spec.name.as_ref()?.0.clone(),
        may_read: has(Role::Read),
        may_write: has(Role::Write),
        may_report: has(Role::Report),
        sites: spec.sites.as_ref().map(|sites| sites.0.iter().map(|site| site.0.clone()).collect()),
    })
}
