//! Observing and patching quotas and weights.

use std::time::Duration;

use async_trait::async_trait;
use fairsync_base::web::Failure;
use fairsync_model::{
    COHORT, ClusterSnapshot, Fault, FaultKind, KubernetesSetting, Reading, Resource, Setting,
};
use reqwest::StatusCode;
use serde_json::Value as Json;

use super::api::{Access, Api};
use super::slot::{Counted, Slot, by_object, reading};
use crate::target::{Driver, until_down};
use crate::{Scope, Write};

const KUEUE: &str = "kueue.x-k8s.io";

pub struct Kubernetes {
    pub access: Access,
    pub time_limit: Duration,
    pub gpu_resource: String,
}

/// The items of one kind.
struct Listed {
    path: String,
    are_cohorts: bool,
    items: Vec<Json>,
}

fn typed(name: &str) -> Result<Setting, Fault> {
    let setting = KubernetesSetting::named(name).map(Setting::Kubernetes);
    setting.ok_or_else(|| Fault::misconfigured(format!("Kubernetes has no setting {name}")))
}

/// Where the version of Kueue that the server prefers is served.
async fn kueue(api: &Api) -> Result<String, Fault> {
    let absent = || {
        Fault::misconfigured(format!(
            "{} does not serve {KUEUE}; install Kueue",
            api.endpoint.name()
        ))
    };
    let group =
        api.get(&format!("/apis/{KUEUE}")).await.map_err(|failure| match failure.status {
            Some(StatusCode::NOT_FOUND) => absent(),
            _ => failure.into(),
        })?;
    let version = group["preferredVersion"]["version"].as_str();
    let version = version.filter(|version| version.chars().all(|c| c.is_ascii_alphanumeric()));
    Ok(format!("/apis/{KUEUE}/{}", version.ok_or_else(absent)?))
}

/// All that may hold the setting, or only what may hold it for one object.
async fn fetch(api: &Api, setting: Setting, object: Option<&str>) -> Result<Vec<Listed>, Fault> {
    let owner = object.and_then(|object| object.split('/').next());
    if setting.hard_quota().is_some() {
        let within = owner.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        let path = format!("/api/v1{within}/resourcequotas");
        return Ok(vec![Listed { items: api.list(&path, "").await?, path, are_cohorts: false }]);
    }
    let (base, mut all) = (kueue(api).await?, Vec::new());
    let name = object.and_then(|object| object.strip_prefix(COHORT)).or(owner);
    let fields = name.map(|name| format!("metadata.name={name}")).unwrap_or_default();
    let kinds =
        ["clusterqueues"].into_iter().chain(setting.flat_quota().is_none().then_some("cohorts"));
    for kind in kinds {
        let (path, are_cohorts) = (format!("{base}/{kind}"), kind == "cohorts");
        match api.list(&path, &fields).await {
            // An older Kueue has none.
            Err(Failure { status: Some(StatusCode::NOT_FOUND), .. }) if are_cohorts => {}
            items => all.push(Listed { items: items?, path, are_cohorts }),
        }
    }
    Ok(all)
}

impl Kubernetes {
    fn slots<'a>(&self, setting: Setting, listed: &'a Listed) -> Vec<Slot<'a>> {
        let counted = setting.flat_quota().map(|resource| {
            let name = match resource {
                Resource::Cores => "cpu",
                Resource::Memory => "memory",
                Resource::Gpus => &self.gpu_resource,
            };
            Counted { resource, name }
        });
        let of = |item| match counted {
            Some(counted) if setting.hard_quota().is_some() => {
                vec![Slot::of_resource_quota(item, counted)]
            }
            Some(counted) => Slot::of_nominal_quotas(item, counted),
            None => vec![Slot::of_weight(item, listed.are_cohorts)],
        };
        listed.items.iter().flat_map(of).collect()
    }

    async fn read(&self, api: &Api, name: &str) -> Result<Reading, Fault> {
        let setting = typed(name)?;
        let all = fetch(api, setting, None).await?;
        Ok(reading(&Vec::from_iter(all.iter().flat_map(|listed| self.slots(setting, listed)))))
    }

    async fn set(&self, api: &Api, before: &ClusterSnapshot, write: &Write) -> Result<(), Fault> {
        let Write { setting: name, object, value } = write;
        fairsync_model::ClusterKind::Kubernetes.check_object(object).map_err(Fault::refused)?;
        let conflict = |how: &str| {
            Fault::passing(format!(
                "something else {how} since it was observed; it is planned anew in the next cycle"
            ))
        };
        let setting = typed(name)?;
        for listed in fetch(api, setting, Some(object)).await? {
            let slots = self.slots(setting, &listed);
            let Some(slot) = by_object(&slots).remove(object) else { continue };
            let slot = slot.map_err(Fault::refused)?;
            if before.settings.get(name).and_then(|seen| seen.values.get(object))
                != Some(&slot.value)
            {
                return Err(conflict(&format!("has set it to {}", slot.value)));
            }
            let path = format!(
                "{}/{}",
                listed.path,
                slot.item["metadata"]["name"].as_str().unwrap_or_default()
            );
            let Err(failure) = api.patch(&path, &slot.patch(value).map_err(Fault::refused)?).await
            else {
                return Ok(());
            };
            // A failed `test` is a 422 that gives no cause, where a webhook or a schema names one.
            let is_conflict = failure.status == Some(StatusCode::CONFLICT)
                || failure.message.ends_with("rejected our request due to an error in our request");
            return Err(if is_conflict { conflict("has changed it") } else { failure.into() });
        }
        Err(conflict("has removed it"))
    }
}

#[async_trait]
impl Driver for Kubernetes {
    async fn snapshot(&self, scope: &Scope) -> Result<ClusterSnapshot, Fault> {
        let api = self.access.connect(self.time_limit)?;
        let mut snapshot =
            ClusterSnapshot { identity: Some(api.endpoint.name()), ..ClusterSnapshot::default() };
        for name in &scope.settings {
            let reading = match self.read(&api, name).await {
                // To wait for each setting in turn would only make the cycle late.
                Err(fault) if fault.kind == FaultKind::Passing && snapshot.settings.is_empty() => {
                    return Err(fault);
                }
                read => read.unwrap_or_else(Reading::from),
            };
            snapshot.settings.insert(name.clone(), reading);
        }
        Ok(snapshot)
    }

    async fn send(&self, before: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), Fault>> {
        let api = match self.access.connect(self.time_limit) {
            Ok(api) => api,
            Err(fault) => return vec![Err(fault); writes.len()],
        };
        until_down(writes.iter().map(|write| self.set(&api, before, write)).collect()).await
    }

    /// The right may be bound in single namespaces, and must then be in at least one.
    async fn may_write(&self, before: &ClusterSnapshot, name: &str) -> Result<(), Fault> {
        let api = self.access.connect(self.time_limit)?;
        let (group, resource) = match typed(name)?.hard_quota() {
            Some(_) => ("", "resourcequotas"),
            None => (KUEUE, "clusterqueues"),
        };
        let objects =
            before.settings.get(name).into_iter().flat_map(|reading| reading.values.keys());
        let namespaces = Vec::from_iter(
            objects.filter(|object| group.is_empty() && !object.contains('/')).map(String::as_str),
        );
        for namespace in [""].into_iter().chain(namespaces) {
            if api.may_patch(group, resource, namespace).await? {
                return Ok(());
            }
        }
        Err(Fault::misconfigured(format!(
            "its user may not patch {resource}; bind it to the role in integrations/kubernetes/rbac.yaml"
        )))
    }
}
