//! A login to Keystone. No error quotes its answer, which may repeat the request's secret.

use std::time::Instant;

use fairsync_base::web::{self, Endpoint, Failure};
use fairsync_model::text::excerpt;
use fairsync_model::{Fault, FaultKind, now, parse_time};
use reqwest::header::HeaderValue;
use reqwest::{Method, Response, StatusCode};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::login::Login;

const LARGEST_ANSWER: usize = 4 << 20;

pub struct Session {
    pub login: Login,
    pub token: HeaderValue,
    /// Read when a service is first called.
    pub catalog: OnceCell<Value>,
    renew_at: Instant,
    /// Absent when the token is for a domain, or the whole system.
    project_id: Option<String>,
}

impl Session {
    pub async fn open(login: Login) -> Result<Self, Fault> {
        let (keystone, asked_at) = (&login.keystone, Instant::now());
        let request = keystone.request(Method::POST, "/auth/tokens?nocatalog")?.json(&login.body);
        let response = keystone.reach(request).await?;
        if !response.status().is_success() {
            let advice = match response.status().as_u16() {
                400 | 401 | 403 => "; check the credentials, domains and project in clouds.yaml",
                404 | 405 => "; check `auth_url`",
                _ => "",
            };
            let (name, status) = (keystone.name(), response.status());
            let kind =
                if advice.is_empty() { web::kind_of(status) } else { FaultKind::Misconfigured };
            return Err(Fault {
                kind,
                message: format!("{name} answered the login with {status}{advice}"),
            });
        }
        let token = response.headers().get("x-subject-token").cloned();
        let details = member(keystone, response, "token").await?;
        let time = |key| parse_time(details[key].as_str()?).ok();
        let (mut token, expires_at) = token.zip(time("expires_at")).ok_or(unlike(keystone))?;
        token.set_sensitive(true);
        // Both times are Keystone's, so its clock need not agree with ours.
        let life =
            (expires_at - time("issued_at").unwrap_or_else(now)).to_std().unwrap_or_default();
        let project_id = details["project"]["id"].as_str().map(str::to_owned);
        Ok(Self {
            login,
            token,
            catalog: OnceCell::new(),
            renew_at: asked_at + life * 4 / 5,
            project_id,
        })
    }

    pub fn serves(&self, login: &Login) -> bool {
        self.login == *login && Instant::now() < self.renew_at
    }

    /// The project with this id, or else the token's own.
    pub async fn project(&self, id: Option<&str>) -> Result<Value, Failure> {
        let keystone = &self.login.keystone;
        let id = id.or(self.project_id.as_deref()).ok_or_else(|| {
            Fault::misconfigured(
                "the login is to no project; name one in clouds.yaml, or give `project_id`",
            )
        })?;
        if !fits_url(id) {
            return Err(Fault::misconfigured(format!(
                "`{}` is not a project's id",
                excerpt(id, 64)
            ))
            .into());
        }
        let request = keystone.request(Method::GET, &format!("/projects/{id}"))?;
        let response = keystone.reach(request.header("x-auth-token", &self.token)).await?;
        let status = response.status();
        let advice = match status {
            StatusCode::OK => {
                let project = member(keystone, response, "project").await?;
                return if project["id"] == id {
                    Ok(project)
                } else {
                    Err(unlike(keystone).into())
                };
            }
            StatusCode::FORBIDDEN => "; give the user the role reader on that project",
            StatusCode::NOT_FOUND => "; `project_id` takes an id, and not a name",
            _ => "",
        };
        let message = format!("{} answered {status} for the project {id}{advice}", keystone.name());
        Err(Failure { status: Some(status), kind: web::kind_of(status), message })
    }
}

/// The object that an answer holds under `key`.
async fn member(keystone: &Endpoint, response: Response, key: &str) -> Result<Value, Fault> {
    let body = web::body(response, LARGEST_ANSWER).await;
    let body = body.map_err(|cause| {
        Fault::passing(format!("cannot read from {}: {cause}", keystone.name()))
    })?;
    let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
    answer.get(key).filter(|member| member.is_object()).cloned().ok_or_else(|| unlike(keystone))
}

fn unlike(keystone: &Endpoint) -> Fault {
    Fault::misconfigured(format!(
        "{} does not answer as Keystone does; check `auth_url`",
        keystone.name()
    ))
}

/// A list of Keystone's. A part of one would make the rest look absent.
pub fn whole_list(mut answer: Value, key: &str) -> Result<Vec<Value>, Fault> {
    if answer["truncated"] == true {
        return Err(Fault::misconfigured(format!(
            "Keystone cuts its list of {key} short; raise its `list_limit`"
        )));
    }
    let list = answer.get_mut(key).and_then(Value::as_array_mut).map(std::mem::take);
    list.ok_or_else(|| Fault::refused(format!("Keystone gave no list of {key}")))
}

fn fits_url(id: &str) -> bool {
    id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

pub fn id_of(item: &Value) -> Result<&str, Fault> {
    item["id"]
        .as_str()
        .filter(|id| fits_url(id))
        .ok_or_else(|| Fault::refused("Keystone gave an id that cannot be used"))
}
