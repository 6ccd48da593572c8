//! TLS and client certificates, with OpenSSL's certificates and curl as the client.

use std::process::Command;

use crate::support::records::*;
use crate::support::*;

#[test]
fn tls_admits_known_certificates_and_tokens_and_nothing_plain() {
    let (site, address) = Site::ledger_server(
        "tls: {cert_file: server.crt, key_file: server.key, client_ca_file: ca.crt}, \
         auth: {tokens: [{name: ci, token: {file: token}}], certificates: [{name: nemo, role: write}]}",
    );
    let run = |line: String| {
        Ran::from(
            Command::new("sh").args(["-c", &line]).current_dir(site.path("")).output().unwrap(),
        )
    };
    let signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1";
    for (file, name, signer) in [
        ("ca", "ca", ""),
        ("server", "server", signed),
        ("nemo", "nemo", signed),
        ("stranger", "stranger", signed),
        ("forged", "nemo", ""),
    ] {
        run(format!("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {file}.key -out {file}.crt {signer}")).exits(0);
    }
    site.write("token", "the-readers-token-0123456789");
    site.write("record.json", record("a", "nemo", "atlher").to_string());
    let daemon = site.start();
    daemon.address();
    let post = |scheme: &str, holder: Option<&str>| {
        let identity =
            holder.map_or(String::new(), |name| format!("--cert {name}.crt --key {name}.key"));
        run(format!("curl -s --noproxy '*' -o /dev/null -w '%{{http_code}}' --cacert ca.crt {identity} --json @record.json {scheme}://{address}/record")).stdout
    };
    assert_eq!(post("http", None), "000");
    assert_eq!(post("https", None), "401");
    assert_eq!(post("https", Some("stranger")), "401");
    assert_eq!(post("https", Some("forged")), "000");
    assert!(site.exported().is_empty());
    assert_eq!(post("https", Some("nemo")), "200");

    site.write("policy/lab.yaml", policy(&[PRIORITIES]));
    let plan = |token: &str| {
        let mut plan = site.command(&format!(
            "plan --offline --format json --policy policy --at {AT} --ledger https://{address}"
        ));
        Ran::from(
            plan.env("FAIRSYNC_TOKEN", token).env("FAIRSYNC_CA_FILE", "ca.crt").output().unwrap(),
        )
    };
    assert_eq!(plan(&site.read("token")).column("desired"), serde_json::json!([65533, 1, 1, 1]));
    plan("wrong").says("401");

    // A certificate that the authority has not signed takes the server's place, and then gives it back.
    run("cp server.crt old.crt; cp server.key old.key; cp forged.crt server.crt; cp forged.key server.key".into()).exits(0);
    eventually("the new certificate is shown", || post("https", None) == "000");
    run("cp old.crt server.crt; cp old.key server.key".into()).exits(0);
    eventually("the renewed certificate is shown", || post("https", None) == "401");
}
