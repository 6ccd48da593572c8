//! A cluster's `csv2` section.

use fairsync_targets::csv2::Csv2;
use fairsync_yaml::{Name, Path, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::csv2::Login;
use crate::web;
use fairsync_base::Secret;
use fairsync_base::config::Checker;
use fairsync_base::config::SecretSpec;
use fairsync_base::web::Endpoint;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["url"]))]
pub struct Csv2Spec {
    /// The server, such as https://csv2.example.org.
    pub url: Option<Text>,
    /// The cloud's name in CSV2. Default: the cluster's name.
    pub cloud: Option<Name>,
    /// The user to log in as, with `password`.
    pub user: Option<Name>,
    /// That user's password.
    pub password: Option<SecretSpec>,
    /// An X.509 certificate chain to log in with, or a grid proxy.
    pub cert_file: Option<Text>,
    /// Its key. Default: the one in `cert_file`.
    pub key_file: Option<Text>,
    /// A PEM file of the certificate authorities to trust. Default: the system's.
    pub ca_file: Option<Text>,
}

pub(super) fn csv2(
    checker: &mut Checker,
    name: &str,
    cluster: &Path,
    spec: Option<&Csv2Spec>,
    time_limit: std::time::Duration,
    secrets: &mut Vec<(String, Secret)>,
) -> Csv2 {
    let (path, absent) = (cluster.at("csv2"), Csv2Spec::default());
    if spec.is_some() {
        check_csv2_login(checker, &path);
    } else if !checker.document.mentions(&path) {
        let hint = "add `csv2: {url: https://…, user: NAME, password: {file: PATH}}`";
        checker.document.key_error(cluster, "`csv2` is missing", hint);
    }
    let spec = spec.unwrap_or(&absent);
    let url = spec.url.as_ref().map(|url| url.0.trim_end_matches('/'));
    if url.is_some_and(|url| !web::is_protected(url)) {
        checker.document.error(
            &path.at("url"),
            "this must be an https URL without a user or a query",
            "write it like https://csv2.example.org",
        );
    }
    let password = checker.secret(&spec.password, &path.at("password"));
    let check = format!("CSV2 password of {name}");
    secrets.extend(password.clone().map(|secret| (check, secret)));
    let certificate = checker.path(&spec.cert_file);
    let key = checker.path(&spec.key_file).or(certificate.clone());
    let endpoint = Endpoint {
        url: url.unwrap_or_default().to_owned(),
        token: None,
        ca_file: checker.path(&spec.ca_file),
        identity: certificate.zip(key),
        time_limit: Some(time_limit),
    };
    let user = spec.user.as_ref().map(|user| user.0.clone());
    let cloud = spec.cloud.as_deref().unwrap_or(name).to_owned();
    Csv2::new(Login { endpoint, user: user.zip(password) }, cloud)
}

fn check_csv2_login(checker: &mut Checker, path: &Path) {
    let has = |key: &str| checker.document.mentions(&path.at(key));
    let (message, hint) = if has("user") != has("password") {
        ("this login has two parts", "give both `user` and `password`")
    } else if has("key_file") && !has("cert_file") {
        ("a key needs its certificate", "add `cert_file`")
    } else if !has("user") && !has("cert_file") {
        ("CSV2 needs a login", "give `user` and `password`, or `cert_file`")
    } else {
        return;
    };
    checker.document.key_error(path, message, hint);
}
