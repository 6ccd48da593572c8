//! The `http`, `alerts` and `publish` sections.

use std::net::SocketAddr;
use std::path::PathBuf;

use fairsync_policy::document::Path;
use lettre::message::Mailbox;

use super::syntax::{AlertSpec, AuthSpec, HttpSpec, MailSpec};
use super::{Checker, Secret};

#[derive(Clone)]
pub struct Http {
    pub listen: SocketAddr,
    pub auth: Auth,
}

#[derive(Clone)]
pub enum Auth {
    None,
    Tokens(Vec<Token>),
}

#[derive(Clone)]
pub struct Token {
    pub name: String,
    pub secret: Secret,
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
                let tokens = credentials.tokens.iter().enumerate().filter_map(|(index, spec)| {
                    let secret = self
                        .secret(&spec.token, &path.at("auth").at("tokens").at(index).at("token"))?;
                    Some(Token { name: spec.name.as_ref()?.0.clone(), secret })
                });
                Auth::Tokens(tokens.collect())
            }
        };
        Some(Http { listen: listen?, auth })
    }

    pub(super) fn alerts(&mut self, spec: &AlertSpec) -> Alerts {
        let path = Path::root().at("alerts");
        Alerts {
            webhook: self.secret(&spec.webhook, &path.at("webhook")),
            mail: spec.mail.as_ref().and_then(|mail| self.mail(mail, &path.at("mail"))),
        }
    }

    fn mail(&mut self, spec: &MailSpec, path: &Path) -> Option<Mail> {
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
