//! What all of AUDITOR's programs say alike: where a server is, and how often to work.

use fairsync_model::Span;
use serde_json::Value;

use crate::Result;

pub fn number(map: &Value, key: &str, default: u32) -> Result<u32> {
    map[key].as_str().map_or(Ok(default), |text| {
        text.parse().map_err(|_| format!("`{key}` is not a whole number of 0 or more"))
    })
}

/// So many seconds, as a duration of the host config.
pub fn interval(map: &Value, key: &str, default: u32) -> Result<String> {
    Ok(Span::from_seconds(number(map, key, default)?.max(1)).to_string())
}

/// As the host config names a server.
pub fn server(address: &Value, port: u32, tls: &Value) -> String {
    let is_tls = tls["use_tls"].as_str().is_some_and(|text| text.eq_ignore_ascii_case("true"));
    let scheme = if is_tls { "https" } else { "http" };
    let url = Value::from(format!("{scheme}://{}:{port}", address.as_str().unwrap_or("127.0.0.1")));
    let files = [
        ("ca_file", "ca_cert_path"),
        ("cert_file", "client_cert_path"),
        ("key_file", "client_key_path"),
    ];
    let files: String = files
        .iter()
        .filter(|(_, theirs)| is_tls && tls[theirs].is_string())
        .map(|(ours, theirs)| format!(", {ours}: {}", tls[theirs]))
        .collect();
    format!("{{url: {url}{files}}}")
}
