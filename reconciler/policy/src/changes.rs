//! The difference between two policies, in words.

use fairsync_model::{Decimal, OnRemove, stamp};
use indexmap::IndexMap;

use crate::{Basis, Budget, Form, Metering, Order, Policy, Rule, RuleKind, Softmax, Total};

/// By subject ("rule share"), each of its properties and that property's value.
type Facts = IndexMap<String, IndexMap<String, String>>;

/// Sentences such as "rule share: window 14d → 7d". What has no effect, like a comment or another
/// spelling of the same duration, is no change.
pub fn changes(old: &Policy, new: &Policy) -> Vec<String> {
    let (before, after) = (facts(old), facts(new));
    let mut changes = Vec::new();
    for (subject, now) in &after {
        let Some(then) = before.get(subject) else {
            let brief: Vec<_> = now
                .iter()
                .filter(|(name, _)| !name.contains(" of "))
                .map(|(name, value)| format!("{name} {value}"))
                .collect();
            changes.push(format!("{subject} is new: {}", brief.join(", ")));
            continue;
        };
        for name in now.keys().chain(then.keys().filter(|name| !now.contains_key(*name))) {
            match (then.get(name), now.get(name)) {
                (Some(old), Some(new)) if old == new => {}
                (Some(old), Some(new)) => changes.push(format!("{subject}: {name} {old} → {new}")),
                (None, Some(new)) => changes.push(format!("{subject}: {name} {new} is added")),
                (Some(old), None) => changes.push(format!("{subject}: {name} {old} is removed")),
                (None, None) => {}
            }
        }
    }
    changes.extend(
        before
            .keys()
            .filter(|subject| !after.contains_key(*subject))
            .map(|subject| format!("{subject} is removed")),
    );
    let in_both = |group: &&String| {
        [&before, &after].iter().all(|facts| facts.contains_key(&format!("group {group}")))
    };
    if !old.groups.iter().map(|g| &g.name).filter(in_both).eq(new
        .groups
        .iter()
        .map(|g| &g.name)
        .filter(in_both))
    {
        changes.push(
            "the groups are in another order, which decides between overlapping matches".to_owned(),
        );
    }
    changes
}

fn facts(policy: &Policy) -> Facts {
    let mut facts = Facts::new();
    for group in &policy.groups {
        let own = group
            .matcher_on
            .iter()
            .map(|(cluster, matcher)| (format!("match on {cluster}"), matcher.to_string()));
        facts.insert(
            format!("group {}", group.name),
            [("match".to_owned(), group.matcher.to_string())].into_iter().chain(own).collect(),
        );
    }
    for source in policy
        .rules
        .iter()
        .flat_map(|rule| rule.kind.meterings())
        .flat_map(|metering| &metering.sources)
    {
        let all = [
            ("match", source.matcher.to_string()),
            ("weight", source.weight.to_string()),
            ("max_open", source.max_open.to_string()),
        ];
        facts.insert(
            format!("usage of cluster {}", source.name),
            all.map(|(name, value)| (name.to_owned(), value)).into(),
        );
    }
    facts.extend(policy.clusters.iter().filter_map(|cluster| {
        Some((format!("energy of cluster {}", cluster.source.name), cluster.energy?.facts()))
    }));
    for rule in &policy.rules {
        facts.insert(format!("rule {}", rule.name), rule_facts(rule));
        for (member, given) in
            rule.members.iter().filter_map(|member| Some((member, member.overridden.as_ref()?)))
        {
            let all = [
                ("value", Some(given.value.to_string())),
                ("until", given.until.map(stamp)),
                ("reason", given.reason.clone()),
            ];
            let present =
                all.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
            facts.insert(
                format!("the override for {} in rule {}", member.group, rule.name),
                present.collect(),
            );
        }
    }
    facts.extend(policy.apel.iter().map(|apel| ("the APEL mapping".to_owned(), apel.facts())));
    facts
}

fn rule_facts(rule: &Rule) -> IndexMap<String, String> {
    let mut facts = IndexMap::new();
    let mut note = |name: &str, value: Option<String>| {
        facts.extend(value.map(|value| (name.to_owned(), value)))
    };
    note("kind", Some(rule.kind.name().to_owned()));
    note("set", Some(rule.setting.clone()));
    note("obs", Some(format!("{} ({})", rule.cluster, rule.cluster_kind)));
    note("ubs", rule.kind.contributed().map(clusters));
    let is_budget = matches!(rule.kind, RuleKind::Budget(_));
    note(if is_budget { "ubs" } else { "consumed_on" }, rule.kind.consumed().map(clusters));
    let first = rule.kind.meterings().next();
    note(
        if is_budget { "period" } else { "window" },
        first.map(|metering| metering.window.to_string()),
    );
    if let RuleKind::Budget(Budget { burst, step, max_cores, .. }) = &rule.kind {
        note("burst", burst.map(|burst| burst.to_string()));
        note("step", Some(step.to_string()));
        note("max_cores", Some(max_cores.to_string()));
    }
    if let RuleKind::Softmax(Softmax { order, capacity, headroom, floor }) = &rule.kind {
        let name = |&index: &usize| rule.members[index].group.as_str();
        let order = match order {
            Order::Listed(order) => order.iter().map(name).collect::<Vec<_>>().join(" > "),
            Order::Contribution(_) => "by contribution".to_owned(),
        };
        note("order", Some(order));
        note("capacity", Some(capacity.to_string()));
        note("headroom", Some(headroom.to_string()));
        note("floor", floor.map(|floor| floor.to_string()));
    }
    note("lookahead", rule.kind.consumed().and_then(|used| Some(used.lookahead?.to_string())));
    note("measure", first.map(measure));
    note(
        "consumed_measure",
        rule.kind.consumed().map(measure).filter(|own| Some(own) != first.map(measure).as_ref()),
    );
    match rule.form {
        Form::Range { min, max, full_spread } => {
            note("p_min", Some(min.to_string()));
            note("p_max", Some(max.to_string()));
            note("spread", full_spread.then(|| "full".to_owned()));
        }
        Form::Split(Total::Number(total)) => note("total", Some(total.to_string())),
        Form::Split(Total::Pool) => note("total", Some("pool".to_owned())),
        Form::AsGiven => {}
    }
    let step = Decimal::from_millionths(rule.spec.step);
    let owners = if let RuleKind::Sharing(owners) = &rule.kind { &owners[..] } else { &[] };
    let has_steps = step != Decimal::ONE && owners.is_empty();
    note("values in steps", has_steps.then(|| format!("of {step}")));
    note("accept_surplus", rule.accept_surplus.map(|accepts| accepts.to_string()));
    note("max_step", rule.guards.max_step.map(|step| step.to_string()));
    note("min_change", rule.guards.min_change.map(|least| least.to_string()));
    let wait = if owners.is_empty() { "decrease_after" } else { "share_after" };
    note(wait, rule.guards.decrease_after.map(|span| span.to_string()));
    note("stale_after", rule.guards.stale_after.map(|span| span.to_string()));
    note(
        "on_remove",
        rule.on_remove
            .map(|choice| if choice == OnRemove::Keep { "keep" } else { "restore" }.to_owned()),
    );
    let shares = match &rule.kind {
        RuleKind::Fixed(shares) | RuleKind::Balance { basis: Basis::Declared(shares), .. } => {
            &shares[..]
        }
        RuleKind::Budget(budget) => &budget.core_hours,
        _ => &[],
    };
    let share = match rule.form {
        _ if is_budget => "core_hours",
        Form::AsGiven => "value",
        _ => "share",
    };
    for (index, member) in rule.members.iter().enumerate() {
        let group = &member.group;
        note(&format!("object of {group}"), Some(member.object.clone()));
        note(&format!("{share} of {group}"), shares.get(index).map(Decimal::to_string));
        if let Some(owner) = owners.get(index) {
            let guests: Vec<&str> = owner.guests.iter().map(String::as_str).collect();
            note(&format!("nodes of {group}"), Some(owner.nodes.to_string()));
            note(&format!("rate of {group}"), Some(owner.rate.to_string()));
            note(&format!("guests of {group}"), Some(format!("[{}]", guests.join(", "))));
        }
        note(&format!("min of {group}"), member.limits.min.map(|min| min.to_string()));
        note(&format!("max of {group}"), member.limits.max.map(|max| max.to_string()));
    }
    facts
}

fn clusters(metering: &Metering) -> String {
    metering.sources.iter().map(|source| &*source.name).collect::<Vec<_>>().join(" + ")
}

fn measure(metering: &Metering) -> String {
    let defaults = metering.measure.0.iter().zip(&metering.default_scores);
    let defaults = defaults.filter_map(|(factor, default)| {
        Some(format!(" ({} by default {})", factor.score.as_ref()?, (*default)?))
    });
    metering.measure.to_string() + &defaults.collect::<String>()
}
