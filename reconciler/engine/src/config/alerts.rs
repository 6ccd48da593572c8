//! The `alerts` section, and the `mail` that the report has too.

use std::path::PathBuf;

use fairsync_yaml::Path;
use lettre::message::Mailbox;

use super::syntax::{AlertSpec, MailSpec};
use fairsync_base::Secret;
use fairsync_base::config::Checker;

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
