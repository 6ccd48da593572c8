//! Ways in which a cluster's own configuration defeats a plan.

use std::collections::{BTreeMap, HashSet};

use fairsync_model::text::some_of;
use fairsync_model::{Action, Decimal, PlannedSetting, Reading, Snapshot};

/// One value dwarfs another when it is this many times as large.
const DWARFS: i128 = 10;

pub fn about_clusters(snapshot: &Snapshot, settings: &[PlannedSetting]) -> Vec<String> {
    let mut managed = BTreeMap::<_, Vec<&PlannedSetting>>::new();
    for setting in settings.iter().filter(|setting| setting.action != Action::Release) {
        managed.entry((&setting.cluster, &setting.setting)).or_default().push(setting);
    }
    let mut warnings = Vec::new();
    for ((cluster, name), ours) in managed {
        let Some(reading) = snapshot.clusters.get(cluster).and_then(|c| c.settings.get(name))
        else {
            continue;
        };
        let mut by_caveat = BTreeMap::<&String, Vec<&String>>::new();
        for (object, caveat) in ours.iter().filter_map(|s| reading.caveats.get_key_value(&s.object))
        {
            by_caveat.entry(caveat).or_default().push(object);
        }
        for (caveat, objects) in by_caveat {
            warnings.push(format!("{name} of {} on {cluster}: {caveat}", some_of(&objects)));
        }
        if let Some(reason) = &reading.no_effect {
            warnings.push(format!("{name} has no effect on {cluster}: {reason}"));
        } else if reading.relative {
            warnings.extend(
                dwarfing(reading, &ours).map(|text| format!("{name} on {cluster}: {text}")),
            );
        }
    }
    warnings
}

fn dwarfing(reading: &Reading, ours: &[&PlannedSetting]) -> impl Iterator<Item = String> {
    let objects: HashSet<&str> = ours.iter().map(|setting| setting.object.as_str()).collect();
    let highest = ours.iter().filter_map(|setting| setting.desired.as_ref()?.number()).max();
    let highest = highest.unwrap_or_default();
    let dwarfs = |large: Decimal, small: Decimal| {
        small > Decimal::ZERO && large.millionths() >= small.millionths().saturating_mul(DWARFS)
    };
    let (mut giants, mut dwarfed) = (Vec::new(), Vec::new());
    for (name, value) in reading.values.iter().filter(|(name, _)| !objects.contains(name.as_str()))
    {
        match value.number() {
            Some(value) if dwarfs(value, highest) => giants.push(format!("{name} ({value})")),
            Some(value) if dwarfs(highest, value) => dwarfed.push(format!("{name} ({value})")),
            _ => {}
        }
    }
    let rule = "values count in proportion to the largest";
    let giants = (!giants.is_empty()).then(|| {
        format!("the unmanaged {} dwarfs our highest value, {highest}; {rule}, so ours will barely differ", some_of(&giants))
    });
    let dwarfed = (!dwarfed.is_empty()).then(|| {
        format!("our highest value, {highest}, dwarfs the unmanaged {}; {rule}, so jobs there will lose priority", some_of(&dwarfed))
    });
    giants.into_iter().chain(dwarfed)
}
