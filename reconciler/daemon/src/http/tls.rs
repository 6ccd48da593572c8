//! TLS, and who a client certificate says that its holder is.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use fairsync_engine::config::Tls;
use fairsync_engine::web::describe_pem;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{
    CipherSuite, NamedGroup, RootCertStore, ServerConfig, ServerConnection,
};

/// Of the connection's verified client certificate, if it has one.
#[derive(Clone)]
pub struct CommonName(pub Option<String>);

impl CommonName {
    pub fn of(connection: &ServerConnection) -> Self {
        let name = |der: &CertificateDer| {
            let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
            let name = certificate.subject().iter_common_name().last()?.as_str().ok()?;
            // A resumed session is not verified again, and may outlast its certificate.
            certificate.validity().is_valid().then(|| name.to_owned())
        };
        Self(connection.peer_certificates().and_then(<[_]>::first).and_then(name))
    }
}

fn unusable<E: std::fmt::Display>(file: &Path) -> impl FnOnce(E) -> String {
    move |cause| format!("cannot use {}: {cause}", file.display())
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    found.map_err(describe_pem).map_err(unusable(file))
}

/// Each poll of an agent is a new connection, so handshakes are most of a large pool's load.
fn cheap_handshakes() -> CryptoProvider {
    let mut provider = fairsync_engine::web::cryptography();
    // rustls picks P-384 whenever both sides have it, and it costs more than all else in a request.
    provider.kx_groups.retain(|group| group.name() != NamedGroup::secp384r1);
    // Processors have instructions for SHA-256, and seldom for SHA-384.
    provider
        .cipher_suites
        .sort_by_key(|suite| suite.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
    provider
}

fn acceptor(tls: &Tls) -> Result<TlsAcceptor, String> {
    let provider = Arc::new(cheap_handshakes());
    let verifier = match &tls.client_ca_file {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(file) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(file)?);
            // Tokens and probes come without a certificate.
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                .allow_unauthenticated()
                .build()
                .map_err(unusable(file))?
        }
    };
    let key = PrivateKeyDer::from_pem_file(&tls.key_file).map_err(describe_pem);
    let key = key.map_err(unusable(&tls.key_file))?;
    let mut server = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(unusable(&tls.cert_file))?
        .with_client_cert_verifier(verifier)
        .with_single_cert(certificates(&tls.cert_file)?, key)
        .map_err(unusable(&tls.cert_file))?;
    // A pool's agents come back every minute, and a full handshake is most of what each would cost.
    server.ticketer = fairsync_engine::web::session_tickets()
        .map_err(|cause| format!("cannot set up TLS: {cause}"))?;
    (server.send_tls13_tickets, server.ignore_client_order) = (1, true);
    Ok(Arc::new(server).into())
}

/// An acceptor that follows its files.
pub struct Renewing {
    files: Tls,
    acceptor: TlsAcceptor,
    changed: Vec<Option<SystemTime>>,
    looked: Instant,
}

fn changed(tls: &Tls) -> Vec<Option<SystemTime>> {
    let files = [&tls.cert_file, &tls.key_file].into_iter().chain(&tls.client_ca_file);
    files.map(|file| file.metadata().and_then(|about| about.modified()).ok()).collect()
}

impl Renewing {
    pub fn new(files: &Tls) -> Result<Self, String> {
        Ok(Self {
            changed: changed(files),
            acceptor: acceptor(files)?,
            files: files.clone(),
            looked: Instant::now(),
        })
    }

    /// While new files cannot be used, as when only one of a pair is there yet, the old ones serve.
    pub fn current(&mut self) -> TlsAcceptor {
        if self.looked.elapsed() >= Duration::from_secs(1) {
            let before = std::mem::replace(&mut self.changed, changed(&self.files));
            self.looked = Instant::now();
            match (before != self.changed).then(|| acceptor(&self.files)) {
                Some(Ok(renewed)) => self.acceptor = renewed,
                Some(Err(why)) => tracing::warn!("{why}; the old certificate stays"),
                None => {}
            }
        }
        self.acceptor.clone()
    }
}
