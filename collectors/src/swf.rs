//! The Standard Workload Format of the Parallel Workloads Archive.

use std::borrow::Cow;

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

pub fn start_time(line: &str) -> Option<&str> {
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

/// A field, and its value if it is a few plain digits, as nearly all are.
#[derive(Clone, Copy, Default)]
struct Field<'a>(&'a str, Option<i64>);

impl<'a> Field<'a> {
    /// Takes the next off `line`. One pass finds its end and its value.
    fn take(line: &mut &'a str) -> Option<Self> {
        let text = line.trim_ascii_start();
        let (mut value, mut length) = (0_i64, 0);
        for digit in text.bytes().take_while(u8::is_ascii_digit) {
            (value, length) =
                (value.wrapping_mul(10).wrapping_add((digit & 15).into()), length + 1);
        }
        let rest = text.bytes().skip(length).take_while(|byte| !byte.is_ascii_whitespace()).count();
        let field;
        (field, *line) = text.split_at(length + rest);
        (!field.is_empty()).then_some(Self(field, (rest == 0 && length < 19).then_some(value)))
    }

    fn number(self) -> Option<i64> {
        let rounded = || i64::try_from(Decimal::from_any_notation(self.0)?.rounded()).ok();
        self.1.or_else(|| self.0.parse().ok()).or_else(rounded)
    }

    /// Some logs have names in place of numbers.
    fn name(self) -> Cow<'a, str> {
        match self {
            Self(text, Some(_)) if text == "0" || !text.starts_with('0') => text.into(),
            Self(text, _) => self.number().map_or(text.into(), |id| id.to_string().into()),
        }
    }

    /// Empty for a number below `least`, which says that it is not known.
    fn name_from(self, least: i64) -> Cow<'a, str> {
        if self.number().is_some_and(|id| id < least) { "".into() } else { self.name() }
    }
}

fn job(
    mut text: &str,
    site: &str,
    origin: Option<i64>,
    spent: Option<Entry>,
) -> std::result::Result<Entry, String> {
    // Fields count from 1, as in the format's definition.
    let (mut fields, mut count) = ([Field::default(); FIELDS + 1], 0);
    while let Some(field) = Field::take(&mut text) {
        count += 1;
        fields.get_mut(count).into_iter().for_each(|place| *place = field);
    }
    // Some logs add fields of their own. Nearly twice as many are two lines in one.
    if !(FIELDS..2 * FIELDS - 1).contains(&count) {
        return Err(format!(
            "the line has {count} fields, and SWF has {FIELDS}; a comment starts with `;`"
        ));
    }
    let mut numbers = [0; 5];
    for (number, place) in numbers.iter_mut().zip(1..) {
        let odd = || format!("field {place}, `{}`, is not a number", excerpt(fields[place].0, 40));
        *number = fields[place].number().ok_or_else(odd)?;
    }
    let [_, submit, wait, runtime, cores] = numbers;
    let origin = origin.ok_or("the log has no `; UnixStartTime:` line above its jobs, so their times are unknown; add one")?;
    if runtime <= 0 || cores <= 0 {
        return Ok(Entry::Skipped("no positive run time or processor count"));
    } else if submit < 0 {
        return Ok(Entry::Skipped("no submit time"));
    } else if fields[11].number().is_some_and(|status| (2..=4).contains(&status)) {
        return Ok(Entry::Skipped("part of a job that has a line of its own"));
    }
    let submitted = origin.saturating_add(submit);
    let start = submitted.saturating_add(wait.max(0));
    let time = |seconds| Time::from_timestamp(seconds, 0).ok_or("the job's time is out of range");
    let limit = fields[9].number().map(|_| fields[9].name_from(1)).unwrap_or_default();
    let (start_time, stop_time) = (time(start)?, Some(time(start.saturating_add(runtime))?));
    let (mut record_id, mut meta, mut components) = match spent {
        Some(Entry::Record(old)) => (old.record_id, old.meta, old.components),
        _ => (String::new(), Meta::new(), vec![Component::unscored(CORES, 0)]),
    };
    table::refill(
        &mut meta,
        &[
            (GROUP_ID, &fields[13].name()),
            ("partition", &fields[16].name_from(0)),
            ("queue", &fields[15].name_from(0)),
            (SITE_ID, site),
            (SUBMIT_TIME, &stamp(time(submitted)?)),
            (TIME_LIMIT, &limit),
            ("user_id", &fields[12].name_from(0)),
        ],
    )?;
    record_id.clear();
    record_id.extend([
        "swf-",
        site,
        "-",
        &fields[1].name(),
        "-",
        itoa::Buffer::new().format(start),
    ]);
    components[0].amount = cores;
    Ok(Entry::Record(Record { record_id, meta, components, start_time, stop_time }))
}
