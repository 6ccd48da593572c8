//! AUDITOR's JSON: an array of records, one a line, or back to back as its server sends them.

use fairsync_model::text::excerpt;
use fairsync_model::{Record, SITE_ID};

use crate::input::Input;
use crate::objects::each_object;
use crate::{Entry, Options, Output, Result, malformed};

pub fn read(input: &mut Input, options: &Options, output: &mut Output) -> Result<()> {
    each_object(input, |line, object| {
        let mut record = parse(line, object)?;
        if let Some(site) = &options.site_id {
            record.meta.insert(SITE_ID.to_owned(), vec![site.clone()]);
        }
        output.emit(line, Entry::Record(record))
    })
}

fn parse(first_line: u64, object: &[u8]) -> Result<Record> {
    const NEEDS: &str = "it needs record_id, components with whole amounts, and times with a zone such as 2026-01-15T10:00:00Z";
    serde_json::from_slice(object).map_err(|error| {
        let text = error.to_string();
        let cause = excerpt(text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause), 200);
        let line = first_line + (error.line() as u64).saturating_sub(1);
        malformed(line, format!("not an AUDITOR record: {cause}; {NEEDS}"))
    })
}
