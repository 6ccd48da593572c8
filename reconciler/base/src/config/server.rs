//! A server that the host config names: a URL alone, or one with credentials.

use fairsync_yaml::{Duration, Path, Text, hybrid_schema};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Checker, SecretSpec};
use crate::web::{self, Endpoint};

#[derive(Deserialize)]
#[serde(untagged)]
pub enum LocationSpec {
    Plain(String),
    Server(ServerSpec),
}

hybrid_schema!(LocationSpec, ServerSpec, {"minLength": 1, "x-expects": "a location, or {url, token, ca_file, cert_file, key_file}"});

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["url"]))]
pub struct ServerSpec {
    /// The server's http(s) URL.
    url: Option<Text>,
    /// A bearer token.
    token: Option<SecretSpec>,
    /// The certificate authorities to trust, in place of the system's.
    ca_file: Option<Text>,
    /// A client certificate.
    cert_file: Option<Text>,
    /// Its key.
    key_file: Option<Text>,
    /// How long one request may take. Default: 60s.
    timeout: Option<Duration>,
}

impl LocationSpec {
    /// The path or database URL, if it is not a server's.
    pub fn local(&self) -> Option<&str> {
        match self {
            Self::Plain(location) if !web::is_url(location) => Some(location),
            _ => None,
        }
    }
}

impl Checker {
    pub fn endpoint(&mut self, spec: &LocationSpec, path: &Path) -> Option<Endpoint> {
        let endpoint = match spec {
            LocationSpec::Plain(url) => Endpoint { url: url.clone(), ..Endpoint::default() },
            LocationSpec::Server(server) => {
                if server.cert_file.is_some() != server.key_file.is_some() {
                    self.document.error(
                        path,
                        "a client certificate has two parts",
                        "give both `cert_file` and `key_file`",
                    );
                }
                let timeout = Duration::read(
                    server.timeout.as_ref(),
                    &mut self.document,
                    &path.at("timeout"),
                );
                Endpoint {
                    token: self.secret(&server.token, &path.at("token")),
                    ca_file: self.path(&server.ca_file),
                    identity: self.path(&server.cert_file).zip(self.path(&server.key_file)),
                    time_limit: timeout.map(|span| span.duration()),
                    url: server.url.as_ref()?.0.clone(),
                }
            }
        };
        if !web::is_url(&endpoint.url) || web::has_password(&endpoint.url) {
            self.document.error(
                &path.at("url"),
                "this must be an http(s) URL without a password",
                "write {url: https://…, token: {file: PATH}}",
            );
        }
        Some(endpoint)
    }
}
