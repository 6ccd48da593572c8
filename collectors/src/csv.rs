//! CSV with a header: `group_id`, `site_id`, `cores`, `start_time`, `stop_time`, `record_id`.

use std::collections::{BTreeSet, HashMap};

use fairsync_model::text::excerpt;
use fairsync_model::{CORES, Component, GROUP_ID, Record, SITE_ID};
use sha2::{Digest, Sha256};

use crate::input::{Input, LONGEST, checked};
use crate::table::{self, Header, normal};
use crate::{Entry, Options, Output, Result, malformed, times};

const STOP: [&str; 2] = ["stop_time", "end_time"];
const OWN_COLUMNS: [&str; 6] = [GROUP_ID, SITE_ID, "cores", "start_time", "stop_time", "record_id"];

pub fn header(line: &str) -> Option<Header> {
    Header::detect(line, &[&["start_time"], &[GROUP_ID, "cores", SITE_ID, "stop_time"]])
}

struct Columns {
    header: Header,
    cores: usize,
    start: usize,
    stop: usize,
    id: Option<usize>,
    /// The meta key of each remaining column.
    meta: Vec<(usize, String)>,
}

pub fn read(input: &mut Input, options: &Options, output: &mut Output) -> Result<()> {
    let expected = "expected the columns group_id, site_id, cores, start_time and stop_time";
    let first = Header::seek(input, header, expected)?;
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
        if let Some(again) =
            Some(&text).filter(|t| t.contains("tart") || t.contains("TART")).and_then(|t| header(t))
        {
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
        output.emit(line, Entry::Record(record))?;
    }
    Ok(())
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

struct Splitter {
    separator: char,
    parser: csv_core::Reader,
}

impl Splitter {
    fn new(separator: char) -> Self {
        let mut builder = csv_core::ReaderBuilder::new();
        Self { separator, parser: builder.delimiter(separator as u8).build() }
    }

    /// The cells of the row that starts with `text`. A quoted cell may go on over further lines.
    fn row(&mut self, mut text: String, input: &mut Input) -> Result<Vec<String>> {
        let first = input.line;
        let (mut bytes, mut ends, mut size) = (Vec::new(), Vec::new(), 0);
        loop {
            // A space before the opening quote would make it part of the value.
            text = text
                .replace(&format!("{} \"", self.separator), &format!("{}\"", self.separator))
                + "\n";
            size += text.len();
            let (used, ended) = (bytes.len(), ends.len());
            bytes.resize(used + text.len() + 1, 0);
            ends.resize(ended + text.len() + 1, 0);
            let (outcome, _, written, cells) =
                self.parser.read_record(text.as_bytes(), &mut bytes[used..], &mut ends[ended..]);
            bytes.truncate(used + written);
            ends.truncate(ended + cells);
            if outcome == csv_core::ReadRecordResult::Record {
                let starts = [0].into_iter().chain(ends.iter().copied());
                let cell =
                    |(start, &end)| String::from_utf8_lossy(&bytes[start..end]).trim().to_owned();
                return Ok(starts.zip(&ends).map(cell).collect());
            }
            text = (input.next_line()?.filter(|_| size <= LONGEST))
                .ok_or_else(|| malformed(first, "a quote opens here and never closes"))?;
        }
    }
}

impl Columns {
    fn new(header: Header, options: &Options) -> std::result::Result<Self, String> {
        let mut seen = BTreeSet::new();
        if let Some(twice) =
            header.names.iter().find(|name| !name.is_empty() && !seen.insert(normal(name)))
        {
            return Err(format!("the column `{}` is there twice; remove one", excerpt(twice, 40)));
        }
        let need = |names: &[&str]| {
            header.find(names).ok_or_else(|| format!("the header has no column `{}`", names[0]))
        };
        need(&[GROUP_ID])?;
        if options.site_id.is_none() {
            need(&[SITE_ID]).map_err(|problem| problem + "; add it, or give --site-id")?;
        }
        let (cores, start, stop) = (need(&["cores"])?, need(&["start_time"])?, need(&STOP)?);
        let id = header.find(&["record_id"]);
        let meta = (header.names.iter().enumerate())
            .filter(|&(index, name)| {
                !name.is_empty() && ![cores, start, stop].contains(&index) && id != Some(index)
            })
            .map(|(index, name)| {
                (
                    index,
                    Some(normal(name))
                        .filter(|n| OWN_COLUMNS.contains(&&**n))
                        .unwrap_or(name.clone()),
                )
            })
            .collect();
        Ok(Self { header, cores, start, stop, id, meta })
    }

    fn record(&self, cells: &[String], options: &Options) -> std::result::Result<Record, String> {
        let named =
            self.header.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let spare = cells.iter().skip(self.header.names.len()).any(|cell| !cell.is_empty());
        // A row cut short must not pass for a job that is still running.
        if cells.len() < named || spare {
            return Err(format!(
                "the row has {} cells, and the header {named}; mend or remove it, and quote any value that holds `{}`",
                cells.len(),
                self.header.separator
            ));
        }
        let mut meta = table::meta(self.meta.iter().map(|(index, key)| (&**key, &*cells[*index])))?;
        if let Some(site) = &options.site_id {
            meta.insert(SITE_ID.to_owned(), vec![site.clone()]);
        }
        let cores = table::whole(&cells[self.cores], "cores")?;
        let start = times::parse(&cells[self.start], options)
            .map_err(|problem| format!("start_time: {problem}"))?;
        let stop = Some(&cells[self.stop])
            .filter(|text| !text.is_empty())
            .map(|text| times::parse(text, options));
        let stop = stop
            .transpose()
            .map_err(|problem| format!("stop_time: {problem}; leave it empty for a running job"))?;
        let (start_time, stop_time) = times::run(start, stop, None)?;
        let record_id = checked(self.id.map_or("", |index| &cells[index]))?.to_owned();
        Ok(Record {
            record_id,
            meta,
            components: vec![Component::unscored(CORES, cores)],
            start_time,
            stop_time,
        })
    }
}
