//! Calls to a cloud's services, under a token that is renewed when it ends.

use std::sync::Arc;
use std::time::Duration;

use fairsync_base::web::{self, Endpoint, Failure};
use fairsync_model::text::excerpt;
use fairsync_model::{Fault, FaultKind};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::files::{CloudEntry, Keys};
use super::keystone::Session;
use super::login::Login;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Keystone,
    /// Keystone, under a login to the whole system: one to a project sees no other's limits.
    Limits,
    Nova,
    Placement,
}

pub struct Cloud {
    pub(super) entry: CloudEntry,
    /// For one call, with any login that it takes.
    time_limit: Duration,
    /// As clouds.yaml has it, and to the whole system.
    sessions: [Mutex<Option<Arc<Session>>>; 2],
}

impl Cloud {
    pub fn new(entry: CloudEntry, time_limit: Duration) -> Self {
        Self { entry, time_limit, sessions: Default::default() }
    }

    /// The files are read each time, so credentials can be rotated.
    fn login(&self, service: Service) -> Result<(Login, Keys), Fault> {
        let keys = self.entry.read().map_err(Fault::misconfigured)?;
        let faulty = |why: &str| {
            Fault::misconfigured(format!(
                "the cloud `{}` in {}: {why}",
                self.entry.name,
                keys.file.display()
            ))
        };
        let mut login = Login::new(&keys).map_err(|why| faulty(&why))?;
        if service == Service::Limits {
            if login.body["auth"]["identity"]["password"].is_null() {
                return Err(faulty(
                    "an application credential sees no other project's limits; log in with a password",
                ));
            }
            login.body["auth"]["scope"] = json!({"system": {"all": true}});
        }
        // The limit on the whole call must end first, to give its plainer message.
        login.keystone.time_limit = Some(self.time_limit * 2);
        Ok((login, keys))
    }

    /// Tries once more with a new token if an old one is refused.
    pub(super) async fn in_session<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        service: Service,
        ask: impl Fn(Arc<Session>, Arc<Keys>) -> F,
    ) -> Result<T, Failure> {
        let asking = async {
            let (login, keys) = self.login(service)?;
            let (keys, kept) =
                (Arc::new(keys), &self.sessions[usize::from(service == Service::Limits)]);
            let old = kept.lock().await.clone().filter(|session| session.serves(&login));
            if let Some(session) = old {
                match ask(session, keys.clone()).await {
                    Err(failure) if failure.status == Some(StatusCode::UNAUTHORIZED) => {}
                    outcome => return outcome,
                }
            }
            let opened = Session::open(login).await.map_err(|fault| match service {
                Service::Limits => fault.reworded(|why| {
                    format!("{why}; unified limits need the role admin on the system")
                }),
                _ => fault,
            });
            let session = Arc::new(opened?);
            *kept.lock().await = Some(session.clone());
            ask(session, keys).await
        };
        let limited = tokio::time::timeout(self.time_limit, asking).await;
        limited.unwrap_or_else(|_| {
            let (name, cloud, seconds) =
                (service.name(), &self.entry.name, self.time_limit.as_secs());
            Err(Fault::passing(format!(
                "{name} of the cloud `{cloud}` did not answer within {seconds}s"
            ))
            .into())
        })
    }

    pub async fn get(
        &self,
        service: Service,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Value, Failure> {
        self.call(service, (Method::GET, path, query), None).await
    }

    pub(super) async fn send(
        &self,
        service: Service,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<Value, Failure> {
        self.call(service, (method, path, &[]), Some(body)).await
    }

    /// The service's entry in the catalog: its `url` and `region_id`, and the `service_id`.
    pub(super) async fn locate(&self, service: Service) -> Result<Value, Failure> {
        self.in_session(
            service,
            |session, keys| async move { located(&session, &keys, service).await },
        )
        .await
    }

    async fn call(
        &self,
        service: Service,
        (method, path, query): Request<'_>,
        body: Option<&Value>,
    ) -> Result<Value, Failure> {
        let method = &method;
        self.in_session(service, |session, keys| async move {
            let mut endpoint = session.login.keystone.clone();
            if let Service::Nova | Service::Placement = service {
                let found = located(&session, &keys, service).await?;
                endpoint.url = found["url"].as_str().unwrap_or_default().to_owned();
            }
            exchange(&endpoint, &session, service, (method.clone(), path, query), body).await
        })
        .await
    }
}

type Request<'a> = (Method, &'a str, &'a [(&'a str, &'a str)]);

impl Service {
    fn name(self) -> &'static str {
        match self {
            Self::Keystone | Self::Limits => "Keystone",
            Self::Nova => "Nova",
            Self::Placement => "Placement",
        }
    }
}

async fn located(session: &Session, keys: &Keys, service: Service) -> Result<Value, Failure> {
    let kind = if service == Service::Placement { "placement" } else { "compute" };
    let read = || {
        exchange(
            &session.login.keystone,
            session,
            Service::Keystone,
            (Method::GET, "/auth/catalog", &[]),
            None,
        )
    };
    let catalog = session.catalog.get_or_try_init(read).await?;
    let (interface, region) = (keys.get("interface").unwrap_or("public"), keys.get("region_name"));
    let mut found = Vec::new();
    for service in
        catalog["catalog"].as_array().into_iter().flatten().filter(|one| one["type"] == kind)
    {
        for endpoint in service["endpoints"].as_array().into_iter().flatten() {
            if endpoint["interface"] == interface
                && region.is_none_or(|region| endpoint["region_id"] == region)
            {
                found.push(json!({"url": endpoint["url"], "region_id": endpoint["region_id"], "service_id": service["id"]}));
            }
        }
    }
    let why = match &found[..] {
        [only] if only["url"].as_str().is_some_and(web::is_protected) => return Ok(only.clone()),
        [_] => "no https endpoint",
        [] => "no endpoint",
        _ => "several endpoints",
    };
    let message = format!(
        "the catalog has {why} for {kind}; check `region_name` and `interface` in clouds.yaml"
    );
    Err(Fault::misconfigured(message).into())
}

async fn exchange(
    endpoint: &Endpoint,
    session: &Session,
    service: Service,
    (method, path, query): Request<'_>,
    body: Option<&Value>,
) -> Result<Value, Failure> {
    let mut request =
        endpoint.request(method, path)?.query(query).header("x-auth-token", &session.token);
    request = match service {
        // From this version on, a server shows its flavor's size.
        Service::Nova => request.header("openstack-api-version", "compute 2.47"),
        Service::Placement => request.header("openstack-api-version", "placement 1.9"),
        Service::Keystone | Service::Limits => request,
    };
    if let Some(body) = body {
        request = request.json(body);
    }
    let (status, answer) = endpoint.json(request).await?;
    if status.is_success() {
        return Ok(answer);
    }
    // Each service has its own name for the object that holds the message.
    let said =
        answer.as_object().into_iter().flatten().find_map(|(_, error)| error["message"].as_str());
    let token = session.token.to_str().unwrap_or_default();
    let said = said
        .map(|said| format!(": {}", excerpt(&said.replace(token, "…"), 300)))
        .unwrap_or_default();
    let is_forbidden = status == StatusCode::FORBIDDEN;
    let advice = if is_forbidden { "; the login needs the role admin" } else { "" };
    Err(Failure {
        status: Some(status),
        kind: if is_forbidden { FaultKind::Misconfigured } else { web::kind_of(status) },
        message: format!(
            "{} at {} answered {status}{said}{advice}",
            service.name(),
            endpoint.name()
        ),
    })
}
