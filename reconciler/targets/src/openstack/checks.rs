//! What `doctor` says about OpenStack.

use std::collections::BTreeSet;

use fairsync_base::findings::{Findings, is_world_readable};
use fairsync_model::text::excerpt;
use fairsync_model::{ClusterSnapshot, Decimal, Value};

use super::project::Project;

/// Logs in to a cluster's cloud, and checks who else could.
pub async fn login(cluster: &str, project: &Project, findings: &mut Findings) {
    let check = format!("OpenStack of {cluster}");
    let outcome = project.read().await.map(|found| {
        let name = excerpt(found["name"].as_str().unwrap_or_default(), 64);
        format!("the project `{name}` can be read")
    });
    findings.add(&check, outcome.map_err(String::from));
    let Ok(keys) = project.cloud.entry.read() else { return };
    let holders = ["password", "application_credential_secret"].map(|key| keys.file_of(key));
    for file in holders.into_iter().flatten().collect::<BTreeSet<_>>() {
        if is_world_readable(file) {
            let file = file.display();
            findings.warn(&check, format!("anyone can read {file}; run `chmod o-r {file}`"));
        }
    }
}

/// Checks that a property which a rule reads is a number of cores.
pub fn property(cluster: &str, name: &str, seen: &ClusterSnapshot, findings: &mut Findings) {
    let outcome = match (seen.property_error.as_ref(), seen.properties.get(name)) {
        (Some(error), _) => Err(error.clone()),
        (_, Some(Value::Number(cores))) if *cores >= Decimal::ZERO => Ok(format!("is {cores}")),
        (_, Some(other)) => Err(format!("is `{other}`, and not a whole number of 0 or more")),
        (_, None) => Err("is not set; ask the cloud's provider to set it".to_owned()),
    };
    findings.add(&format!("property {name} of {cluster}"), outcome);
}
