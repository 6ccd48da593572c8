//! From a cloud's keys to the request that asks Keystone for a token.

use fairsync_base::web::{self, Endpoint};
use serde_json::{Value, json};

use super::files::Keys;

/// It holds a secret, and so has no `Debug`.
#[derive(PartialEq)]
pub struct Login {
    /// Its URL ends in `/v3`.
    pub keystone: Endpoint,
    pub body: Value,
}

impl Login {
    pub fn new(keys: &Keys) -> Result<Self, String> {
        let keystone = keystone(keys)?;
        let has_credential = keys.get("application_credential_secret").is_some();
        let auth = match keys.get("auth_type") {
            Some("v3applicationcredential") => application_credential(keys)?,
            None if has_credential => application_credential(keys)?,
            Some("password" | "v3password") | None => password(keys)?,
            Some(_) => {
                return Err(
                    "its `auth_type` is not supported; use password or v3applicationcredential"
                        .to_owned(),
                );
            }
        };
        Ok(Self { keystone, body: json!({"auth": auth}) })
    }
}

fn required<'a>(keys: &'a Keys, key: &str) -> Result<&'a str, String> {
    keys.get(key).ok_or_else(|| format!("`{key}` is missing; add it under `auth`"))
}

fn keystone(keys: &Keys) -> Result<Endpoint, String> {
    if keys.get("auth_url").is_none() && keys.get("profile").or(keys.get("cloud")).is_some() {
        return Err("vendor profiles are not supported; add `auth_url` under `auth`".to_owned());
    }
    let url = required(keys, "auth_url")?.trim_end_matches('/');
    let versioned = format!("{}/v3", url.strip_suffix("/v3").unwrap_or(url));
    if !web::is_protected(&versioned) {
        return Err("`auth_url` must be an https:// URL without user or query; \
                    http:// is for loopback only"
            .to_owned());
    }
    if url.ends_with("/v2.0") {
        return Err("Identity API v2.0 is not supported; end `auth_url` in /v3".to_owned());
    }
    let flag = |key| {
        keys.get(key).map(|text| ["true", "yes", "on"].contains(&text.to_lowercase().as_str()))
    };
    if flag("verify") == Some(false) || flag("insecure") == Some(true) {
        return Err("`verify: false` and `insecure: true` are not supported; \
                    name the cloud's authority in `cacert`"
            .to_owned());
    }
    Ok(Endpoint {
        url: versioned,
        ca_file: keys.path("cacert"),
        identity: keys.path("cert").map(|cert| (cert.clone(), keys.path("key").unwrap_or(cert))),
        ..Endpoint::default()
    })
}

/// What `STEM_id` or else `STEM_name` refers to.
fn reference(keys: &Keys, stem: &str) -> Option<Value> {
    ["id", "name"].into_iter().find_map(|by| Some(json!({by: keys.get(&format!("{stem}_{by}"))?})))
}

/// The domain of the user or the project, with the fallbacks of the `openstack` command.
fn domain(keys: &Keys, stem: &str) -> Value {
    [stem, "domain", "default_domain"]
        .into_iter()
        .find_map(|stem| reference(keys, stem))
        .unwrap_or_else(|| json!({"id": keys.get("default_domain").unwrap_or("default")}))
}

fn user(keys: &Keys) -> Result<Value, String> {
    Ok(match keys.get("user_id") {
        Some(id) => json!({"id": id}),
        None => json!({"name": required(keys, "username")?, "domain": domain(keys, "user_domain")}),
    })
}

fn password(keys: &Keys) -> Result<Value, String> {
    let mut user = user(keys)?;
    user["password"] = required(keys, "password")?.into();
    let mut auth = json!({"identity": {"methods": ["password"], "password": {"user": user}}});
    if let Some(mut project) = reference(keys, "project") {
        if project.get("name").is_some() {
            project["domain"] = domain(keys, "project_domain");
        }
        auth["scope"] = json!({"project": project});
    } else if keys.get("system_scope").is_some() {
        auth["scope"] = json!({"system": {"all": true}});
    } else if let Some(domain) = reference(keys, "domain") {
        auth["scope"] = json!({"domain": domain});
    }
    Ok(auth)
}

/// It brings its own project, and Keystone refuses it together with a scope.
fn application_credential(keys: &Keys) -> Result<Value, String> {
    let mut credential = reference(keys, "application_credential")
        .ok_or("`application_credential_id` is missing; add it under `auth`")?;
    if credential.get("name").is_some() {
        credential["user"] = user(keys)?;
    }
    credential["secret"] = required(keys, "application_credential_secret")?.into();
    let methods = ["application_credential"];
    Ok(json!({"identity": {"methods": methods, "application_credential": credential}}))
}
