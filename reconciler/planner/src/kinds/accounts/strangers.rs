//! The part of the shares that is held by what the policy does not name.

use std::collections::BTreeMap;

use fairsync_model::accounts::field::{self, Fields};
use fairsync_model::accounts::{Inventory, ObjectKey, ObjectKind, Stranger};
use fairsync_model::text::some_of;
use fairsync_policy::Rule;

use crate::exact::{big, ratio};

/// Those with the largest part come first. `planned` are the shares that the plan writes.
pub fn weigh(
    cluster: &str,
    after: &Inventory,
    strangers: &[ObjectKey],
    planned: &BTreeMap<&str, String>,
) -> Vec<Stranger> {
    if strangers.is_empty() {
        return Vec::new();
    }
    let place = |key: &ObjectKey, fields: &Fields| {
        let parent = match key.kind {
            ObjectKind::Account => fields.get(field::PARENT)?,
            _ => key.account(),
        };
        let share = planned.get(&*key.name).or(fields.get(field::SHARE));
        Some((parent.to_owned(), share.map_or(1, |share| share.parse::<u32>().unwrap_or(0).into())))
    };
    let mut totals = BTreeMap::<String, i128>::new();
    let all = after.of_kind(ObjectKind::Account).chain(after.of_kind(ObjectKind::Member));
    for (parent, share) in all.filter_map(|(key, fields)| place(key, fields)) {
        *totals.entry(parent).or_default() += share;
    }
    let weighed = strangers.iter().filter_map(|key| {
        let (parent, share) = place(key, after.objects.get(key)?)?;
        let part = ratio(&big(share), &big((*totals.get(&parent)?).max(1)));
        Some(Stranger {
            cluster: cluster.to_owned(),
            kind: key.kind,
            name: key.name.clone(),
            parent,
            part,
        })
    });
    let mut weighed: Vec<_> = weighed.collect();
    weighed.sort_by(|a, b| (&a.parent, b.part).cmp(&(&b.parent, a.part)));
    weighed
}

pub fn warnings(rule: &Rule, strangers: &[Stranger]) -> impl Iterator<Item = String> {
    strangers.chunk_by(|a, b| a.parent == b.parent).map(|siblings| {
        let part: f64 = siblings.iter().map(|one| one.part.to_f64()).sum();
        format!(
            "rule {} on {}: strangers hold {:.1}% of the shares under {}, and are left alone: {}",
            rule.name,
            rule.cluster,
            part * 100.0,
            siblings[0].parent,
            some_of(&Vec::from_iter(siblings.iter().map(Stranger::brief)))
        )
    })
}
