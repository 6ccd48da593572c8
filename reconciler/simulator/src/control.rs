//! The planner's side of the loop: it observes the models, plans, and every write succeeds.

use std::collections::BTreeMap;

use fairsync_model::text::count;
use fairsync_model::{
    ClusterKind, ClusterSnapshot, Decimal, Demand, Plan, SlurmSetting, Snapshot, State, Time, Value,
};
use fairsync_planner::{Inputs, advance, plan, queries};
use fairsync_policy::{Policy, Rule};

use crate::agenda::Agenda;
use crate::dues::RuleDues;
use crate::scene::Scene;
use crate::schedulers::{self, Objects, Pool, Scheduler, Values};
use crate::sums::Sums;

/// A cluster that is simulated.
pub struct Model<'a> {
    name: &'a str,
    objects: Objects,
    pub pool: Pool<'a>,
    pub scheduler: Box<dyn Scheduler + 'a>,
    /// A job may have become able to start.
    pub is_stirred: bool,
}

pub struct Control<'a> {
    /// With only the rules that a model follows.
    agenda: Agenda,
    pub sums: Sums<'a>,
    /// For each place of the scene.
    pub models: Vec<Option<Model<'a>>>,
    pub dues: RuleDues,
    state: State,
    snapshot: Option<Snapshot>,
    plans: usize,
    /// By rule: in how many plans it held or failed, and why it last did.
    holds: BTreeMap<String, (usize, String)>,
    notes: Vec<String>,
}

impl<'a> Control<'a> {
    pub fn new(scene: &Scene<'a>) -> Self {
        let is_covered = |rule: &Rule| {
            let mut simulated = scene.places.iter().filter(|place| place.cluster.is_some());
            simulated.any(|place| place.source.name == rule.cluster)
                && schedulers::settings(rule.cluster_kind).contains(&&*rule.setting)
        };
        let (rules, others): (Vec<_>, Vec<_>) =
            scene.policy.rules.iter().cloned().partition(is_covered);
        let uncovered = |rule: Rule| {
            format!(
                "No model covers the rule {}, which sets {} on {}. It is left out, so the figures do not show its effect.",
                rule.name, rule.setting, rule.cluster
            )
        };
        let policy = Policy { rules, apel: None, ..scene.policy.clone() };
        let mut clusters = BTreeMap::new();
        let mut model = |place: usize| {
            let (name, cluster) = (&scene.places[place].source.name, scene.places[place].cluster?);
            let kind = *policy.targets.get(name)?;
            let objects = Objects::new(&policy, name, kind);
            let scheduler = schedulers::new(kind, scene, (place, cluster), &objects)?;
            let mut seen = writable(&cluster.snapshot, schedulers::settings(kind));
            seen.pool_cores = Some(cluster.capacity.cores);
            clusters.insert(name.clone(), seen);
            let pool = Pool::new(&scene.policy.groups, cluster.capacity);
            Some(Model { name, objects, pool, scheduler, is_stirred: false })
        };
        let models = (0..scene.places.len()).map(&mut model).collect();
        let sources = scene.places.iter().map(|place| (&*place.source.name, &place.source.matcher));
        let mut notes: Vec<_> = others.into_iter().map(uncovered).collect();
        notes.extend(policy.rules.iter().filter_map(|rule| {
            let why =
                clusters.get(&rule.cluster)?.settings.get(&rule.setting)?.no_effect.as_ref()?;
            Some(format!("The rule {} has no effect on {}: {why}.", rule.name, rule.cluster))
        }));
        Self {
            dues: RuleDues::new(&policy, &scene.span),
            agenda: Agenda::new(policy),
            sums: Sums::new(scene.workload, sources.collect()),
            models,
            state: State::default(),
            snapshot: Some(Snapshot { taken_at: Time::UNIX_EPOCH, clusters }),
            plans: 0,
            holds: BTreeMap::new(),
            notes,
        }
    }

    pub fn cycle(&mut self, at: Time, watch: &mut dyn FnMut(&Plan)) {
        self.observe(at);
        let (policy, state, snapshot) =
            (self.agenda.policy(at), &self.state, self.snapshot.as_ref());
        let usage = self.sums.usage(queries(policy, at), at);
        let plan =
            plan(Inputs { policy, usage: &usage, snapshot, state, at, ignore_guards: false });
        watch(&plan);
        self.dues.sample(policy, &plan, &usage);
        self.note_holds(&plan);
        let next_date = self.agenda.is_whole(at).then(|| self.agenda.date_after(&plan));
        let is_touched = |model: &Model| {
            next_date.is_some()
                || plan.settings.iter().any(|s| s.write().is_some() && s.cluster == model.name)
        };
        let touched: Vec<_> = self.models.iter().flatten().map(is_touched).collect();
        (self.state, self.snapshot) =
            advance(std::mem::take(&mut self.state), self.snapshot.take(), plan);
        next_date.inspect(|&date| self.agenda.rest_until(date, &mut self.state));
        for (model, is_touched) in self.models.iter_mut().flatten().zip(touched) {
            let seen = self.snapshot.as_ref().and_then(|all| all.clusters.get(model.name));
            if let Some(snapshot) = seen.filter(|_| is_touched) {
                model.scheduler.configure(&Values { objects: &model.objects, snapshot }, at);
            }
            model.is_stirred = true;
        }
    }

    /// In place of a cycle: the schedulers take the values that the clusters came with.
    pub fn keep_values(&mut self, at: Time) {
        for model in self.models.iter_mut().flatten() {
            if let Some(snapshot) =
                self.snapshot.as_ref().and_then(|all| all.clusters.get(model.name))
            {
                model.scheduler.configure(&Values { objects: &model.objects, snapshot }, at);
            }
            model.is_stirred = true;
        }
    }

    /// What each cluster shows at the end.
    pub fn into_clusters(mut self, at: Time) -> BTreeMap<String, ClusterSnapshot> {
        self.observe(at);
        self.snapshot.map(|snapshot| snapshot.clusters).unwrap_or_default()
    }

    fn observe(&mut self, at: Time) {
        let Some(snapshot) = &mut self.snapshot else { return };
        snapshot.taken_at = at;
        let rules = &self.agenda.policy(at).rules;
        for model in self.models.iter_mut().flatten() {
            let Some(rule) = rules.iter().find(|rule| rule.cluster == model.name) else { continue };
            let Some(seen) = snapshot.clusters.get_mut(model.name) else { continue };
            let Model { pool, objects, scheduler, .. } = model;
            if let Some(reading) = seen.settings.get_mut(SlurmSetting::Fairshare.name()) {
                let raw = |(group, usage): (usize, f64)| {
                    Some((objects.of(group)?.to_owned(), Decimal::whole(usage as i64)))
                };
                let usage = scheduler.usage(at.timestamp()).into_iter().enumerate();
                reading.usage = usage.filter_map(raw).collect();
            }
            // Refused work waits in no queue, so only use can be seen.
            if let Some(reading) = rule.hard_quota().and(seen.settings.get_mut(&rule.setting)) {
                let used = |(group, demand): (usize, &Demand)| {
                    Some((objects.of(group)?.to_owned(), Decimal::whole(demand.running)))
                };
                reading.usage = pool.demand.iter().enumerate().filter_map(used).collect();
                continue;
            }
            // HTCondor counts a subgroup's jobs for the groups above it too.
            let demand = |group: usize| match rule.cluster_kind {
                ClusterKind::Htcondor => {
                    Demand { running: pool.held[group], idle: pool.wanted[group] }
                }
                _ => pool.demand[group],
            };
            let all = (0..pool.demand.len()).map(|group| (group, demand(group)));
            let active = all.filter(|(_, demand)| *demand != Demand::default());
            let named = |(group, demand)| Some((objects.of(group)?.to_owned(), demand));
            seen.demand = Some(active.filter_map(named).collect());
        }
    }

    fn note_holds(&mut self, plan: &Plan) {
        self.plans += 1;
        for rule in &plan.rules {
            let failed = || plan.settings.iter().find(|s| s.error.is_some() && rule.has(s));
            if let Some(why) = rule.held.as_ref().or_else(|| failed()?.error.as_ref()) {
                let (plans, last) = self.holds.entry(rule.title()).or_default();
                *plans += 1;
                last.clone_from(why);
            }
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let all = count(self.plans, "plan");
        let hold = |(rule, (plans, why)): (&String, &(usize, String))| {
            format!("The rule {rule} held in {plans} of {all}: {why}.")
        };
        self.notes.iter().cloned().chain(self.holds.iter().map(hold)).collect()
    }
}

/// The values of `given`, on a cluster that has every object and takes every write.
fn writable(given: &ClusterSnapshot, settings: &[&str]) -> ClusterSnapshot {
    let (properties, property_error) = (given.properties.clone(), given.property_error.clone());
    let mut seen = ClusterSnapshot { properties, property_error, ..ClusterSnapshot::default() };
    for &setting in settings {
        let reading = given.settings.get(setting).filter(|reading| reading.error.is_none());
        let mut reading = reading.cloned().unwrap_or_default();
        reading.unlisted.get_or_insert_with(|| Value::parse("unset"));
        seen.settings.insert(setting.to_owned(), reading);
    }
    seen
}
