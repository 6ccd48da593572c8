//! Handing mail to the host's `sendmail`.

use std::time::Duration;

use fairsync_engine::config::Mail;
use fairsync_engine::process::{Runner, find_program};
use fairsync_model::text::printable;
use lettre::message::{Message, MessageBuilder};

const TIME_LIMIT: Duration = Duration::from_secs(20);

/// `sendmail -t` takes the recipients from the headers, so a subject must stay on its line.
pub fn envelope(mail: &Mail, subject: &str) -> MessageBuilder {
    let builder = Message::builder().from(mail.from.clone()).subject(printable(subject));
    mail.to.iter().cloned().fold(builder, MessageBuilder::to)
}

pub async fn sendmail(
    mail: &Mail,
    message: Result<Message, lettre::error::Error>,
) -> Result<(), String> {
    let message = message.map_err(|error| error.to_string())?;
    let (runner, program) = (Runner::new(TIME_LIMIT), mail.sendmail.to_string_lossy());
    runner
        .feed(&program, &["-i", "-t"], &message.formatted())
        .await
        .map(drop)
        .map_err(|failure| failure.to_string())
}

/// Whether the program is there, without sending anything.
pub fn find_sendmail(mail: &Mail) -> Result<(), String> {
    find_program(&mail.sendmail.to_string_lossy())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_cannot_add_a_header() {
        let address = || "ops@example.org".parse().unwrap();
        let mail = Mail { to: vec![address()], from: address(), sendmail: Default::default() };
        let message = envelope(&mail, "lab\r\nBcc: x@example.org").body(String::new()).unwrap();
        let text = String::from_utf8(message.formatted()).unwrap();
        assert!(text.contains("Subject: lab\\r\\nBcc: x@example.org\r\n"), "{text}");
    }
}
