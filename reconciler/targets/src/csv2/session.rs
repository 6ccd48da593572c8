//! CSV2's conventions: cookies, the envelope around each reply, and the steps of an update.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use fairsync_base::web::kind_of;
use fairsync_model::text::excerpt;
use fairsync_model::{Fault, FaultKind};
use reqwest::StatusCode;
use serde_json::Value as Json;

const PREPARE: &str = "/settings/prepare/";
const LIST: &str = "/cloud/list/";
/// CSV2's messages may go on with SQL, and with the cloud's URL and user.
const LONGEST_MESSAGE: usize = 160;

/// Carries requests to one CSV2, logged in and with a time limit. It follows no redirect.
#[async_trait]
pub trait Server: Send + Sync {
    /// Without a slash at the end.
    fn url(&self) -> &str;

    async fn exchange(&self, request: Request) -> Result<Answer, String>;

    /// [`Server::exchange`], with the kind of a failure. Unless a server says more, it may pass.
    async fn try_exchange(&self, request: Request) -> Result<Answer, Fault> {
        self.exchange(request).await.map_err(Fault::passing)
    }
}

pub struct Request {
    /// With the query.
    pub path: String,
    pub headers: Vec<(&'static str, String)>,
    /// Makes it a POST.
    pub body: Option<String>,
}

pub struct Answer {
    pub status: u16,
    pub location: Option<String>,
    /// The `Set-Cookie` headers.
    pub cookies: Vec<String>,
    pub body: Vec<u8>,
}

/// One cookie jar, and so one request at a time.
pub struct Session<'a> {
    server: &'a dyn Server,
    cookies: BTreeMap<String, String>,
}

impl<'a> Session<'a> {
    pub fn new(server: &'a dyn Server) -> Self {
        Self { server, cookies: BTreeMap::new() }
    }

    /// The groups that the user is a member of.
    pub async fn groups(&mut self) -> Result<BTreeSet<String>, Fault> {
        let mut reply = self.send(PREPARE.to_owned(), None).await?.reply()?;
        serde_json::from_value(reply["user_groups"].take())
            .map_err(|_| Fault::refused("CSV2 does not say which groups this user is in"))
    }

    pub async fn get(&mut self, path: &str, group: &str) -> Result<Json, Fault> {
        // A bare word: `group=…` would be ignored.
        let word: String = form_urlencoded::byte_serialize(group.as_bytes()).collect();
        about(group, self.send(format!("{path}?{word}"), None).await?.reply()?)
    }

    /// The token that an update needs.
    pub async fn prepare(&mut self, group: &str) -> Result<String, Fault> {
        self.get(PREPARE, group).await?;
        self.cookies.get("csrftoken").cloned().ok_or_else(|| {
            Fault::misconfigured("CSV2 sent no `csrftoken` cookie, which an update needs; see that no proxy drops it")
        })
    }

    pub async fn update_cloud(
        &mut self,
        group: &str,
        fields: &[(&str, &str)],
    ) -> Result<(), Fault> {
        let token = self.prepare(group).await?;
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([("csrfmiddlewaretoken", &*token), ("group", group)])
            .extend_pairs(fields)
            .finish();
        let mut answer = self.send("/cloud/update/".to_owned(), Some(form)).await?;
        // Since August 2023 the outcome, good or bad, waits at the list.
        let place = answer.location.as_deref().unwrap_or_default();
        if answer.status == 302 && place.strip_prefix(self.server.url()).unwrap_or(place) == LIST {
            answer = self.send(LIST.to_owned(), None).await?;
        }
        let reply = answer.reply()?;
        if reply["message"].as_str().is_none_or(str::is_empty) {
            return Err(Fault::passing(
                "CSV2 did not say how the update ended; the session may have expired",
            ));
        }
        about(group, reply).map(drop)
    }

    async fn send(&mut self, path: String, body: Option<String>) -> Result<Answer, Fault> {
        // With anything more in it, CSV2 answers in HTML.
        let mut headers = vec![("Accept", "application/json".to_owned())];
        if !self.cookies.is_empty() {
            let pairs: Vec<_> = self.cookies.iter().map(|(k, v)| format!("{k}={v}")).collect();
            headers.push(("Cookie", pairs.join("; ")));
        }
        if body.is_some() {
            headers.push(("Referer", self.server.url().to_owned()));
            headers.push(("Content-Type", "application/x-www-form-urlencoded".to_owned()));
        }
        let answer = self.server.try_exchange(Request { path, headers, body }).await?;
        let pairs =
            answer.cookies.iter().filter_map(|line| line.split(';').next()?.split_once('='));
        self.cookies.extend(pairs.map(|(k, v)| (k.trim().to_owned(), v.trim().to_owned())));
        Ok(answer)
    }
}

/// CSV2 falls back on the user's default group without a word.
fn about(group: &str, reply: Json) -> Result<Json, Fault> {
    match &reply["active_group"] {
        active if active == group => Ok(reply),
        other => Err(Fault::refused(format!(
            "CSV2 answered for the group {}, and not for {group:?}",
            excerpt(&other.to_string(), 64)
        ))),
    }
}

impl Answer {
    /// The JSON of a success. CSV2 sends its own failures with HTTP 200.
    fn reply(self) -> Result<Json, Fault> {
        let advice = match self.status {
            200 => return self.envelope().map_err(Fault::refused),
            401 => "the login is wrong or has expired; renew the password or the certificate",
            403 => "it does not know this user, or the session has expired",
            300..=399 => "fairsync does not follow this redirect; check `csv2.url` and the login",
            404 => "check `csv2.url`",
            _ => "see its web server's log",
        };
        let kind = match self.status {
            403 | 404 => FaultKind::Misconfigured,
            other => StatusCode::from_u16(other).map_or(FaultKind::Refused, kind_of),
        };
        Err(Fault { kind, message: format!("CSV2 answered HTTP {}: {advice}", self.status) })
    }

    fn envelope(&self) -> Result<Json, String> {
        let reply: Json = serde_json::from_slice(&self.body).map_err(|cause| {
            if self.body.trim_ascii_start().starts_with(b"<") {
                "CSV2 answered with an HTML page, not JSON; check `csv2.url`, and its web server's log".to_owned()
            } else {
                format!("CSV2's answer is not JSON: {cause}")
            }
        })?;
        match reply["response_code"].as_i64() {
            Some(0) => Ok(reply),
            Some(_) => Err(format!(
                "CSV2 refused: {}",
                excerpt(reply["message"].as_str().unwrap_or("it gave no reason"), LONGEST_MESSAGE)
            )),
            None => Err("the answer has no `response_code`; is `csv2.url` a CSV2?".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use FaultKind::{Misconfigured, Passing, Refused};

    use super::*;

    #[test]
    fn a_failure_says_whether_to_try_again() {
        let kind = |status| {
            let body = br#"{"response_code": 1}"#.to_vec();
            Answer { status, location: None, cookies: Vec::new(), body }.reply().unwrap_err().kind
        };
        assert_eq!([200, 400, 503].map(kind), [Refused, Refused, Passing]);
        assert_eq!([302, 401, 403, 404].map(kind), [Misconfigured; 4]);
    }
}
