//! Projects' quotas. Cores and memory are read from Nova, which shows those that it enforces.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use fairsync_model::{
    ClusterSnapshot, Decimal, Fault, MILLION, OpenstackSetting, Reading, UNLIMITED, Value,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use serde_json::{Value as Json, json};

use super::cloud::{Cloud, Service};
use super::keystone::{id_of, whole_list};
use super::limits::Limits;
use super::project::Project;
use crate::target::{Driver, until_down};
use crate::{Scope, Write};

const CALLS_AT_ONCE: usize = 4;

pub struct Openstack {
    /// Absent only in a host config that has been refused.
    pub project: Option<Arc<Project>>,
    pub has_unified_limits: bool,
    pub gpu_class: String,
}

/// By name and by id, the ids of the projects that have it.
type Projects = BTreeMap<String, Vec<String>>;

async fn projects(cloud: &Cloud) -> Result<Projects, Fault> {
    let mut all = Projects::new();
    for project in whole_list(cloud.get(Service::Keystone, "/projects", &[]).await?, "projects")? {
        let id = id_of(&project)?;
        for name in BTreeSet::from([id, project["name"].as_str().unwrap_or(id)]) {
            all.entry(name.to_owned()).or_default().push(id.to_owned());
        }
    }
    Ok(all)
}

fn typed(name: &str) -> Result<OpenstackSetting, Fault> {
    OpenstackSetting::named(name)
        .ok_or_else(|| Fault::misconfigured(format!("OpenStack has no setting {name}")))
}

/// Its key in a quota set, and how many of Nova's units make one of ours.
fn in_nova(setting: OpenstackSetting) -> (Option<&'static str>, i128) {
    match setting {
        OpenstackSetting::Cores => (Some("cores"), 1),
        OpenstackSetting::Memory => (Some("ram"), 1_024),
        OpenstackSetting::Gpus => (None, 1),
    }
}

async fn quota_set(cloud: &Cloud, id: &str) -> Result<Json, Fault> {
    Ok(cloud.get(Service::Nova, &format!("/os-quota-sets/{id}/detail"), &[]).await?["quota_set"]
        .clone())
}

async fn placed(cloud: &Cloud, id: &str) -> Result<Json, Fault> {
    Ok(cloud.get(Service::Placement, "/usages", &[("project_id", id)]).await?["usages"].clone())
}

async fn each<T: Send>(
    calls: Vec<impl Future<Output = Result<T, Fault>> + Send>,
) -> Result<Vec<T>, Fault> {
    stream::iter(calls).buffered(CALLS_AT_ONCE).try_collect().await
}

impl Openstack {
    fn cloud(&self) -> Result<&Cloud, Fault> {
        Ok(&self
            .project
            .as_ref()
            .ok_or_else(|| Fault::misconfigured("`openstack` is missing"))?
            .cloud)
    }

    fn class(&self, setting: OpenstackSetting) -> Result<&str, Fault> {
        match setting {
            OpenstackSetting::Cores => Ok("VCPU"),
            OpenstackSetting::Memory => Ok("MEMORY_MB"),
            OpenstackSetting::Gpus if self.has_unified_limits => Ok(&self.gpu_class),
            OpenstackSetting::Gpus => Err(Fault::misconfigured(
                "Nova's own quotas have no GPUs; they need unified limits, and `unified_limits: true` in the host config",
            )),
        }
    }

    /// `found` has each object with its project's id, and `sets` their quota sets.
    async fn read(
        &self,
        name: &str,
        found: &[(&String, &String)],
        sets: &[Json],
    ) -> Result<Reading, Fault> {
        let (cloud, setting) = (self.cloud()?, typed(name)?);
        let (key, per_unit) = in_nova(setting);
        let pairs: Vec<(Option<i64>, Option<i64>)> = if let Some(key) = key {
            sets.iter()
                .map(|set| (set[key]["limit"].as_i64(), set[key]["in_use"].as_i64()))
                .collect()
        } else {
            let class = self.class(setting)?;
            let limits = Limits::read(cloud, class, None).await?;
            let usages = each(found.iter().map(|(_, id)| placed(cloud, id)).collect()).await?;
            let used = |usage: &Json| usage.as_object().map(|_| usage[class].as_i64().unwrap_or(0));
            found
                .iter()
                .zip(&usages)
                .map(|((_, id), usage)| (Some(limits.of(id)), used(usage)))
                .collect()
        };
        let (mut reading, scaled) =
            (Reading::default(), |amount| Decimal::whole(amount).divided(per_unit));
        for (&(object, id), (limit, used)) in found.iter().zip(pairs) {
            let value = match limit
                .ok_or_else(|| Fault::refused(format!("Nova shows no limit for {object}")))?
            {
                ..0 => Value::Word(UNLIMITED.to_owned()),
                limit => scaled(limit).into(),
            };
            reading.values.insert(object.clone(), value);
            reading.full_names.extend((object != id).then(|| (object.clone(), id.clone())));
            reading
                .usage
                .extend(used.filter(|&used| used >= 0).map(|used| (object.clone(), scaled(used))));
        }
        Ok(reading)
    }

    async fn set(&self, projects: &Projects, write: &Write) -> Result<(), Fault> {
        let (cloud, setting) = (self.cloud()?, typed(&write.setting)?);
        let Some([id]) = projects.get(&write.object).map(Vec::as_slice) else {
            return Err(Fault::refused(format!("`{}` no longer names one project", write.object)));
        };
        let (key, per_unit) = in_nova(setting);
        let scaled = |number: Decimal| {
            (number.millionths().checked_mul(per_unit)? + MILLION / 2).checked_div(MILLION)
        };
        let amount =
            write.value.number().and_then(scaled).and_then(|amount| i32::try_from(amount).ok());
        let amount =
            amount.filter(|&amount| amount >= 0).or(write.value.is_unlimited().then_some(-1));
        let amount = i64::from(amount.ok_or_else(|| {
            Fault::refused(format!("OpenStack takes no quota of {}", write.value))
        })?);
        let other_in_force = match key.filter(|_| !self.has_unified_limits) {
            Some(key) => {
                // Without `force`, a quota below what is in use is refused.
                let body = json!({"quota_set": {key: amount, "force": true}});
                cloud
                    .send(Service::Nova, Method::PUT, &format!("/os-quota-sets/{id}"), &body)
                    .await?;
                "Nova accepted the quota and stored nothing, so Keystone's unified limits are in force; set `unified_limits: true` in the host config"
            }
            None => {
                Limits::read(cloud, self.class(setting)?, Some(id)).await?.set(id, amount).await?;
                "Keystone has the limit and Nova does not show it, so Nova's own quotas are in force; remove `unified_limits` from the host config"
            }
        };
        match key {
            Some(key) if quota_set(cloud, id).await?[key]["limit"] != amount => {
                Err(Fault::misconfigured(other_in_force))
            }
            _ => Ok(()),
        }
    }
}

#[async_trait]
impl Driver for Openstack {
    async fn snapshot(&self, scope: &Scope) -> Result<ClusterSnapshot, Fault> {
        let cloud = self.cloud()?;
        let projects = projects(cloud).await?;
        let (mut found, mut caveats) = (Vec::new(), BTreeMap::new());
        for (object, ids) in &projects {
            let is_wanted = match &scope.objects {
                Some(wanted) => wanted.contains(object),
                None => !ids.contains(object),
            };
            match &ids[..] {
                _ if !is_wanted => {}
                [id] => found.push((object, id)),
                _ => _ = caveats.insert(object.clone(), format!("several domains have such a project; name one by its id under `objects`: {}", ids.join(" or "))),
            }
        }
        let sets = each(found.iter().map(|(_, id)| quota_set(cloud, id)).collect()).await?;
        let identity = cloud.locate(Service::Nova).await?["url"].as_str().map(str::to_owned);
        let mut snapshot = ClusterSnapshot { identity, ..ClusterSnapshot::default() };
        for name in &scope.settings {
            let reading = self.read(name, &found, &sets).await.unwrap_or_else(Reading::from);
            snapshot.settings.insert(name.clone(), Reading { caveats: caveats.clone(), ..reading });
        }
        Ok(snapshot)
    }

    async fn send(&self, _: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), Fault>> {
        match async { projects(self.cloud()?).await }.await {
            Ok(projects) => {
                until_down(writes.iter().map(|write| self.set(&projects, write)).collect()).await
            }
            Err(fault) => vec![Err(fault); writes.len()],
        }
    }

    /// Only a write shows which kind of limit is in force.
    async fn may_write(&self, _: &ClusterSnapshot, name: &str) -> Result<(), Fault> {
        let cloud = self.cloud()?;
        if self.has_unified_limits {
            return Limits::read(cloud, self.class(typed(name)?)?, None).await.map(drop);
        }
        // An empty update needs the same right as any other, and changes nothing.
        let projects = projects(cloud).await?;
        let Some(id) = projects.values().flatten().next() else { return Ok(()) };
        cloud
            .send(
                Service::Nova,
                Method::PUT,
                &format!("/os-quota-sets/{id}"),
                &json!({"quota_set": {}}),
            )
            .await?;
        Ok(())
    }
}
