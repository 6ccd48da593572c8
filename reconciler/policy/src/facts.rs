//! All that a policy says, in words that can be compared.

use std::fmt::Display;

use fairsync_model::{Decimal, OnRemove, day_or_stamp, stamp};
use indexmap::IndexMap;

use crate::notes::{Notes, Properties};
use crate::{Energy, Form, Group, Metering, Override, Policy, Rule, RuleKind, Source, Total};

/// By subject, such as "rule share".
pub type Facts = IndexMap<String, Properties>;

pub fn facts(policy: &Policy) -> Facts {
    let mut facts = Facts::new();
    for group in &policy.groups {
        facts.insert(format!("group {}", group.name), of_group(group, &policy.groups));
    }
    let meterings = policy.rules.iter().flat_map(|rule| rule.kind.meterings());
    for source in meterings.flat_map(|metering| &metering.sources) {
        facts
            .entry(format!("usage of cluster {}", source.name))
            .or_default()
            .extend(of_source(source));
    }
    for cluster in &policy.clusters {
        let Some(energy) = cluster.energy else { continue };
        facts.insert(format!("energy of cluster {}", cluster.source.name), of_energy(energy));
    }
    for rule in &policy.rules {
        let is_first = policy.rule(&rule.name).is_some_and(|first| first.cluster == rule.cluster);
        if !is_first {
            continue;
        }
        facts.insert(format!("rule {}", rule.name), of_rule(rule, policy));
        for member in &rule.members {
            for given in member.overrides() {
                let from = given
                    .from
                    .map(|from| format!(" from {}", day_or_stamp(from)))
                    .unwrap_or_default();
                let subject =
                    format!("the override for {} in rule {}{from}", member.group, rule.name);
                facts.insert(subject, of_override(given));
            }
        }
    }
    facts.extend(policy.apel.iter().map(|apel| ("the APEL mapping".to_owned(), apel.facts())));
    facts
}

fn of_group(group: &Group, groups: &[Group]) -> Properties {
    let mut notes = Notes::default();
    notes.maybe("parent", group.parent.map(|parent| &groups[parent].name));
    let passes = group.due.passes_through.then(|| "parent".to_owned());
    notes.maybe("share", passes.or(group.due.share.as_ref().map(ToString::to_string)));
    notes.maybe("pledge", group.due.pledge.as_ref());
    notes.maybe("from", group.lifetime.from.map(day_or_stamp));
    notes.maybe("until", group.lifetime.until.map(day_or_stamp));
    notes.add("match", &group.matcher);
    for (cluster, matcher) in &group.matcher_on {
        notes.add(format!("match on {cluster}"), matcher);
    }
    group.account.describe(&mut notes);
    for grant in group.grants.iter() {
        let name = |nth| {
            format!(
                "grant{} from {}",
                if nth > 1 { format!(" {nth}") } else { String::new() },
                day_or_stamp(grant.from)
            )
        };
        let free = (1..).map(name).find(|name| !notes.0.contains_key(name));
        notes.add(free.unwrap_or_default(), grant);
    }
    notes.0
}

fn of_source(source: &Source) -> Properties {
    let mut notes = Notes::default();
    notes.add("match", &source.matcher);
    notes.add("weight", source.weight);
    notes.add("max_open", source.max_open);
    if let Some(tariff) = &source.tariff {
        notes.add("charge", if tariff.takes_max { "max" } else { "sum" });
        tariff.numbers().for_each(|(what, number)| notes.add(what, number));
        tariff.scores.iter().for_each(|(name, score)| notes.add(format!("score of {name}"), score));
        notes.maybe("default_score", tariff.default_score);
    }
    notes.0
}

fn of_energy(energy: Energy) -> Properties {
    let mut notes = Notes::default();
    notes.add("watts_per_core", energy.watts_per_core);
    notes.add("pue", energy.pue);
    notes.maybe("grams_co2_per_kwh", energy.grams_co2_per_kwh);
    notes.0
}

fn of_override(given: &Override) -> Properties {
    let mut notes = Notes::default();
    notes.add("value", given.value);
    notes.maybe("until", given.until.map(stamp));
    notes.maybe("reason", given.reason.as_ref());
    notes.0
}

fn of_rule(rule: &Rule, policy: &Policy) -> Properties {
    let mut notes = Notes::default();
    notes.add("kind", rule.kind.name());
    notes.add("set", &rule.setting);
    let namesakes = policy.rules.iter().filter(|other| other.name == rule.name);
    let targets = namesakes.map(|rule| format!("{} ({})", rule.cluster, rule.cluster_kind));
    notes.add("target", targets.collect::<Vec<_>>().join(" + "));
    notes.maybe("shares", rule.takes_tree_shares.then_some("from the tree"));
    rule.kind.ask(|terms| terms.describe(&rule.members, &mut notes));
    notes.measures(&rule.kind);
    notes.form(rule.form);
    notes.writing(rule);
    for (position, name) in rule.accounts().into_iter().flat_map(|terms| &terms.names) {
        notes.add(format!("object of {}", policy.groups[*position].name), name);
    }
    notes.members(rule);
    notes.0
}

impl Notes {
    fn measures(&mut self, kind: &RuleKind) {
        let Some(first) = kind.meterings().next().map(measure) else { return };
        self.add("measure", &first);
        self.maybe("consumed_measure", kind.consumed().map(measure).filter(|own| *own != first));
    }

    fn form(&mut self, form: Form) {
        match form {
            Form::Range { min, max, full_spread } => {
                self.add("p_min", min);
                self.add("p_max", max);
                self.maybe("spread", full_spread.then_some("full"));
            }
            Form::Split(Total::Number(total)) => self.add("total", total),
            Form::Split(Total::Pool) => self.add("total", "pool"),
            Form::AsGiven => {}
        }
    }

    /// How values reach the cluster, and leave it.
    fn writing(&mut self, rule: &Rule) {
        let step = Decimal::from_millionths(rule.spec.step);
        if step != Decimal::ONE && rule.kind.ask(|terms| terms.writes_numbers()) {
            self.add("values in steps", format!("of {step}"));
        }
        self.maybe("accept_surplus", rule.accept_surplus);
        self.maybe("max_step", rule.guards.max_step);
        self.maybe("min_change", rule.guards.min_change);
        let wait = rule.kind.ask(|terms| terms.wait_key());
        self.maybe(wait, rule.guards.decrease_after);
        self.maybe("stale_after", rule.guards.stale_after);
        let word = |choice| match choice {
            OnRemove::Keep => "keep",
            OnRemove::Restore => "restore",
        };
        self.maybe("on_remove", rule.on_remove.map(word));
    }

    fn members(&mut self, rule: &Rule) {
        for (index, member) in rule.members.iter().enumerate() {
            let own = |name: &str| format!("{name} of {}", member.group);
            self.add(own("object"), &member.object);
            let mut note = |name: &str, value: &dyn Display| self.add(own(name), value);
            match &member.dated_share {
                Some(share) => note("share", share),
                None if rule.takes_tree_shares => {}
                None => rule.kind.ask(|terms| terms.describe_member(index, rule.form, &mut note)),
            }
            self.maybe(own("min"), member.limits.min);
            self.maybe(own("max"), member.limits.max);
        }
    }
}

fn measure(metering: &Metering) -> String {
    if let Some(currency) = &metering.currency {
        return format!("charge, in {currency}-hours");
    }
    let defaults = metering.measure.0.iter().zip(&metering.default_scores);
    let defaults = defaults.filter_map(|(factor, default)| {
        Some(format!(" ({} by default {})", factor.score.as_ref()?, (*default)?))
    });
    metering.measure.to_string() + &defaults.collect::<String>()
}
