//! A site's mapping from a job to its record: meta, components and scores.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::text::excerpt;
use fairsync_model::{
    CollectorSetup, Component, Decimal, FieldMatch, MetaRule, Record, SITE_ID, Score, ScoreRule,
};
use regex::Regex;

use crate::condor::{expression, member};
use crate::job::{Job, UnusableJob, meta_value};

pub struct Mapping<'a> {
    setup: &'a CollectorSetup,
    /// The setup's regular expressions, by their text.
    patterns: BTreeMap<&'a str, Regex>,
}

impl<'a> Mapping<'a> {
    pub fn new(setup: &'a CollectorSetup) -> Result<Self, String> {
        let nodes = setup.scores.iter().filter_map(|rule| rule.nodes.as_deref());
        let conditions = setup.conditions().map(|condition| &*condition.regex);
        let texts = setup.extracts().filter_map(|(_, regex)| regex).chain(conditions).chain(nodes);
        let compile = |text| Ok((text, Regex::new(text).map_err(|error| error.to_string())?));
        Ok(Self { setup, patterns: texts.map(compile).collect::<Result<_, String>>()? })
    }

    pub fn record(&self, job: Job) -> Result<Record, UnusableJob> {
        self.map(&job).map_err(|reason| UnusableJob {
            id: job.record.record_id,
            reason,
            body: serde_json::json!(job.fields).to_string(),
        })
    }

    /// Warnings of the fields that none of the jobs has, but for the `settled` ones; and those that
    /// are settled from now on, since they were given or a job has disproved them.
    pub fn new_gaps(
        &self,
        jobs: &[&Job],
        settled: &BTreeSet<String>,
    ) -> (Vec<String>, BTreeSet<String>) {
        if jobs.is_empty() {
            return (Vec::new(), settled.clone());
        }
        let conditions = self.setup.conditions().map(|condition| (&*condition.field, None));
        let gap = |(name, regex): (&str, Option<&str>)| {
            let warning = match regex {
                Some(regex) => format!("no job so far has a field {name} that matches `{regex}`"),
                None => format!("no job so far has the field {name}"),
            };
            let has = |job: &&Job| {
                self.extract(job, name, regex).is_some_and(|text| expression(&text).is_none())
            };
            let is_new = !settled.contains(&warning) && !jobs.iter().any(has);
            (warning, is_new)
        };
        let gaps = BTreeMap::from_iter(self.setup.extracts().chain(conditions).map(gap));
        let new = gaps.iter().filter(|(_, is_new)| **is_new).map(|(warning, _)| warning.clone());
        (new.collect(), gaps.into_keys().collect())
    }

    fn map(&self, job: &Job) -> Result<Record, String> {
        let mut record = job.record.clone();
        record.meta.insert(SITE_ID.to_owned(), vec![self.setup.site_id.clone()]);
        let plain = self.setup.meta.iter().map(|(key, name)| (key, field(job, name)));
        // Of the rules for one key, the first that gives a value is entered last.
        let ruled =
            self.setup.meta_rules.iter().rev().map(|rule| (&rule.key, self.meta(job, rule)));
        for (key, text) in plain.chain(ruled) {
            let value = text.as_deref().and_then(meta_value);
            record.meta.extend(value.map(|value| (key.clone(), vec![value])));
        }
        for (component, name) in &self.setup.components {
            let Some(amount) = self.number(job, name, None)? else { continue };
            let amount =
                i64::try_from(amount.rounded()).map_err(|_| format!("{name} is too large"))?;
            record.components.retain(|other| &other.name != component);
            record.components.push(Component::unscored(component, amount));
        }
        for rule in &self.setup.scores {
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

    fn meta(&self, job: &Job, rule: &MetaRule) -> Option<String> {
        let given = || self.extract(job, rule.field.as_ref()?, rule.regex.as_deref());
        given().or_else(|| rule.value.clone()).filter(|_| self.holds(job, rule.only_if.as_ref()))
    }

    /// The mean over the job's nodes. If one of them has no score, the job has none.
    fn score(&self, job: &Job, like: &ScoreRule) -> Result<Option<f64>, String> {
        let named = || self.setup.scores.iter().filter(|rule| rule.name == like.name);
        let is_by_node = named().any(|rule| rule.nodes.is_some());
        let names = if is_by_node { job.nodes.names()? } else { Vec::new() };
        let nodes: Vec<Option<&str>> =
            if names.is_empty() { vec![None] } else { names.iter().map(|n| Some(&**n)).collect() };
        let mut sum = 0;
        for &node in &nodes {
            let mut fitting = named()
                .filter(|rule| rule.component == like.component && self.applies(job, rule, node));
            let Some(score) = fitting.find_map(|rule| self.score_value(job, rule).transpose())
            else {
                return Ok(None);
            };
            sum = score?.millionths().saturating_add(sum);
        }
        Ok(Some(Decimal::from_millionths(sum / nodes.len() as i128).to_f64()))
    }

    fn applies(&self, job: &Job, rule: &ScoreRule, node: Option<&str>) -> bool {
        let is_its_node =
            |regex: &str| node.is_some_and(|node| self.patterns[regex].is_match(node));
        let is_its_partition = |wanted: &String| {
            job.record.meta.get("partition").is_some_and(|names| names.contains(wanted))
        };
        rule.nodes.as_deref().is_none_or(is_its_node)
            && rule.partition.as_ref().is_none_or(is_its_partition)
            && self.holds(job, rule.only_if.as_ref())
    }

    fn score_value(&self, job: &Job, rule: &ScoreRule) -> Result<Option<Decimal>, String> {
        let read = |name: &String| self.number(job, name, rule.regex.as_deref());
        let given = rule.field.as_ref().map_or(Ok(None), read)?;
        Ok(given.or(rule.value.and_then(Decimal::from_f64)))
    }

    fn holds(&self, job: &Job, condition: Option<&FieldMatch>) -> bool {
        condition.is_none_or(|FieldMatch { field: name, regex }| {
            self.patterns[&**regex].is_match(&field(job, name).unwrap_or_default())
        })
    }

    /// The field, or of it the pattern's first group that takes part, or else all that it matches.
    fn extract(&self, job: &Job, name: &str, regex: Option<&str>) -> Option<String> {
        let text = field(job, name)?;
        let Some(regex) = regex else { return Some(text) };
        let found = self.patterns[regex].captures(&text)?;
        let part = found.iter().skip(usize::from(found.len() > 1)).flatten().next()?;
        (!part.is_empty()).then(|| part.as_str().to_owned())
    }

    fn number(
        &self,
        job: &Job,
        name: &str,
        regex: Option<&str>,
    ) -> Result<Option<Decimal>, String> {
        let parse = |text: String| {
            Decimal::from_any_notation(&text)
                .ok_or_else(|| format!("{name} is `{}`, which is not a number", excerpt(&text, 40)))
        };
        let text = self.extract(job, name, regex);
        text.filter(|text| expression(text).is_none()).map(parse).transpose()
    }
}

/// A field, or with `FIELD.NAME` what a field holds. The names of fields may have dots too.
fn field(job: &Job, path: &str) -> Option<String> {
    let path = path.to_lowercase();
    let mut ends = [path.len()].into_iter().chain(path.rmatch_indices('.').map(|(at, _)| at));
    let (outer, rest) = ends.find_map(|end| Some((job.fields.get(&path[..end])?, &path[end..])))?;
    let value = rest.split('.').skip(1).try_fold(outer.clone(), |ad, name| member(&ad, name))?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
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
            meta_rules: Vec::new(),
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
