//! Calls to the API server.

use std::time::Duration;

use fairsync_base::web::{self, Endpoint, Failure};
use fairsync_model::text::excerpt;
use fairsync_model::{Fault, FaultKind};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde_json::{Value, json};

use super::kubeconfig::Kubeconfig;

/// Of 500 objects each.
const MOST_PAGES: usize = 200;

pub enum Access {
    Endpoint(Endpoint),
    Kubeconfig(Kubeconfig),
}

pub struct Api {
    pub endpoint: Endpoint,
    client: Client,
}

impl Access {
    /// Files are read each time, so credentials can be rotated.
    pub fn connect(&self, time_limit: Duration) -> Result<Api, Fault> {
        let (endpoint, client) = match self {
            Self::Kubeconfig(file) => file.connect(time_limit).map_err(Fault::misconfigured)?,
            Self::Endpoint(given) => {
                let endpoint =
                    Endpoint { time_limit: given.time_limit.or(Some(time_limit)), ..given.clone() };
                let client = endpoint.client()?;
                (endpoint, client)
            }
        };
        Ok(Api { endpoint, client })
    }
}

impl Api {
    fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, Fault> {
        self.endpoint.request_by(&self.client, method, path)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Value, Failure> {
        let (status, answer) = self.endpoint.json(request).await?;
        let advice = match status {
            _ if status.is_success() => return Ok(answer),
            StatusCode::UNAUTHORIZED => "; the token or certificate is wrong, or has expired",
            StatusCode::FORBIDDEN => {
                "; bind its user to the role in integrations/kubernetes/rbac.yaml"
            }
            _ => "",
        };
        let said = answer["message"].as_str().map(|said| format!(": {}", excerpt(said, 300)));
        let message = format!(
            "{} answered {status}{}{advice}",
            self.endpoint.name(),
            said.unwrap_or_default()
        );
        let kind = if advice.is_empty() { web::kind_of(status) } else { FaultKind::Misconfigured };
        Err(Failure { status: Some(status), kind, message })
    }

    pub async fn get(&self, path: &str) -> Result<Value, Failure> {
        self.send(self.request(Method::GET, path)?).await
    }

    /// All pages or none.
    pub async fn list(&self, path: &str, fields: &str) -> Result<Vec<Value>, Failure> {
        let (mut items, mut token) = (Vec::new(), String::new());
        for _ in 0..MOST_PAGES {
            let query = [("limit", "500"), ("fieldSelector", fields), ("continue", &token)];
            let mut page = self.send(self.request(Method::GET, path)?.query(&query)).await?;
            let unlike = || format!("{} does not answer as Kubernetes does", self.endpoint.name());
            items.append(page.get_mut("items").and_then(Value::as_array_mut).ok_or_else(unlike)?);
            match page["metadata"]["continue"].as_str() {
                None | Some("") => return Ok(items),
                Some(next) => next.clone_into(&mut token),
            }
        }
        Err(format!("{} lists more than {MOST_PAGES} pages of {path}", self.endpoint.name()).into())
    }

    /// A JSON Patch, which takes over no field but those that it names.
    pub async fn patch(&self, path: &str, operations: &Value) -> Result<(), Failure> {
        let request = self.request(Method::PATCH, path)?.query(&[("fieldManager", "fairsync")]);
        let request = request.header(CONTENT_TYPE, "application/json-patch+json");
        self.send(request.body(operations.to_string())).await.map(drop)
    }

    pub async fn may_patch(
        &self,
        group: &str,
        resource: &str,
        namespace: &str,
    ) -> Result<bool, Failure> {
        let asked =
            json!({"verb": "patch", "group": group, "resource": resource, "namespace": namespace});
        let request =
            self.request(Method::POST, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews")?;
        let answer =
            self.send(request.json(&json!({"spec": {"resourceAttributes": asked}}))).await?;
        Ok(answer["status"]["allowed"] == true)
    }
}
