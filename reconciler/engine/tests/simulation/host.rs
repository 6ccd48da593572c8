//! A random host config.

use std::collections::BTreeMap;

use fairsync_model::Value;
use fastrand::Rng;

use crate::slot::*;

pub struct Host {
    /// In minutes.
    pub interval: i64,
    drift_interval: i64,
    /// Only these get rules, so that a short history comes back to each.
    pub slots: Vec<Slot>,
    permissions: BTreeMap<Slot, Permission>,
    restores: bool,
    /// What the rule of a slot says under `on_remove`, in every revision.
    pub rule_restores: BTreeMap<Slot, bool>,
    pub shares_nodes: bool,
    pub manages_accounts: bool,
    pub deletes_accounts: bool,
}

struct Permission {
    objects: Vec<&'static str>,
    min: Option<i64>,
    max: Option<i64>,
}

impl Host {
    pub fn random(rng: &mut Rng) -> Self {
        let mut slots = SLOTS.to_vec();
        rng.shuffle(&mut slots);
        slots.truncate(rng.usize(2..=3));
        let (mut permissions, mut rule_restores) = (BTreeMap::new(), BTreeMap::new());
        for slot in SLOTS {
            let permission = Permission {
                objects: GROUPS.into_iter().skip(one_in(rng, 12).into()).collect(),
                min: one_in(rng, 8).then(|| rng.i64(1..200)),
                max: one_in(rng, 8).then(|| rng.i64(500..1000)),
            };
            permissions.extend((!one_in(rng, 25)).then_some((slot, permission)));
            rule_restores.extend(rng.bool().then(|| (slot, rng.bool())));
        }
        Self {
            interval: pick(rng, &[5, 20, 60]),
            drift_interval: pick(rng, &[1, 5]),
            slots,
            permissions,
            restores: rng.bool(),
            rule_restores,
            shares_nodes: rng.bool(),
            manages_accounts: rng.bool(),
            deletes_accounts: !one_in(rng, 4),
        }
    }

    pub fn allowing_all() -> Self {
        let permission =
            |slot| (slot, Permission { objects: GROUPS.to_vec(), min: None, max: None });
        Self {
            interval: 60,
            drift_interval: 1,
            slots: SLOTS.to_vec(),
            permissions: SLOTS.map(permission).into(),
            restores: false,
            rule_restores: BTreeMap::new(),
            shares_nodes: true,
            manages_accounts: true,
            deletes_accounts: true,
        }
    }

    pub fn allows(&self, key: Key, value: &Value) -> bool {
        let permission = self
            .permissions
            .get(&key.slot)
            .filter(|permission| permission.objects.contains(&key.group));
        // The only word is `unlimited`.
        let amount = number(value).unwrap_or(i64::MAX);
        permission.is_some_and(|permission| {
            (permission.min.unwrap_or(0)..=permission.max.unwrap_or(i64::MAX)).contains(&amount)
        })
    }

    pub fn restores(&self, slot: Slot) -> bool {
        self.rule_restores.get(&slot).copied().unwrap_or(self.restores)
    }

    /// The programs that it names are never run: simulated clusters take their place.
    pub fn yaml(&self) -> String {
        let mut text = format!(
            "site: {SITE}\nledger: unused.db\ninterval: {}m\ndrift_interval: {}m\n\
             retention: {{keep: 1h, archive: old}}\nclusters:\n",
            self.interval, self.drift_interval
        );
        let programs = r#"{observe: [unused], apply: [unused, "{object}", "{value}"]}"#;
        let settings = [QUOTA, TURNS].map(|slot| format!("{}: {programs}", slot.setting));
        let command = format!("settings: {{{}}}", settings.join(", "));
        for (cluster, kind) in
            [("slurm", "kind: slurm"), ("pool", "kind: cobald"), ("cloud", &command)]
        {
            let permissions = self.permissions.iter().filter(|(slot, _)| slot.cluster == cluster);
            let allow: Vec<_> =
                permissions.map(|(slot, permission)| permission.yaml(slot.setting)).collect();
            text += &format!(
                "  {cluster}:\n    {kind}\n    on_remove: {}\n    allow: [{}]\n",
                on_remove(self.restores),
                allow.join(", ")
            );
        }
        text + &format!(
            "  {FARM}: {{kind: htcondor, allow: [{{set: node.shared_groups, objects: [a, b]}}]}}\n  \
             {HPC}: {{kind: slurm, allow: [{{manage: accounts, under: uni, delete: {}}}]}}\n",
            self.deletes_accounts
        )
    }
}

impl Permission {
    fn yaml(&self, setting: &str) -> String {
        let bounds = entries([("min", self.min), ("max", self.max)], "");
        let keys = [format!("set: {setting}"), format!("objects: [{}]", self.objects.join(", "))];
        format!("{{{}}}", [&keys[..], &bounds].concat().join(", "))
    }
}

pub fn on_remove(restores: bool) -> &'static str {
    if restores { "restore" } else { "keep" }
}

/// `key: value` for those that have one.
pub fn entries<const N: usize>(pairs: [(&str, Option<i64>); N], unit: &str) -> Vec<String> {
    pairs.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}{unit}", value?))).collect()
}
