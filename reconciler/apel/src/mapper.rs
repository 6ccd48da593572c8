//! From a record to a job that APEL will accept, or the reason why it is none.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use fairsync_model::{Component, Decimal, Record, Time};
use fairsync_policy::apel::{
    Apel, Count, CpuTime, Field, Messages, Origin, ScoreSource, check_text,
};

use crate::job::{Job, Key, divide};
use crate::pick::{Picked, escape, take};

/// What APEL's columns of 32 bits hold.
const INT_MAX: i64 = i32::MAX as i64;
/// A job's score has seven digits before the point there.
const SCORE_LIMIT: Decimal = Decimal::whole(10_000_000);
const MOST_CACHED: usize = 20_000;
/// The one reason that is no problem.
pub(crate) const EXCLUDED: &str = "the policy excludes it";

pub struct Mapper<'a> {
    apel: &'a Apel,
    now: Time,
    /// By field and origin, what a meta value gives. Patterns are slow, and values few.
    picked: HashMap<(Field, usize), HashMap<String, Picked>>,
}

/// What follows from a record's meta and scores, which thousands of records have in common.
pub struct Common<'a> {
    site: Option<&'a str>,
    terms: Result<Terms, String>,
}

struct Terms {
    score: Decimal,
    /// The key without its counts.
    blank: Key,
    /// The keys by node count and processors.
    sized: BTreeMap<(i64, i64), Arc<Key>>,
}

impl<'a> Mapper<'a> {
    pub fn new(apel: &'a Apel, now: Time) -> Self {
        Self { apel, now, picked: HashMap::new() }
    }

    /// Nothing if no site reports this record. `common` is shared only among records that have the
    /// same meta and scores.
    ///
    /// A reason never holds the record's own values, so that records can be counted by it.
    pub fn map(
        &mut self,
        record: &Record,
        common: &mut Option<Common<'a>>,
    ) -> Option<(&'a str, Result<Job, String>)> {
        let Common { site, terms } = common.get_or_insert_with(|| {
            let mut sites = self.apel.sites.iter();
            let found =
                sites.find(|(_, all)| all.iter().any(|one| one.matcher.matches(&record.meta)));
            let site = found.map(|(site, _)| site.as_str());
            Common { site, terms: site.ok_or_else(String::new).and_then(|_| self.terms(record)) }
        });
        let job = |terms: &mut Terms| self.job(record, terms);
        site.map(|site| (site, terms.as_mut().map_err(|why| why.clone()).and_then(job)))
    }

    fn terms(&mut self, record: &Record) -> Result<Terms, String> {
        if self.apel.exclude.iter().any(|matcher| matcher.matches(&record.meta)) {
            return Err(EXCLUDED.to_owned());
        }
        let ScoreSource { component: carrier, name } = &self.apel.score;
        let score = component(record, carrier)?.scores.iter().find(|score| score.name == *name);
        let score = score.ok_or_else(|| format!("it has no score {name}"))?;
        let score = Decimal::from_f64(score.value)
            .filter(|&score| Decimal::ZERO < score && score < SCORE_LIMIT)
            .ok_or_else(|| format!("its score {name} is 0, or out of range"))?;
        let blank = Key {
            vo: self.text(Field::Vo, record)?,
            vo_group: self.text(Field::VoGroup, record)?,
            vo_role: self.text(Field::VoRole, record)?,
            user: self.text(Field::GlobalUserName, record)?,
            submit_host: self.text(Field::SubmitHost, record)?,
            infrastructure: Some(self.apel.infrastructure),
            node_count: 0,
            processors: 0,
            benchmark: self.apel.benchmark,
        };
        Ok(Terms { score, blank, sized: BTreeMap::new() })
    }

    fn job(&self, record: &Record, terms: &mut Terms) -> Result<Job, String> {
        let apel = self.apel;
        let stop = record.stop_time.ok_or("it has not ended")?;
        if stop < record.start_time || record.start_time.timestamp() < 0 {
            return Err("its times are impossible".to_owned());
        }
        if stop > self.now {
            return Err("it ends in the future".to_owned());
        }
        let CpuTime { component: name, per_second } = &apel.cpu_time;
        let cpu = divide(component(record, name)?.amount.into(), (*per_second).into());
        let wall = (stop - record.start_time).num_seconds();
        let most = if apel.messages == Messages::Jobs { INT_MAX } else { 1 << 40 };
        let cpu = i64::try_from(cpu).ok().filter(|cpu| (0..=most).contains(cpu) && wall <= most);
        let mut id = String::new();
        if apel.messages == Messages::Jobs {
            id = escape(&record.record_id).into_owned();
            check_text(&id).map_err(|why| format!("its id {why}"))?;
        }
        let (node_count, processors) =
            (count(record, &apel.node_count)?, count(record, &apel.processors)?);
        let sized = || Arc::new(Key { node_count, processors, ..terms.blank.clone() });
        Ok(Job {
            id,
            key: terms.sized.entry((node_count, processors)).or_insert_with(sized).clone(),
            start: record.start_time.timestamp(),
            end: stop.timestamp(),
            wall,
            cpu: cpu.ok_or("its CPU or wall time is out of APEL's range")?,
            score: terms.score,
        })
    }

    fn text(&mut self, field: Field, record: &Record) -> Picked {
        for (index, origin) in self.apel.fields.get(&field).into_iter().flatten().enumerate() {
            let (key, pick, decodes) = match origin {
                Origin::Value(value) => return Ok(Some(value.clone())),
                Origin::Meta { key, pick, decodes } => (key, pick, *decodes),
            };
            let Some(value) = record.meta.get(key).and_then(|values| values.first()) else {
                continue;
            };
            let known = self.picked.entry((field, index)).or_default();
            let picked = known.get(value).cloned().unwrap_or_else(|| {
                if known.len() >= MOST_CACHED {
                    known.clear();
                }
                known.entry(value.clone()).or_insert(take(field, value, pick, decodes)).clone()
            });
            if picked != Ok(None) {
                return picked;
            }
        }
        if field.is_required() { Err(format!("it has no {}", field.name())) } else { Ok(None) }
    }
}

fn component<'r>(record: &'r Record, name: &str) -> Result<&'r Component, String> {
    let found = record.components.iter().find(|component| component.name == name);
    found.ok_or_else(|| format!("it has no component {name}"))
}

fn count(record: &Record, count: &Count) -> Result<i64, String> {
    match count {
        Count::Fixed(count) => Ok(*count),
        Count::Component(name) => Some(component(record, name)?.amount)
            .filter(|amount| (0..=INT_MAX).contains(amount))
            .ok_or_else(|| format!("its {name} is out of APEL's range")),
    }
}
