//! Where a remote ledger is.

use std::path::PathBuf;
use std::time::Duration;

use fairsync_base::{Secret, web};
use reqwest::{Method, RequestBuilder, Response};

/// A [`web::Endpoint`] that can be asked what a ledger knows. It is a type of its own because only
/// the crate that defines a type can give it methods.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Endpoint {
    pub url: String,
    pub token: Option<Secret>,
    pub ca_file: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// How long one request may take. Default: a minute.
    pub time_limit: Option<Duration>,
}

impl From<web::Endpoint> for Endpoint {
    fn from(web::Endpoint { url, token, ca_file, identity, time_limit }: web::Endpoint) -> Self {
        Self { url, token, ca_file, identity, time_limit }
    }
}

impl Endpoint {
    /// The server as such, for any request.
    pub fn server(&self) -> web::Endpoint {
        let Self { url, token, ca_file, identity, time_limit } = self.clone();
        web::Endpoint { url, token, ca_file, identity, time_limit }
    }

    /// See [`web::Endpoint::from_url`].
    pub fn from_url(url: &str) -> Self {
        web::Endpoint::from_url(url).into()
    }

    pub fn name(&self) -> String {
        self.server().name()
    }

    /// See [`web::Endpoint::request`].
    pub fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, String> {
        Ok(self.server().request(method, path)?)
    }

    /// See [`web::Endpoint::body`].
    pub async fn body(&self, response: Response, most: usize) -> Result<Vec<u8>, String> {
        self.server().body(response, most).await
    }
}
