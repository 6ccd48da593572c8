//! The `alerts` section, and the `mail` that the report has too.

use std::collections::BTreeMap;
use std::path::PathBuf;

use fairsync_base::Secret;
use fairsync_base::config::{Checker, SecretSpec};
use fairsync_yaml::{Name, Named, OneOrMany, Path, Text};
use lettre::message::Mailbox;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Default)]
pub struct Alerts {
    pub webhook: Option<Secret>,
    pub mail: Option<Mail>,
    /// By group, who hears of its grants.
    pub contacts: BTreeMap<String, Vec<Mailbox>>,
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
    /// By group, the addresses that are warned of its grants, and of those below it that have none here. Needs `mail`.
    #[schemars(with = "Named<OneOrMany<Name>>")]
    pub contacts: BTreeMap<String, OneOrMany<Name>>,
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
    if !spec.contacts.is_empty() && !checker.document.mentions(&path.at("mail")) {
        checker.document.key_error(
            &path.at("contacts"),
            "contacts are told by mail",
            "add `mail` beside it",
        );
    }
    let contacts = spec.contacts.iter().map(|(group, all)| {
        (group.clone(), mailboxes(checker, &path.at("contacts").at(group), &all.0))
    });
    Alerts {
        contacts: contacts.collect(),
        webhook: checker.secret(&spec.webhook, &path.at("webhook")),
        mail: spec.mail.as_ref().and_then(|spec| mail(checker, spec, &path.at("mail"))),
    }
}

pub(super) fn mail(checker: &mut Checker, spec: &MailSpec, path: &Path) -> Option<Mail> {
    let to = mailboxes(checker, &path.at("to"), spec.to.as_ref().map_or(&[], |list| &list.0));
    let from = mailbox(checker, &path.at("from"), spec.from.as_ref()?)?;
    Some(Mail {
        to,
        from,
        sendmail: checker.path(&spec.sendmail).unwrap_or("/usr/sbin/sendmail".into()),
    })
}

fn mailboxes(checker: &mut Checker, path: &Path, all: &[Name]) -> Vec<Mailbox> {
    all.iter()
        .enumerate()
        .filter_map(|(index, text)| mailbox(checker, &path.at(index), text))
        .collect()
}

fn mailbox(checker: &mut Checker, path: &Path, text: &str) -> Option<Mailbox> {
    let report = |_| {
        checker.document.error(path, format!("`{text}` is not a mail address"), "write name@host")
    };
    text.parse().map_err(report).ok()
}
