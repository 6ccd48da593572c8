//! One context of a kubeconfig file. No error quotes the file, which holds secrets.

use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use fairsync_base::web::{self, Endpoint};
use fairsync_base::{Secret, small_file};
use fairsync_yaml::{decode, did_you_mean, read_plain};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Certificate, Client, Identity};
use serde_json::Value;

pub struct Kubeconfig {
    pub file: PathBuf,
    pub context: Option<String>,
}

impl Kubeconfig {
    pub fn connect(&self, time_limit: Duration) -> Result<(Endpoint, Client), String> {
        self.read(time_limit).map_err(|why| format!("cannot use {}: {why}", self.file.display()))
    }

    fn read(&self, time_limit: Duration) -> Result<(Endpoint, Client), String> {
        let bytes = small_file::read_regular(&self.file).map_err(|cause| cause.to_string())?;
        let all = read_plain(&decode("", &bytes).map_err(|_| "it is not UTF-8")?)?;
        let current = self.context.as_deref().or(text(&all["current-context"]));
        let context =
            entry(&all, "context", current.ok_or("it has no current-context; give `context`")?)?;
        let [cluster, user] = ["cluster", "user"]
            .map(|kind| entry(&all, kind, text(&context[kind]).unwrap_or_default()));
        let (cluster, user) = (cluster?, user?);
        if let Some(key) =
            ["exec", "auth-provider", "username", "as"].iter().find(|key| !user[key].is_null())
        {
            return Err(format!(
                "a user with `{key}` is not supported; give it a token or a client certificate"
            ));
        }
        if cluster["insecure-skip-tls-verify"] == "true" {
            return Err("`insecure-skip-tls-verify` is not supported; give the cluster its certificate-authority".to_owned());
        }
        let url = text(&cluster["server"]).filter(|url| web::is_protected(url));
        let endpoint = Endpoint {
            url: url.ok_or("its `server` must be an https:// URL")?.to_owned(),
            token: self.path(&user["tokenFile"]).map(Secret::File),
            time_limit: Some(time_limit),
            ..Endpoint::default()
        };
        let mut client = endpoint.builder()?;
        if let Some(pem) = self.pem(cluster, "certificate-authority")? {
            client =
                client.tls_certs_only(Certificate::from_pem_bundle(&pem).map_err(web::describe)?);
        }
        if let Some(pair) = self.pem(user, "client-certificate")?.zip(self.pem(user, "client-key")?)
        {
            let pem = [pair.0, pair.1].join(&b'\n');
            client = client.identity(Identity::from_pem(&pem).map_err(web::describe)?);
        }
        if let Some(token) = text(&user["token"]) {
            let mut bearer = HeaderValue::try_from(format!("Bearer {token}"))
                .map_err(|_| "its token is not one line")?;
            bearer.set_sensitive(true);
            client = client.default_headers([(AUTHORIZATION, bearer)].into_iter().collect());
        }
        Ok((endpoint, client.build().map_err(web::describe)?))
    }

    fn path(&self, value: &Value) -> Option<PathBuf> {
        Some(self.file.parent()?.join(text(value)?))
    }

    /// From `KEY-data`, or else the file under `KEY`.
    fn pem(&self, entry: &Value, key: &str) -> Result<Option<Vec<u8>>, String> {
        if let Some(data) = text(&entry[format!("{key}-data")]) {
            return BASE64_STANDARD
                .decode(data)
                .map(Some)
                .map_err(|_| format!("its {key}-data is not base64"));
        }
        let read = |file: PathBuf| {
            small_file::read_regular(&file)
                .map_err(|cause| format!("cannot read {}: {cause}", file.display()))
        };
        self.path(&entry[key]).map(read).transpose()
    }
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn entry<'a>(all: &'a Value, kind: &str, name: &str) -> Result<&'a Value, String> {
    let entries = || all[format!("{kind}s")].as_array().into_iter().flatten();
    entries().find(|entry| entry["name"] == name).map(|entry| &entry[kind]).ok_or_else(|| {
        let hint = did_you_mean(name, entries().filter_map(|entry| entry["name"].as_str()));
        format!("it has no {kind} `{name}`; {hint}")
    })
}
