//! The Standard Workload Format of the Parallel Workloads Archive.

use fairsync_model::text::excerpt;
use fairsync_model::{CORES, Component, Decimal, GROUP_ID, Record, SITE_ID, Time};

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
    if fields.len() != FIELDS {
        return Err(format!(
            "the line has {} fields, and SWF has {FIELDS}; a comment starts with `;`",
            fields.len()
        ));
    }
    // Fields count from 1, as in the format's definition.
    let number = |field: usize| {
        let value = fields[field - 1].parse::<Decimal>().ok();
        let rounded = value.and_then(|value| i32::try_from(value.rounded()).ok());
        rounded.map(i64::from).ok_or_else(|| {
            format!("field {field}, `{}`, is not a number", excerpt(fields[field - 1], 40))
        })
    };
    let (id, submit, wait, runtime, cores) =
        (number(1)?, number(2)?, number(3)?, number(4)?, number(5)?);
    let (status, user, group, queue, partition) =
        (number(11)?, number(12)?, number(13)?, number(15)?, number(16)?);
    let origin = origin.ok_or("the log has no `; UnixStartTime:` line above its jobs, so their times are unknown; add one")?;
    if runtime <= 0 || cores <= 0 {
        return Ok(Entry::Skipped("no positive run time or processor count"));
    } else if submit < 0 {
        return Ok(Entry::Skipped("no submit time"));
    } else if (2..=4).contains(&status) {
        return Ok(Entry::Skipped("part of a job that has a line of its own"));
    }
    let start = origin.saturating_add(submit + wait.max(0));
    let time = |seconds| Time::from_timestamp(seconds, 0).ok_or("the job's time is out of range");
    let known = |value: i64| if value < 0 { String::new() } else { value.to_string() };
    let (group, user, queue, partition) =
        (group.to_string(), known(user), known(queue), known(partition));
    let meta = [
        (GROUP_ID, &*group),
        (SITE_ID, site),
        ("user_id", &user),
        ("queue", &queue),
        ("partition", &partition),
    ];
    Ok(Entry::Record(Record {
        record_id: format!("swf-{site}-{id}-{start}"),
        meta: table::meta(meta)?,
        components: vec![Component::unscored(CORES, cores)],
        start_time: time(start)?,
        stop_time: Some(time(start.saturating_add(runtime))?),
    }))
}
