//! Carries the CSV2 target's requests. Credentials are read for each, so they can be renewed.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use fairsync_base::Secret;
use fairsync_base::web::{self, Endpoint};
use fairsync_model::Fault;
use reqwest::header::{HeaderValue, LOCATION, SET_COOKIE};
use reqwest::redirect::Policy;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use super::session::{Answer, Request, Server};

const LARGEST_ANSWER: usize = 32 << 20;

pub struct Login {
    pub endpoint: Endpoint,
    /// A name and its password.
    pub user: Option<(String, Secret)>,
}

impl Login {
    fn client(&self) -> Result<reqwest::Client, String> {
        let mut client = Endpoint { identity: None, ..self.endpoint.clone() }.builder()?;
        if let Some((chain, key)) = &self.endpoint.identity {
            let tls = tls(chain, key, self.endpoint.ca_file.as_deref())?;
            client = client.tls_backend_preconfigured(tls);
        }
        client.redirect(Policy::none()).build().map_err(web::describe)
    }
}

/// reqwest's own way parses our certificate, and so refuses a grid proxy for its critical extension.
fn tls(chain: &Path, key: &Path, ca_file: Option<&Path>) -> Result<ClientConfig, String> {
    let provider = Arc::new(web::cryptography());
    let no_key = |cause: String| format!("cannot read a key from {}: {cause}", key.display());
    let secret = PrivateKeyDer::from_pem_file(key).map_err(web::describe_pem).map_err(no_key)?;
    let signer = provider.key_provider.load_private_key(secret);
    let signer = signer.map_err(|cause| no_key(cause.to_string()))?;
    let identity = SingleCertAndKey::from(CertifiedKey::new(certificates(chain)?, signer));
    let failed = |cause: rustls::Error| format!("cannot set up TLS: {cause}");
    let config = ClientConfig::builder_with_provider(provider);
    let config = config.with_safe_default_protocol_versions().map_err(failed)?;
    let config = match ca_file {
        Some(file) => {
            let mut roots = RootCertStore::empty();
            certificates(file)?.into_iter().try_for_each(|root| roots.add(root)).map_err(failed)?;
            config.with_root_certificates(roots)
        }
        None => config.with_platform_verifier().map_err(failed)?,
    };
    Ok(config.with_client_cert_resolver(Arc::new(identity)))
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    CertificateDer::pem_file_iter(file)
        .and_then(|found| found.collect::<Result<Vec<_>, _>>())
        .and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) })
        .map_err(web::describe_pem)
        .map_err(|cause| format!("cannot read certificates from {}: {cause}", file.display()))
}

#[async_trait]
impl Server for Login {
    fn url(&self) -> &str {
        &self.endpoint.url
    }

    async fn exchange(&self, request: Request) -> Result<Answer, String> {
        Ok(self.try_exchange(request).await?)
    }

    async fn try_exchange(
        &self,
        Request { path, headers, body }: Request,
    ) -> Result<Answer, Fault> {
        let client = self.client().map_err(Fault::misconfigured)?;
        let url = format!("{}{path}", self.url());
        let mut request = match body {
            Some(body) => client.post(url).body(body),
            None => client.get(url),
        };
        for (name, value) in headers {
            request = request.header(name, value);
        }
        if let Some((user, password)) = &self.user {
            request =
                request.basic_auth(user, Some(password.reveal().map_err(Fault::misconfigured)?));
        }
        let response = request.send().await.map_err(|error| {
            Fault::passing(if error.is_timeout() {
                format!("{} did not answer in time; check it, or raise `timeout`", self.url())
            } else {
                format!("cannot reach {}: {}", self.url(), web::describe(error))
            })
        })?;
        let text = |value: &HeaderValue| value.to_str().ok().map(str::to_owned);
        Ok(Answer {
            status: response.status().as_u16(),
            location: response.headers().get(LOCATION).and_then(text),
            cookies: response.headers().get_all(SET_COOKIE).iter().filter_map(text).collect(),
            body: web::body(response, LARGEST_ANSWER)
                .await
                .map_err(Fault::passing)
                .and_then(|body| web::check_values(&body).map(|()| body).map_err(Fault::refused))?,
        })
    }
}
