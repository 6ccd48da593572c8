//! Observing and setting the limits of one cloud, in all groups that have it.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use fairsync_model::text::{printable, some_of};
use fairsync_model::{ClusterSnapshot, Csv2Setting, Fault, Reading, Value};

use super::session::{Server, Session};
use super::status::{Cloud, Status};
use crate::target::Driver;
use crate::{Scope, Write};

pub struct Csv2 {
    server: Box<dyn Server>,
    cloud: String,
}

impl Csv2 {
    pub fn new(server: impl Server + 'static, cloud: String) -> Self {
        Self { server: Box::new(server), cloud }
    }

    fn unknown_cloud(&self, others: BTreeSet<String>) -> String {
        let others = Vec::from_iter(others);
        let known = if others.is_empty() { "none".to_owned() } else { some_of(&others) };
        format!(
            "no CSV2 group of this user has a cloud `{}` (they have {known}); set `csv2.cloud` in the host config, or add the user to the group",
            self.cloud
        )
    }

    /// In a session of its own, so that no other update's outcome can be taken for this one's.
    async fn set(&self, write: &Write) -> Result<(), Fault> {
        fairsync_base::Halt::check()?;
        let field = match limit(&write.setting)? {
            Csv2Setting::Softmax => "cores_softmax",
            Csv2Setting::Ctl => "cores_ctl",
        };
        let cores = cores(&write.value, field).map_err(Fault::refused)?.to_string();
        let fields = [("cloud_name", &*self.cloud), (field, &cores)];
        Session::new(&*self.server).update_cloud(&write.object, &fields).await
    }
}

fn limit(name: &str) -> Result<Csv2Setting, Fault> {
    Csv2Setting::named(name)
        .ok_or_else(|| Fault::misconfigured(format!("CSV2 has no setting {name}")))
}

fn reading(setting: &str, clouds: &BTreeMap<String, Cloud>) -> Reading {
    let limit = match limit(setting) {
        Ok(limit) => limit,
        Err(fault) => return fault.into(),
    };
    let mut reading = Reading::default();
    for (group, cloud) in clouds {
        reading.values.insert(group.clone(), cloud.value(limit));
        reading.caveats.extend(cloud.caveat(limit).map(|caveat| (group.clone(), caveat)));
    }
    reading
}

/// CSV2 stores any negative number, and all but one of them retire every VM.
fn cores(value: &Value, field: &str) -> Result<i32, String> {
    match (value, value.to_string().parse()) {
        (Value::Number(_), Ok(cores @ 0..)) => Ok(cores),
        _ if value.is_unlimited() => Err(format!(
            "CSV2 spells `{value}` as -1, and fairsync never sends it a negative value; set {field} to -1 by hand"
        )),
        _ => Err(format!(
            "fairsync sends CSV2 only whole numbers from 0 to {}, not {value}; set {field} by hand",
            i32::MAX
        )),
    }
}

#[async_trait]
impl Driver for Csv2 {
    /// All groups or none: one that was left out would pass for one without this cloud, or jobs.
    async fn snapshot(&self, scope: &Scope) -> Result<ClusterSnapshot, Fault> {
        let mut session = Session::new(&*self.server);
        let (mut clouds, mut others) = (BTreeMap::new(), BTreeSet::new());
        let mut demand = Some(BTreeMap::new());
        for group in session.groups().await? {
            let in_group = |why| format!("in the CSV2 group {}: {why}", printable(&group));
            let unusable = |why| Fault::refused(in_group(why));
            let reply = session
                .get("/cloud/status/", &group)
                .await
                .map_err(|fault| fault.reworded(in_group))?;
            let status = Status::of(&reply, &group);
            let Some(cloud) = status.cloud(&self.cloud).map_err(unusable)? else {
                others.extend(status.cloud_names().map(printable));
                continue;
            };
            let jobs = status.demand().map_err(in_group).inspect_err(|why| tracing::warn!("{why}"));
            demand = demand.zip(jobs.ok()).map(|(mut all, jobs)| {
                all.insert(group.clone(), jobs);
                all
            });
            clouds.insert(group, cloud);
        }
        if clouds.is_empty() {
            return Err(Fault::misconfigured(self.unknown_cloud(others)));
        }
        let quotas: BTreeSet<_> = clouds.values().map(|cloud| cloud.quota).collect();
        Ok(ClusterSnapshot {
            identity: Some(format!("{} at {}", self.cloud, self.server.url())),
            settings: scope.settings.iter().map(|s| (s.clone(), reading(s, &clouds))).collect(),
            // Groups may use one name for different projects, which are then no one pool.
            pool_cores: quotas.first().copied().flatten().filter(|_| quotas.len() == 1),
            demand,
            ..ClusterSnapshot::default()
        })
    }

    async fn send(&self, _: &ClusterSnapshot, writes: &[Write]) -> Vec<Result<(), Fault>> {
        let mut outcomes = Vec::new();
        for write in writes {
            outcomes.push(self.set(write).await);
        }
        outcomes
    }

    /// Whoever may read a group may write to it, given a token.
    async fn may_write(&self, before: &ClusterSnapshot, setting: &str) -> Result<(), Fault> {
        for group in before.settings.get(setting).iter().flat_map(|reading| reading.values.keys()) {
            Session::new(&*self.server).prepare(group).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_numbers_from_zero_are_sent() {
        let sent = |text| cores(&Value::parse(text), "cores_ctl").ok();
        assert_eq!(["0", "4000", "2147483647"].map(sent), [0, 4_000, i32::MAX].map(Some));
        assert_eq!(["-1", "-5", "1.5", "2147483648", "unlimited", ""].map(sent), [None; 6]);
        assert!(cores(&Value::Word("7".into()), "cores_ctl").is_err());
    }
}
