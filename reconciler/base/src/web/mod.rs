//! What all HTTP clients share.

mod endpoint;
mod redaction;

use std::time::Duration;

pub use endpoint::{Endpoint, Failure, kind_of};
pub use redaction::{has_password, redacted, shown};

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
)]
pub fn cryptography() -> rustls::crypto::CryptoProvider {
    let mut provider = rustls::crypto::ring::default_provider();
    // The daemon takes no P-384, which would come first and cost a second round trip.
    provider.kx_groups.sort_by_key(|group| group.name() != rustls::NamedGroup::X25519);
    provider
}

/// Lets any number of clients resume their TLS sessions, with nothing stored for each.
pub fn session_tickets()
-> Result<std::sync::Arc<dyn rustls::server::ProducesTickets>, rustls::Error> {
    rustls::crypto::ring::Ticketer::new()
}

/// A client with a time limit. It follows no redirect, which could carry a secret elsewhere.
pub fn client(time_limit: Duration) -> reqwest::ClientBuilder {
    // Only the first call installs anything; later ones find it done.
    let _ = cryptography().install_default();
    reqwest::Client::builder()
        .timeout(time_limit)
        .redirect(reqwest::redirect::Policy::custom(|attempt| {
            attempt.error("it redirects; give the final URL")
        }))
        .user_agent(concat!("fairsync/", env!("CARGO_PKG_VERSION")))
}

/// An error with its causes, and without the URL, which may hold a secret.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

pub fn is_url(location: &str) -> bool {
    location.starts_with("https://") || location.starts_with("http://")
}

/// Whether this is a server's plain address, and nobody on the way can change its answers.
pub fn is_protected(location: &str) -> bool {
    reqwest::Url::parse(location).is_ok_and(|url| {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_loopback =
            host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
        let is_plain = url.username().is_empty()
            && url.password().or(url.query()).or(url.fragment()).is_none();
        is_plain && (url.scheme() == "https" || (url.scheme() == "http" && is_loopback))
    })
}

/// Why a PEM file cannot be read, without the line that the error would quote.
pub fn describe_pem(error: rustls::pki_types::pem::Error) -> String {
    use rustls::pki_types::pem::Error::{Io, NoItemsFound};
    match error {
        Io(_) | NoItemsFound => error.to_string(),
        _ => "it is not valid PEM; check its line breaks".to_owned(),
    }
}

/// A response's body, unless it is longer than `most` bytes.
pub async fn body(mut response: reqwest::Response, most: usize) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        if bytes.len() + chunk.len() > most {
            return Err(format!("the answer is larger than {} MiB", most >> 20));
        }
        fairsync_model::bytes::append(&mut bytes, &chunk);
    }
    Ok(bytes)
}

/// For JSON that is read as a tree, where each value takes 72 bytes, however short it is.
pub fn check_values(json: &[u8]) -> Result<(), String> {
    const MOST_VALUES: usize = 2_000_000;
    let (mut values, mut in_string, mut bytes) = (0, false, json.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => {}
        }
        if values > MOST_VALUES {
            return Err(format!("the answer holds more than {MOST_VALUES} values"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_protected_only_on_loopback() {
        for url in
            ["https://a.example:8000/x", "http://localhost:1", "http://127.0.0.1", "http://[::1]"]
        {
            assert!(is_protected(url), "{url}");
        }
        for url in
            ["http://a.example", "http://localhost.example", "https://a.example?b", "a.example:1"]
        {
            assert!(!is_protected(url), "{url}");
        }
    }
}
