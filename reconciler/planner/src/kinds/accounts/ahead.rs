//! What the clusters and the state will be, once changes to objects have been read back.

use fairsync_model::SlurmSetting::{AccountPriority, AccountQos, Fairshare, MaxCores};
use fairsync_model::accounts::{ObjectAction, ObjectKind, PlannedObject, field};
use fairsync_model::{INHERITED, NEW, Snapshot, State, UNLIMITED, Value};

/// Settings are planned on this, so that a new account gets its values in the same cycle.
pub fn look_ahead(snapshot: &mut Snapshot, changes: &[PlannedObject]) {
    for change in changes.iter().filter(|change| change.error.is_none()) {
        let Some(cluster) = snapshot.clusters.get_mut(&change.cluster) else { continue };
        cluster.accounts.iter_mut().flatten().for_each(|seen| seen.apply(change));
        if change.kind != ObjectKind::Account {
            continue;
        }
        for (setting, first) in [
            (Fairshare, NEW),
            (MaxCores, UNLIMITED),
            (AccountPriority, INHERITED),
            (AccountQos, INHERITED),
        ] {
            let Some(reading) = cluster.settings.get_mut(setting.name()) else { continue };
            if let Some(parent) = change.sets(field::PARENT).filter(|_| setting != AccountPriority)
            {
                reading.parents.insert(change.name.clone(), parent.to_owned());
            }
            if change.action == ObjectAction::Create {
                reading.values.insert(change.name.clone(), Value::parse(first));
            } else if change.action == ObjectAction::Delete {
                reading.values.remove(&change.name);
                reading.parents.remove(&change.name);
            }
        }
    }
}

pub fn remember(state: &mut State, changes: &[PlannedObject]) {
    for change in changes.iter().filter(|change| change.error.is_none()) {
        state
            .accounts
            .get_mut(&change.cluster)
            .into_iter()
            .for_each(|claims| claims.confirm(change));
    }
}
