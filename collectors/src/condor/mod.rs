//! HTCondor's job ads, as `-json`, `-jsonl` or `-long` print them.

mod ad;

pub use ad::{ATTRIBUTES, Ad, record_id};

use crate::input::{Input, LONGEST};
use crate::objects::each_object;
use crate::{Entry, Options, Output, Result, malformed};

pub fn is_characteristic(line: &str) -> bool {
    ["\"GlobalJobId\":", "\"JobStatus\":"].iter().any(|key| line.contains(key))
        || ["GlobalJobId = ", "JobStatus = "].iter().any(|start| line.starts_with(start))
}

pub fn read(input: &mut Input, options: &Options, output: &mut Output) -> Result<()> {
    let mut emit = |line, ad: Ad| {
        let job = ad.job(options.site_id.as_deref()).map_err(|problem| malformed(line, problem))?;
        let skipped = Entry::Skipped("never started, or ran on the schedd's own host");
        output.emit(line, job.map_or(skipped, |job| Entry::Record(job.record)))
    };
    let head = input.peek_lines()?;
    let first = head.iter().map(|line| line.trim()).find(|line| !line.is_empty());
    if !first.is_some_and(|line| line.starts_with(['[', '{'])) {
        return each_long_ad(input, emit);
    }
    each_object(input, |line, object| {
        let ad = serde_json::from_slice(object)
            .map_err(|error| malformed(line, format!("not a job ad: {error}")))?;
        emit(line, Ad::from_json(ad))
    })
}

/// Gives `emit` each ad of `-long`, with its first line.
fn each_long_ad(input: &mut Input, mut emit: impl FnMut(u64, Ad) -> Result<()>) -> Result<()> {
    let (mut ad, mut first, mut size) = (Ad::default(), 0, 0);
    loop {
        let line = input.next_line()?;
        match line
            .as_deref()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with("***"))
        {
            Some(text) => {
                let (name, value) = text.split_once('=').ok_or_else(|| {
                    malformed(
                        input.line,
                        "expected `Attribute = value`, as `condor_history -long` prints",
                    )
                })?;
                if ad.0.is_empty() {
                    (first, size) = (input.line, 0);
                }
                size += text.len();
                if size > LONGEST {
                    let problem = "the job that starts here is longer than 1 MiB; choose its attributes with -attributes";
                    return Err(malformed(first, problem));
                }
                // Old histories repeat attributes, and the last is the true one.
                ad.0.insert(name.trim().to_lowercase(), value.trim().trim_matches('"').to_owned());
            }
            None if !ad.0.is_empty() => emit(first, std::mem::take(&mut ad))?,
            None if line.is_none() => return Ok(()),
            None => {}
        }
    }
}
