//! All that a policy says, in words that can be compared.

use std::fmt::Display;

use fairsync_model::{Decimal, OnRemove, stamp};
use indexmap::IndexMap;

use crate::notes::{Notes, Properties};
use crate::{Energy, Form, Group, Metering, Override, Policy, Rule, RuleKind, Source, Total};

/// By subject, such as "rule share".
pub type Facts = IndexMap<String, Properties>;

pub fn facts(policy: &Policy) -> Facts {
    let mut facts = Facts::new();
    for group in &policy.groups {
        facts.insert(format!("group {}", group.name), of_group(group));
    }
    let meterings = policy.rules.iter().flat_map(|rule| rule.kind.meterings());
    for source in meterings.flat_map(|metering| &metering.sources) {
        facts.insert(format!("usage of cluster {}", source.name), of_source(source));
    }
    for cluster in &policy.clusters {
        let Some(energy) = cluster.energy else { continue };
        facts.insert(format!("energy of cluster {}", cluster.source.name), of_energy(energy));
    }
    for rule in &policy.rules {
        facts.insert(format!("rule {}", rule.name), of_rule(rule));
        for member in &rule.members {
            let Some(given) = &member.overridden else { continue };
            let subject = format!("the override for {} in rule {}", member.group, rule.name);
            facts.insert(subject, of_override(given));
        }
    }
    facts.extend(policy.apel.iter().map(|apel| ("the APEL mapping".to_owned(), apel.facts())));
    facts
}

fn of_group(group: &Group) -> Properties {
    let mut notes = Notes::default();
    notes.add("match", &group.matcher);
    for (cluster, matcher) in &group.matcher_on {
        notes.add(format!("match on {cluster}"), matcher);
    }
    notes.0
}

fn of_source(source: &Source) -> Properties {
    let mut notes = Notes::default();
    notes.add("match", &source.matcher);
    notes.add("weight", source.weight);
    notes.add("max_open", source.max_open);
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

fn of_rule(rule: &Rule) -> Properties {
    let mut notes = Notes::default();
    notes.add("kind", rule.kind.name());
    notes.add("set", &rule.setting);
    notes.add("obs", format!("{} ({})", rule.cluster, rule.cluster_kind));
    rule.kind.ask(|terms| terms.describe(&rule.members, &mut notes));
    notes.measures(&rule.kind);
    notes.form(rule.form);
    notes.writing(rule);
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
            rule.kind.ask(|terms| terms.describe_member(index, rule.form, &mut note));
            self.maybe(own("min"), member.limits.min);
            self.maybe(own("max"), member.limits.max);
        }
    }
}

fn measure(metering: &Metering) -> String {
    let defaults = metering.measure.0.iter().zip(&metering.default_scores);
    let defaults = defaults.filter_map(|(factor, default)| {
        Some(format!(" ({} by default {})", factor.score.as_ref()?, (*default)?))
    });
    metering.measure.to_string() + &defaults.collect::<String>()
}
