//! The `http`, `alerts` and `publish` sections.

use std::net::SocketAddr;
use std::path::PathBuf;

use fairsync_policy::document::Path;
use lettre::message::Mailbox;

use super::syntax::{AccountSpec, AlertSpec, AuthSpec, HttpSpec, MailSpec, Role};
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
    pub sites: Option<std::collections::BTreeSet<String>>,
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

#[derive(Clone)]
pub struct Retention {
    pub keep: fairsync_model::Span,
    pub archive: PathBuf,
}

#[derive(Clone, Default)]
pub struct Alerts {
    pub webhook: Option<Secret>,
    pub mail: Option<Mail>,
}

#[derive(Clone)]
pub struct Mail {
    pub to: Vec<Mailbox>,
    pub from: Mailbox,
    pub sendmail: PathBuf,
}

#[derive(Clone)]
pub struct Publish {
    pub file: PathBuf,
    pub keys: Vec<String>,
}

impl Checker {
    pub(super) fn http(&mut self, spec: &HttpSpec) -> Option<Http> {
        let path = Path::root().at("http");
        let listen = spec.listen.as_ref().and_then(|text| {
            let hint =
                "write an IP address and a port, such as \"127.0.0.1:8000\" or \"[::1]:8000\"";
            let report = |_| {
                self.document.error(
                    &path.at("listen"),
                    format!("`{}` is not an address", text.0),
                    hint,
                )
            };
            text.0.replace("localhost:", "127.0.0.1:").parse::<SocketAddr>().map_err(report).ok()
        });
        let auth = match spec.auth.as_ref()? {
            AuthSpec::None(_) => Auth::None,
            AuthSpec::Some(credentials) => {
                let mut accounts = Vec::new();
                for (kind, specs) in
                    [("tokens", &credentials.tokens), ("certificates", &credentials.certificates)]
                {
                    let path = path.at("auth").at(kind);
                    accounts.extend(specs.iter().enumerate().filter_map(|(index, spec)| {
                        self.account(spec, &path.at(index), kind == "tokens")
                    }));
                }
                if !credentials.certificates.is_empty()
                    && !self.document.mentions(&path.at("tls").at("client_ca_file"))
                {
                    self.document.key_error(
                        &path.at("auth").at("certificates"),
                        "nobody vouches for these certificates",
                        "add `tls.client_ca_file`",
                    );
                }
                Auth::Accounts(accounts)
            }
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

    fn account(
        &mut self,
        spec: &AccountSpec,
        path: &Path,
        is_token: bool,
    ) -> Option<(Proof, Account)> {
        let name = spec.name.as_ref()?.0.clone();
        if !is_token {
            self.forbid(path, &["token"], "for a certificate");
        } else if !self.document.mentions(&path.at("token")) {
            self.document.error(path, "`token` is missing", "add `token: {file: PATH}`");
        }
        let proof = if is_token {
            Proof::Token(self.secret(&spec.token, &path.at("token"))?)
        } else {
            Proof::Certificate(name.clone())
        };
        let has =
            |role| spec.role.as_ref().map_or(role == Role::Read, |roles| roles.0.contains(&role));
        let sites =
            spec.sites.as_ref().map(|sites| sites.0.iter().map(|site| site.0.clone()).collect());
        Some((
            proof,
            Account {
                name,
                may_read: has(Role::Read),
                may_write: has(Role::Write),
                may_report: has(Role::Report),
                sites,
            },
        ))
    }

    pub(super) fn alerts(&mut self, spec: &AlertSpec) -> Alerts {
        let path = Path::root().at("alerts");
        Alerts {
            webhook: self.secret(&spec.webhook, &path.at("webhook")),
            mail: spec.mail.as_ref().and_then(|mail| self.mail(mail, &path.at("mail"))),
        }
    }

    pub(super) fn mail(&mut self, spec: &MailSpec, path: &Path) -> Option<Mail> {
        let mut mailbox = |path: Path, text: &str| {
            let report = |_| {
                self.document.error(
                    &path,
                    format!("`{text}` is not a mail address"),
                    "write name@host",
                )
            };
            text.parse::<Mailbox>().map_err(report).ok()
        };
        let to = spec.to.iter().flat_map(|list| &list.0).enumerate();
        let to = to.filter_map(|(index, text)| mailbox(path.at("to").at(index), text)).collect();
        let from = mailbox(path.at("from"), spec.from.as_ref()?)?;
        Some(Mail {
            to,
            from,
            sendmail: self.path(&spec.sendmail).unwrap_or("/usr/sbin/sendmail".into()),
        })
    }
}
