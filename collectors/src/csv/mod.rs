//! CSV with a header: `group_id`, `site_id`, `cores`, `start_time`, `stop_time`, `record_id`.

mod columns;
mod splitter;
mod tidy;

use std::collections::HashMap;

use fairsync_model::{GROUP_ID, Record, SITE_ID};
use sha2::{Digest, Sha256};

use crate::input::Input;
use crate::table::{Header, seek_header};
use crate::{Entry, Options, Output, Result, malformed};
use columns::Columns;
use splitter::Splitter;

pub fn header(line: &str) -> Option<Header> {
    Header::detect(line, &[&["start_time"], &[GROUP_ID, "cores", SITE_ID, "stop_time"]])
}

pub fn read(input: &mut Input, options: &Options, output: &mut Output) -> Result<()> {
    let expected = "expected the columns group_id, site_id, cores, start_time and stop_time";
    let first = seek_header(input, header, expected)?;
    let mut columns =
        Columns::new(first, options).map_err(|problem| malformed(input.line, problem))?;
    let mut splitter = Splitter::new(columns.header.separator);
    let mut occurrences = HashMap::new();
    while let Some(text) = input.next_line()? {
        let line = input.line;
        if columns.header.is_blank(&text) {
            continue;
        }
        // Files are often joined end to end, each with its header.
        if let Some(again) = repeated_header(&text) {
            splitter = Splitter::new(again.separator);
            columns = Columns::new(again, options).map_err(|problem| malformed(line, problem))?;
            continue;
        }
        let cells = splitter.row(text, input)?;
        let mut record =
            columns.record(&cells, options).map_err(|problem| malformed(line, problem))?;
        if record.record_id.is_empty() {
            record.record_id = derive_id(&record, &mut occurrences);
        }
        // Only now, since an id comes from the row as it is written.
        tidy::meta(&mut record, options);
        output.emit(line, Entry::Record(record))?;
    }
    Ok(())
}

/// A look for a part of `start_time` spares most rows the search for a header.
fn repeated_header(line: &str) -> Option<Header> {
    let header = (line.contains("tart") || line.contains("TART")).then(|| header(line))??;
    // A note in a row may name columns too.
    let is_value = |name: &String| name.parse::<u64>().is_ok();
    let needed = [&[GROUP_ID], &["cores"]];
    let is_whole = needed.iter().all(|names| header.find(*names).is_some());
    (is_whole || !header.names.iter().any(is_value)).then_some(header)
}

/// Two equal rows are two jobs, and a second import of the file finds both again.
fn derive_id(record: &Record, occurrences: &mut HashMap<[u8; 12], u32>) -> String {
    let stop = record.stop_time.map(|stop| stop.timestamp_micros());
    let amounts: Vec<i64> = record.components.iter().map(|component| component.amount).collect();
    let content =
        serde_json::json!([record.meta, amounts, record.start_time.timestamp_micros(), stop]);
    let mut digest = [0; 12];
    digest.copy_from_slice(&Sha256::digest(content.to_string())[..12]);
    let count = occurrences.entry(digest).or_default();
    *count += 1;
    format!("csv-{}-{count}", hex::encode(digest))
}
