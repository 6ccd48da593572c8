//! The Standard Workload Format of the Parallel Workloads Archive.

use std::borrow::Cow;
use std::fmt::Write;

use fairsync_model::text::excerpt;
use fairsync_model::{
    CORES, Component, Decimal, GROUP_ID, Meta, Record, SITE_ID, SUBMIT_TIME, TIME_LIMIT, Time,
    stamp,
};

use crate::input::Input;
use crate::{Entry, Options, Output, Result, malformed, table};

const FIELDS: usize = 18;

pub fn is_characteristic(line: &str) -> bool {
    let numbers = line.split_whitespace().filter(|field| field.parse::<Decimal>().is_ok());
    start_time(line).is_some() || numbers.count() == FIELDS
}

fn start_time(line: &str) -> Option<&str> {
    Some(line.trim().strip_prefix(';')?.trim().strip_prefix("UnixStartTime:")?.trim())
}

pub fn read(input: &mut Input, options: &Options, output: &mut Output) -> Result<()> {
    let stem = options
        .file_name
        .as_deref()
        .map(|name| name.trim_end_matches(".gz").trim_end_matches(".swf"));
    let site = (options.site_id.as_deref().or(stem)).ok_or_else(|| {
        malformed(1, "an SWF log takes its site_id from its file's name; give --site-id")
    })?;
    let mut origin = None;
    while let Some(text) = input.next_line()? {
        let located = |problem| malformed(input.line, problem);
        let start = text.trim_start();
        if start.starts_with(';') {
            let time = start_time(start).map(|time| table::whole(time, "UnixStartTime"));
            origin = time.transpose().map_err(located)?.or(origin);
        } else if !start.is_empty() {
            let text = if text.is_ascii() { text } else { text.replace(char::is_whitespace, " ") };
            let entry = job(&text, site, origin, output.spent.take()).map_err(located)?;
            output.emit(input.line, entry)?;
        }
    }
    Ok(())
}

fn job(
    text: &str,
    site: &str,
    origin: Option<i64>,
    spent: Option<Entry>,
) -> std::result::Result<Entry, String> {
    let mut fields = Vec::with_capacity(FIELDS);
    fields.extend(text.split_ascii_whitespace());
    // Some logs add fields of their own. Nearly twice as many are two lines in one.
    if !(FIELDS..2 * FIELDS - 1).contains(&fields.len()) {
        return Err(format!(
            "the line has {} fields, and SWF has {FIELDS}; a comment starts with `;`",
            fields.len()
        ));
    }
    // Fields count from 1, as in the format's definition.
    let number = |field: usize| -> std::result::Result<i64, String> {
        if let Ok(whole) = fields[field - 1].parse() {
            return Ok(whole);
        }
        let value = Decimal::from_any_notation(fields[field - 1]);
        let rounded = value.and_then(|value| i64::try_from(value.rounded()).ok());
        rounded.ok_or_else(|| {
            format!("field {field}, `{}`, is not a number", excerpt(fields[field - 1], 40))
        })
    };
    let (id, submit, wait, runtime, cores) =
        (number(1)?, number(2)?, number(3)?, number(4)?, number(5)?);
    let origin = origin.ok_or("the log has no `; UnixStartTime:` line above its jobs, so their times are unknown; add one")?;
    if runtime <= 0 || cores <= 0 {
        return Ok(Entry::Skipped("no positive run time or processor count"));
    } else if submit < 0 {
        return Ok(Entry::Skipped("no submit time"));
    } else if number(11).is_ok_and(|status| (2..=4).contains(&status)) {
        return Ok(Entry::Skipped("part of a job that has a line of its own"));
    }
    let submitted = origin.saturating_add(submit);
    let start = submitted.saturating_add(wait.max(0));
    let time = |seconds| Time::from_timestamp(seconds, 0).ok_or("the job's time is out of range");
    // Some logs have names in place of numbers.
    let name = |field: usize| match fields[field - 1] {
        plain if plain.bytes().all(|byte| byte.is_ascii_digit()) && !plain.starts_with('0') => {
            Cow::from(plain)
        }
        other => number(field).map_or(other.into(), |id| id.to_string().into()),
    };
    let known = |field| if number(field).is_ok_and(|id| id < 0) { "".into() } else { name(field) };
    let limit = if number(9).is_ok_and(|limit| limit > 0) { name(9) } else { "".into() };
    let (start_time, stop_time) = (time(start)?, Some(time(start.saturating_add(runtime))?));
    let (mut record_id, mut meta, mut components) = match spent {
        Some(Entry::Record(old)) => (old.record_id, old.meta, old.components),
        _ => (String::new(), Meta::new(), vec![Component::unscored(CORES, 0)]),
    };
    table::refill(
        &mut meta,
        &[
            (GROUP_ID, &name(13)),
            ("partition", &known(16)),
            ("queue", &known(15)),
            (SITE_ID, site),
            (SUBMIT_TIME, &stamp(time(submitted)?)),
            (TIME_LIMIT, &limit),
            ("user_id", &known(12)),
        ],
    )?;
    record_id.clear();
    write!(record_id, "swf-{site}-{id}-{start}").map_err(|error| error.to_string())?;
    components[0].amount = cores;
    Ok(Entry::Record(Record { record_id, meta, components, start_time, stop_time }))
}
