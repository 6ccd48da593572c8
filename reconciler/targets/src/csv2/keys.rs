//! A cluster's `csv2` section.

use std::sync::Arc;
use std::time::Duration;

use fairsync_base::config::{Checker, SecretSpec};
use fairsync_base::web::{self, Endpoint};
use fairsync_yaml::{Name, Path, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::login::Login;
use super::target::Csv2;
use crate::section::HostKeys;
use crate::{Section, Target};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Keys {
    /// For a cloud behind CSV2: the server, and how to log in.
    csv2: Option<Csv2Spec>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["url"]))]
struct Csv2Spec {
    /// The server, such as https://csv2.example.org.
    url: Option<Text>,
    /// The cloud's name in CSV2. Default: the cluster's name.
    cloud: Option<Name>,
    /// The user to log in as, with `password`.
    user: Option<Name>,
    /// That user's password.
    password: Option<SecretSpec>,
    /// An X.509 certificate chain to log in with, or a grid proxy.
    cert_file: Option<Text>,
    /// Its key. Default: the one in `cert_file`.
    key_file: Option<Text>,
    /// A PEM file of the certificate authorities to trust. Default: the system's.
    ca_file: Option<Text>,
}

impl HostKeys for Keys {
    fn build(self, section: Section) -> Arc<dyn Target> {
        Arc::new(csv2(section, self.csv2.as_ref()))
    }

    fn without_config(_: Duration) -> Option<Arc<dyn Target>> {
        None
    }
}

fn csv2(section: Section, spec: Option<&Csv2Spec>) -> Csv2 {
    let Section { checker, name, path: cluster, time_limit, secrets, .. } = section;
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
