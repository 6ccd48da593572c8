//! The `alerts` section, and the `mail` that the report has too.

use std::path::PathBuf;

use fairsync_base::Secret;
use fairsync_base::config::{Checker, SecretSpec};
use fairsync_yaml::{Name, OneOrMany, Path, Text};
use lettre::message::Mailbox;
use schemars::JsonSchema;
use serde::Deserialize;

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

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct AlertSpec {
    /// The URL to post JSON to. It is kept as a secret, since chat services put theirs in it.
    pub webhook: Option<SecretSpec>,
    /// Mail, through the host's sendmail.
    pub mail: Option<MailSpec>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["to", "from"]))]
pub struct MailSpec {
    /// The addresses to write to.
    pub to: Option<OneOrMany<Name>>,
    /// The sender's address.
    pub from: Option<Name>,
    /// The program that takes the mail. Default: /usr/sbin/sendmail.
    pub sendmail: Option<Text>,
}

pub(super) fn alerts(checker: &mut Checker, spec: &AlertSpec) -> Alerts {
    let path = Path::root().at("alerts");
    Alerts {
        webhook: checker.secret(&spec.webhook, &path.at("webhook")),
        mail: spec.mail.as_ref().and_then(|spec| mail(checker, spec, &path.at("mail"))),
    }
}

pub(super) fn mail(checker: &mut Checker, spec: &MailSpec, path: &Path) -> Option<Mail> {
    let mut mailbox = |path: Path, text: &str| {
        let report = |_| {
            checker.document.error(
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
        sendmail: checker.path(&spec.sendmail).unwrap_or("/usr/sbin/sendmail".into()),
    })
}
