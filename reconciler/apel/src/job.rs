//! From a record to a job that APEL will accept, or the reason why it is none.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use fairsync_model::{Component, Decimal, MILLION, Record, Time};
use fairsync_policy::apel::{
    Apel, Benchmark, Count, Field, Infrastructure, Messages, Origin, Pick, check_text,
};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

/// What APEL's columns of 32 bits hold.
const INT_MAX: i64 = i32::MAX as i64;
/// A job's score has seven digits before the point there.
const SCORE_LIMIT: Decimal = Decimal::whole(10_000_000);
const MOST_CACHED: usize = 20_000;

/// With the site and the month, what APEL tells one summary from another by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub vo: Option<String>,
    pub vo_group: Option<String>,
    pub vo_role: Option<String>,
    pub user: Option<String>,
    pub submit_host: Option<String>,
    /// Absent only in rows that another program sent.
    pub infrastructure: Option<Infrastructure>,
    pub node_count: i64,
    pub processors: i64,
    pub benchmark: Benchmark,
}

impl Key {
    /// APEL's database may compare text without regard to case, and one row would replace the other.
    pub fn folded(&self) -> Self {
        let mut key = self.clone();
        let Self { vo, vo_group, vo_role, user, submit_host, .. } = &mut key;
        [vo, vo_group, vo_role, user, submit_host]
            .into_iter()
            .flatten()
            .for_each(|text| text.make_ascii_lowercase());
        key
    }
}

/// Times are seconds since 1970, and durations are seconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    /// Empty unless individual jobs are sent.
    pub id: String,
    pub key: Arc<Key>,
    pub start: i64,
    pub end: i64,
    pub wall: i64,
    pub cpu: i64,
    pub score: Decimal,
}

impl Job {
    pub fn normalised(&self, duration: i64) -> i128 {
        divide(i128::from(duration) * self.score.millionths(), MILLION)
    }
}

/// A half goes to the even neighbour, so that sums have no bias.
fn divide(amount: i128, by: i128) -> i128 {
    let (whole, rest) = (amount / by, amount % by);
    whole + i128::from(2 * rest > by || (2 * rest == by && whole % 2 == 1))
}

pub struct Mapper<'a> {
    apel: &'a Apel,
    now: Time,
    /// By field and origin, what a meta value gives. Patterns are slow, and values few.
    picked: HashMap<(Field, usize), HashMap<String, Picked>>,
}

/// What follows from a record's meta and scores, which thousands of records have in common.
pub struct Common<'a> {
    site: Option<&'a str>,
    terms: Result<(Decimal, Keys), String>,
}

struct Keys {
    /// Without its counts.
    blank: Key,
    /// By node count and processors.
    sized: BTreeMap<(i64, i64), Arc<Key>>,
}

type Picked = Result<Option<String>, String>;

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
        let job = |(score, key): &mut (Decimal, Keys)| self.job(record, *score, key);
        site.map(|site| (site, terms.as_mut().map_err(|why| why.clone()).and_then(job)))
    }

    fn terms(&mut self, record: &Record) -> Result<(Decimal, Keys), String> {
        let (carrier, name) = &self.apel.score;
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
        Ok((score, Keys { blank, sized: BTreeMap::new() }))
    }

    fn job(&self, record: &Record, score: Decimal, keys: &mut Keys) -> Result<Job, String> {
        let apel = self.apel;
        let stop = record.stop_time.ok_or("it has not ended")?;
        if stop < record.start_time || record.start_time.timestamp() < 0 {
            return Err("its times are impossible".to_owned());
        }
        if stop > self.now {
            return Err("it ends in the future".to_owned());
        }
        let (name, per_second) = &apel.cpu_time;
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
        let sized = || Arc::new(Key { node_count, processors, ..keys.blank.clone() });
        Ok(Job {
            id,
            key: keys.sized.entry((node_count, processors)).or_insert_with(sized).clone(),
            start: record.start_time.timestamp(),
            end: stop.timestamp(),
            wall,
            cpu: cpu.ok_or("its CPU or wall time is out of APEL's range")?,
            score,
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

fn take(field: Field, value: &str, pick: &Pick, decodes: bool) -> Picked {
    let decode = |text| match percent_decode_str(text).decode_utf8() {
        Ok(decoded) if decodes => decoded,
        _ => Cow::Borrowed(text),
    };
    let decoded = decode(value);
    let slow = |_| format!("the pattern for {} takes too long on it", field.name());
    let found = match pick {
        Pick::Whole => Some(Cow::Borrowed(&*decoded)),
        // A site's pattern may have been written for the encoded form.
        Pick::Pattern(pattern) => match pattern.find(&decoded).map_err(slow)? {
            Some(found) => Some(Cow::Borrowed(found)),
            None => pattern.find(value).map_err(slow)?.map(decode),
        },
        // HTCondor puts the token's subject after a comma.
        Pick::Issuers(issuers) => {
            let issuer = decoded.split(',').next().unwrap_or_default().trim_end_matches('/');
            issuers.get(issuer).map(Cow::from)
        }
        Pick::Prefixes(prefixes) => {
            let fits = |prefix: &str| decoded.starts_with(prefix) || value.starts_with(prefix);
            prefixes.iter().find(|(prefix, _)| fits(prefix)).map(|(_, value)| Cow::from(value))
        }
    };
    let text = found.as_deref().unwrap_or_default().trim();
    if ["", "none", "null"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
        return Ok(None);
    }
    let text = if field == Field::GlobalUserName { escape(text) } else { text.into() };
    check_text(&text).map_err(|why| format!("its {} {why}", field.name()))?;
    Ok(Some(text.into_owned()))
}

/// Writes the bytes that a message cannot hold as OpenSSL does in a distinguished name: `\xC3\xBC`.
fn escape(text: &str) -> Cow<'_, str> {
    let is_plain = |byte: u8| (b' '..=b'~').contains(&byte);
    if text.bytes().all(is_plain) && !text.contains("%%") {
        return text.into();
    }
    let spell = |byte: u8| match byte {
        _ if is_plain(byte) && byte != b'%' => char::from(byte).to_string(),
        _ => format!("\\x{byte:02X}"),
    };
    text.bytes().map(spell).collect::<String>().into()
}
