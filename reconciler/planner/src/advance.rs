//! The step from one plan to the next, for whatever runs the planner through time.

use fairsync_model::{Action, Plan, Snapshot, State};

use crate::kinds::accounts::{look_ahead, remember};

/// The state, and what the clusters show, once every write of `plan` has been read back.
pub fn advance(
    mut state: State,
    mut snapshot: Option<Snapshot>,
    plan: Plan,
) -> (State, Option<Snapshot>) {
    if let Some(claims) = plan.claims {
        state.accounts = claims;
    }
    remember(&mut state, &plan.objects);
    snapshot.iter_mut().for_each(|snapshot| look_ahead(snapshot, &plan.objects));
    for setting in plan.settings {
        let key = setting.key();
        let cluster = snapshot.as_mut().and_then(|all| all.clusters.get_mut(&key.cluster));
        if let Some((cluster, value)) = cluster.zip(setting.write()) {
            cluster.set(&key.setting, &key.object, value.clone());
        }
        if let Some(next) = setting.next {
            state.owned.insert(key, next);
        } else if setting.action == Action::Release {
            state.owned.remove(&key);
        }
    }
    (state, snapshot)
}
