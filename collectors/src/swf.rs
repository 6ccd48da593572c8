//! The Standard Workload Format of the Parallel Workloads Archive.

use fairsync_model::text::excerpt;
use fairsync_model::{
    CORES, Component, Decimal, GROUP_ID, Record, SITE_ID, SUBMIT_TIME, TIME_LIMIT, Time, stamp,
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
        if let Some(time) = start_time(&text) {
            origin = Some(table::whole(time, "UnixStartTime").map_err(located)?);
        } else if !text.trim().is_empty() && !text.trim_start().starts_with(';') {
            output.emit(input.line, job(&text, site, origin).map_err(located)?)?;
        }
    }
    Ok(())
}

fn job(text: &str, site: &str, origin: Option<i64>) -> std::result::Result<Entry, String> {
    let fields: Vec<&str> = text.split_whitespace().collect();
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
    let name =
        |field: usize| number(field).map_or(fields[field - 1].to_owned(), |id| id.to_string());
    let known =
        |field| if number(field).is_ok_and(|id| id < 0) { String::new() } else { name(field) };
    let (group, user, queue, partition) = (name(13), known(12), known(15), known(16));
    let limit = number(9).ok().filter(|&limit| limit > 0).map(|limit| limit.to_string());
    let meta = [
        (GROUP_ID, &*group),
        (SITE_ID, site),
        ("user_id", &user),
        ("queue", &queue),
        ("partition", &partition),
        (SUBMIT_TIME, &stamp(time(submitted)?)),
        (TIME_LIMIT, &limit.unwrap_or_default()),
    ];
    Ok(Entry::Record(Record {
        record_id: format!("swf-{site}-{id}-{start}"),
        meta: table::meta(meta)?,
        components: vec![Component::unscored(CORES, cores)],
        start_time: time(start)?,
        stop_time: Some(time(start.saturating_add(runtime))?),
    }))
}
