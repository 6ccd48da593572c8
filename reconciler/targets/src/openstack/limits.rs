//! Keystone's unified limits on one of Nova's resource classes.

use fairsync_model::Fault;
use reqwest::Method;
use serde_json::{Value, json};

use super::cloud::{Cloud, Service};
use super::keystone::{id_of, whole_list};

pub struct Limits<'a> {
    cloud: &'a Cloud,
    /// What each of them is a limit on.
    subject: Value,
    default: i64,
    projects: Vec<Value>,
}

impl<'a> Limits<'a> {
    pub async fn read(cloud: &'a Cloud, class: &str, project: Option<&str>) -> Result<Self, Fault> {
        let (nova, name) = (cloud.locate(Service::Nova).await?, format!("class:{class}"));
        let (service, region) =
            (nova["service_id"].as_str().unwrap_or_default(), &nova["region_id"]);
        let mut query = vec![("service_id", service), ("resource_name", &name)];
        let registered = cloud.get(Service::Limits, "/registered_limits", &query).await?;
        // Nova reads only those of its own region.
        let registered = whole_list(registered, "registered_limits")?;
        let default = registered.iter().find(|limit| limit["region_id"] == *region);
        let default = default.and_then(|limit| limit["default_limit"].as_i64()).ok_or_else(|| {
            Fault::misconfigured(format!(
                "Keystone has no registered limit {name} for Nova in its region; make one with `openstack registered limit create`, or remove `unified_limits` if Nova's own quotas are in force"
            ))
        })?;
        query.extend(project.map(|id| ("project_id", id)));
        let mut projects =
            whole_list(cloud.get(Service::Limits, "/limits", &query).await?, "limits")?;
        projects.retain(|limit| limit["region_id"] == *region);
        let subject = json!({"service_id": service, "region_id": region, "resource_name": name});
        Ok(Self { cloud, subject, default, projects })
    }

    fn own(&self, project: &str) -> Option<&Value> {
        self.projects.iter().find(|limit| limit["project_id"] == project)
    }

    pub fn of(&self, project: &str) -> i64 {
        self.own(project).and_then(|limit| limit["resource_limit"].as_i64()).unwrap_or(self.default)
    }

    pub async fn set(&self, project: &str, amount: i64) -> Result<(), Fault> {
        let (method, path, body) = match self.own(project) {
            Some(limit) => (
                Method::PATCH,
                format!("/limits/{}", id_of(limit)?),
                json!({"limit": {"resource_limit": amount}}),
            ),
            None => {
                let mut limit = self.subject.clone();
                (limit["project_id"], limit["resource_limit"]) = (project.into(), amount.into());
                (Method::POST, "/limits".to_owned(), json!({"limits": [limit]}))
            }
        };
        self.cloud.send(Service::Limits, method, &path, &body).await?;
        Ok(())
    }
}
