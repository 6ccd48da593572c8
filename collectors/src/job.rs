//! A job as its source shows it, and the site's mapping from that to a record.

use std::collections::BTreeMap;

use fairsync_model::text::excerpt;
use fairsync_model::{
    CollectorSetup, Component, Decimal, MILLION, Record, SITE_ID, Score, ScoreRule, hostlist,
};
use regex::Regex;

pub struct Job {
    /// With the meta and components that every job of its source has.
    pub record: Record,
    /// The source's own fields, by lower-case name.
    pub fields: BTreeMap<String, String>,
    pub nodes: Nodes,
}

pub enum Nodes {
    /// Empty if it is not known.
    One(String),
    /// Slurm's host list, or words such as `None assigned`.
    List(String),
}

impl Nodes {
    fn names(&self) -> Result<Vec<String>, String> {
        match self {
            Self::One(name) => Ok(Vec::from_iter((!name.is_empty()).then(|| name.clone()))),
            Self::List(words) if words.contains(' ') || words == "(null)" => Ok(Vec::new()),
            Self::List(list) => hostlist::expand_as_written(list)
                .map_err(|why| format!("its NodeList cannot be read: {why}")),
        }
    }
}

/// A job that cannot be made into a record.
#[derive(Debug)]
pub struct Odd {
    pub id: String,
    pub reason: String,
    pub body: String,
}

pub struct Mapping<'a> {
    setup: &'a CollectorSetup,
    scores: Vec<(&'a ScoreRule, Option<Regex>)>,
}

impl<'a> Mapping<'a> {
    pub fn new(setup: &'a CollectorSetup) -> Result<Self, String> {
        let compile = |rule: &'a ScoreRule| {
            rule.nodes.as_deref().map(Regex::new).transpose().map(|nodes| (rule, nodes))
        };
        Ok(Self {
            setup,
            scores: setup
                .scores
                .iter()
                .map(compile)
                .collect::<Result<_, _>>()
                .map_err(|error| error.to_string())?,
        })
    }

    pub fn record(&self, job: Job) -> Result<Record, Odd> {
        self.map(&job).map_err(|reason| Odd {
            id: job.record.record_id,
            reason,
            body: serde_json::json!(job.fields).to_string(),
        })
    }

    fn map(&self, job: &Job) -> Result<Record, String> {
        let mut record = job.record.clone();
        record.meta.insert(SITE_ID.to_owned(), vec![self.setup.site_id.clone()]);
        for (key, name) in &self.setup.meta {
            record.meta.extend(field(job, name).map(|value| (key.clone(), vec![value.to_owned()])));
        }
        for (component, name) in &self.setup.components {
            let Some(amount) = number(job, name)? else { continue };
            let amount = i64::try_from((amount.millionths() + MILLION / 2) / MILLION)
                .map_err(|_| format!("{name} is too large"))?;
            record.components.retain(|other| &other.name != component);
            record.components.push(Component::unscored(component, amount));
        }
        for (rule, _) in &self.scores {
            let Some(component) =
                record.components.iter_mut().find(|component| component.name == rule.component)
            else {
                continue;
            };
            if component.scores.iter().all(|score| score.name != rule.name) {
                component.scores.extend(
                    self.score(job, rule)?.map(|value| Score { name: rule.name.clone(), value }),
                );
            }
        }
        record.validate().map(|()| record).map_err(|invalid| invalid.to_string())
    }

    /// The mean over the job's nodes. If one of them has no score, the job has none.
    fn score(&self, job: &Job, like: &ScoreRule) -> Result<Option<f64>, String> {
        let is_by_node =
            self.scores.iter().any(|(rule, nodes)| rule.name == like.name && nodes.is_some());
        let names = if is_by_node { job.nodes.names()? } else { Vec::new() };
        let nodes: Vec<Option<&String>> =
            if names.is_empty() { vec![None] } else { names.iter().map(Some).collect() };
        let in_partition = |wanted: &String| {
            job.record.meta.get("partition").is_some_and(|names| names.contains(wanted))
        };
        let mut sum = 0;
        for node in &nodes {
            let applies = |(rule, nodes): &&(&ScoreRule, Option<Regex>)| {
                let on_node = nodes
                    .as_ref()
                    .is_none_or(|pattern| node.is_some_and(|node| pattern.is_match(node)));
                (&rule.name, &rule.component) == (&like.name, &like.component)
                    && on_node
                    && rule.partition.as_ref().is_none_or(in_partition)
            };
            let value = |(rule, _): &(&ScoreRule, _)| -> Result<Option<Decimal>, String> {
                let given =
                    rule.field.as_ref().map(|name| number(job, name)).transpose()?.flatten();
                Ok(given.or(rule.value.and_then(Decimal::from_f64)))
            };
            let Some(score) = self
                .scores
                .iter()
                .filter(applies)
                .find_map(|rule| value(rule).transpose())
                .transpose()?
            else {
                return Ok(None);
            };
            sum = score.millionths().saturating_add(sum);
        }
        Ok(Some(Decimal::from_millionths(sum / nodes.len() as i128).to_f64()))
    }
}

fn field<'j>(job: &'j Job, name: &str) -> Option<&'j str> {
    job.fields.get(&name.to_lowercase()).map(|value| value.trim()).filter(|value| !value.is_empty())
}

fn number(job: &Job, name: &str) -> Result<Option<Decimal>, String> {
    let parse = |text: &str| {
        text.parse()
            .ok()
            .and_then(Decimal::from_f64)
            .ok_or_else(|| format!("{name} is `{}`, which is not a number", excerpt(text, 40)))
    };
    field(job, name).map(parse).transpose()
}
