//! What `doctor` says about OpenStack.

use std::collections::BTreeSet;

use fairsync_model::text::excerpt;
use fairsync_model::{Decimal, Snapshot, Value};
use fairsync_policy::Policy;

use crate::Clusters;
use crate::doctor::{Findings, is_world_readable};

/// Logs in to every cloud of the host config, whether or not a rule needs it yet.
pub async fn logins(clusters: &Clusters, findings: &mut Findings) {
    let Clusters::Configured(all) = clusters else { return };
    for (cluster, connection) in all {
        let Some(project) = &connection.openstack else { continue };
        let check = format!("OpenStack of {cluster}");
        let outcome = project.read().await.map(|found| {
            let name = excerpt(found["name"].as_str().unwrap_or_default(), 64);
            format!("the project `{name}` can be read")
        });
        findings.add(&check, outcome);
        let Ok(keys) = project.entry.read() else { continue };
        let holders = ["password", "application_credential_secret"].map(|key| keys.file_of(key));
        for file in holders.into_iter().flatten().collect::<BTreeSet<_>>() {
            if is_world_readable(file) {
                let file = file.display();
                findings.warn(&check, format!("anyone can read {file}; run `chmod o-r {file}`"));
            }
        }
    }
}

pub fn properties(policy: &Policy, snapshot: &Snapshot, findings: &mut Findings) {
    let read = policy.rules.iter().filter_map(|rule| Some((&rule.cluster, rule.property()?)));
    for (cluster, name) in read.collect::<BTreeSet<_>>() {
        let Some(seen) = snapshot.clusters.get(cluster) else { continue };
        let outcome = match (seen.property_error.as_ref(), seen.properties.get(name)) {
            (Some(error), _) => Err(error.clone()),
            (_, Some(Value::Number(cores))) if *cores >= Decimal::ZERO => Ok(format!("is {cores}")),
            (_, Some(other)) => Err(format!("is `{other}`, and not a whole number of 0 or more")),
            (_, None) => Err("is not set; ask the cloud's provider to set it".to_owned()),
        };
        findings.add(&format!("property {name} of {cluster}"), outcome);
    }
}
