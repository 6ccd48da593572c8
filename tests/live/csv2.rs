//! Logging in to the CSV2 double over real TLS, with OpenSSL's certificates and handshake.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::csv2::{CERTIFIED, Csv2, PASSWORD};
use crate::support::*;
use crate::tools::openssl;

fn issue_certificates(site: &Site) {
    let leaf = "-addext basicConstraints=critical,CA:FALSE";
    let by_ca = format!("-CA ca.crt -CAkey ca.key {leaf}");
    let proxy = "-addext proxyCertInfo=critical,language:id-ppl-inheritAll";
    for (file, subject, rest) in [
        ("ca", "ca", String::new()),
        ("server", "server", format!("{by_ca} -addext subjectAltName=IP:127.0.0.1")),
        ("user", "user", by_ca),
        ("proxy", "user/CN=1", format!("-CA user.crt -CAkey user.key {leaf} {proxy}")),
        ("other", "other", String::new()),
    ] {
        let line = format!(
            "req -x509 -newkey rsa:2048 -nodes -subj /CN={subject} -keyout {file}.key -out {file}.crt {rest}"
        );
        openssl(site, &line);
    }
    site.write("x509up", ["proxy.crt", "proxy.key", "user.crt"].map(|f| site.read(f)).concat());
}

#[test]
fn a_password_a_certificate_and_a_grid_proxy_log_in() {
    let (site, csv2) = (Site::new(), Csv2::start(&GROUPS, &["bfg"]));
    issue_certificates(&site);
    site.write("password", PASSWORD);
    let mut front = Command::new("python3");
    front.arg(repository().join("tests/live/csv2_front.py"));
    front.args([csv2.server.address.rsplit_once(':').unwrap().1, CERTIFIED]);
    let mut front =
        Process(front.current_dir(site.path("")).stdout(Stdio::piped()).spawn().unwrap());
    let port = BufReader::new(front.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let apply = |login: &str, cores: u32| {
        let rule = daemon::fixed("cloud.cores_ctl", [cores; 4]);
        site.write("policy/lab.yaml", policy(&[&rule]).replace("kind: slurm", "kind: csv2"));
        let keys =
            format!("allow: [cloud.cores_ctl], csv2: {{url: 'https://127.0.0.1:{port}', {login}}}");
        site.configure("dir: policy", &format!("clusters: {{bfg: {{{keys}}}}}"));
        site.operate("apply")
    };
    for (login, cores) in [
        ("user: fairsync, password: {file: password}", 10),
        ("cert_file: user.crt, key_file: user.key", 20),
        ("cert_file: x509up", 30),
    ] {
        apply(&format!("ca_file: ca.crt, {login}"), cores).exits(0);
        assert_eq!(csv2.cloud("atlpr", "bfg").ctl, i64::from(cores));
    }
    for (login, complaint) in [
        ("ca_file: other.crt, cert_file: x509up", "invalid peer certificate"),
        ("cert_file: x509up", "invalid peer certificate"),
        ("ca_file: ca.crt, cert_file: other.crt, key_file: other.key", "cannot reach"),
        ("ca_file: ca.crt, cert_file: user.crt", "cannot read a key from"),
    ] {
        apply(login, 40).exits(1).says(complaint);
    }
    assert_eq!(csv2.cloud("atlpr", "bfg").ctl, 30);
}
