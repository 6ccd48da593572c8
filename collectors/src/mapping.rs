//! A site's mapping from a job to its record: meta, components and scores.

use fairsync_model::text::excerpt;
use fairsync_model::{CollectorSetup, Component, Decimal, Record, SITE_ID, Score, ScoreRule};
use regex::Regex;

use crate::job::{Job, UnusableJob};

pub struct Mapping<'a> {
    setup: &'a CollectorSetup,
    scores: Vec<Scoring<'a>>,
}

/// A rule with its pattern compiled.
struct Scoring<'a> {
    rule: &'a ScoreRule,
    nodes: Option<Regex>,
}

impl Scoring<'_> {
    fn applies(&self, job: &Job, node: Option<&str>) -> bool {
        let is_its_node = |pattern: &Regex| node.is_some_and(|node| pattern.is_match(node));
        let is_its_partition = |wanted: &String| {
            job.record.meta.get("partition").is_some_and(|names| names.contains(wanted))
        };
        self.nodes.as_ref().is_none_or(is_its_node)
            && self.rule.partition.as_ref().is_none_or(is_its_partition)
    }

    fn value(&self, job: &Job) -> Result<Option<Decimal>, String> {
        let given = self.rule.field.as_ref().map_or(Ok(None), |name| number(job, name))?;
        Ok(given.or(self.rule.value.and_then(Decimal::from_f64)))
    }
}

impl<'a> Mapping<'a> {
    pub fn new(setup: &'a CollectorSetup) -> Result<Self, String> {
        let compile = |rule: &'a ScoreRule| {
            let nodes = rule.nodes.as_deref().map(Regex::new).transpose();
            Ok(Scoring { rule, nodes: nodes.map_err(|error| error.to_string())? })
        };
        Ok(Self { setup, scores: setup.scores.iter().map(compile).collect::<Result<_, String>>()? })
    }

    pub fn record(&self, job: Job) -> Result<Record, UnusableJob> {
        self.map(&job).map_err(|reason| UnusableJob {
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
            let amount =
                i64::try_from(amount.rounded()).map_err(|_| format!("{name} is too large"))?;
            record.components.retain(|other| &other.name != component);
            record.components.push(Component::unscored(component, amount));
        }
        for Scoring { rule, .. } in &self.scores {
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
        let named = || self.scores.iter().filter(|one| one.rule.name == like.name);
        let is_by_node = named().any(|one| one.nodes.is_some());
        let names = if is_by_node { job.nodes.names()? } else { Vec::new() };
        let nodes: Vec<Option<&str>> =
            if names.is_empty() { vec![None] } else { names.iter().map(|n| Some(&**n)).collect() };
        let mut sum = 0;
        for &node in &nodes {
            let mut fitting = named()
                .filter(|one| one.rule.component == like.component && one.applies(job, node));
            let Some(score) = fitting.find_map(|one| one.value(job).transpose()) else {
                return Ok(None);
            };
            sum = score?.millionths().saturating_add(sum);
        }
        Ok(Some(Decimal::from_millionths(sum / nodes.len() as i128).to_f64()))
    }
}

fn field<'j>(job: &'j Job, name: &str) -> Option<&'j str> {
    job.fields.get(&name.to_lowercase()).map(|value| value.trim()).filter(|value| !value.is_empty())
}

fn number(job: &Job, name: &str) -> Result<Option<Decimal>, String> {
    let parse = |text: &str| {
        Decimal::from_any_notation(text)
            .ok_or_else(|| format!("{name} is `{}`, which is not a number", excerpt(text, 40)))
    };
    field(job, name).map(parse).transpose()
}

#[cfg(test)]
mod tests {
    use fairsync_model::{JobSource, Span, Time};

    use super::*;
    use crate::job::Nodes;

    fn amount_of(text: &str) -> Result<i64, String> {
        let setup = CollectorSetup {
            name: "c".to_owned(),
            source: JobSource::Htcondor { schedd: None, pool: None },
            site_id: "lab".to_owned(),
            interval: Span::HOUR,
            backlog: Span::HOUR,
            meta: Default::default(),
            components: [("Disk".to_owned(), "DiskUsage".to_owned())].into(),
            scores: Vec::new(),
        };
        let record = Record {
            record_id: "1".to_owned(),
            meta: Default::default(),
            components: Vec::new(),
            start_time: Time::UNIX_EPOCH,
            stop_time: None,
        };
        let fields = [("diskusage".to_owned(), text.to_owned())].into();
        let job = Job { record, fields, nodes: Nodes::One(String::new()) };
        Ok(Mapping::new(&setup)?.map(&job)?.components[0].amount)
    }

    #[test]
    fn a_mapped_amount_keeps_every_digit_and_its_sign() {
        for (text, amount) in [("2.5", 3), ("1e3", 1_000), ("9007199254740993", (1 << 53) + 1)] {
            assert_eq!(amount_of(text), Ok(amount));
        }
        for text in ["-1", "-2"] {
            assert_eq!(amount_of(text).unwrap_err(), "component `Disk` has a negative amount");
        }
    }
}
