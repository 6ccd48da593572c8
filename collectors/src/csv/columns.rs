//! From the cells of a row to a record.

use std::collections::BTreeSet;

use fairsync_model::text::excerpt;
use fairsync_model::{CORES, Component, GROUP_ID, Meta, Record, SITE_ID};

use crate::input::checked;
use crate::table::{self, Header, normal};
use crate::{Options, times};

const STOP: [&str; 2] = ["stop_time", "end_time"];
const OWN_COLUMNS: [&str; 6] = [GROUP_ID, SITE_ID, "cores", "start_time", "stop_time", "record_id"];

pub struct Columns {
    pub header: Header,
    cores: usize,
    start: usize,
    stop: usize,
    id: Option<usize>,
    /// The meta key of each remaining column.
    meta: Vec<(usize, String)>,
}

impl Columns {
    pub fn new(header: Header, options: &Options) -> Result<Self, String> {
        let mut seen = BTreeSet::new();
        let is_own = |name: &&String| OWN_COLUMNS.contains(&&*normal(name));
        if let Some(twice) =
            header.names.iter().filter(is_own).find(|name| !seen.insert(normal(name)))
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
        let is_meta = |&(index, name): &(usize, &String)| {
            !name.is_empty() && ![cores, start, stop].contains(&index) && id != Some(index)
        };
        let key = |name: &String| match normal(name) {
            own if OWN_COLUMNS.contains(&&*own) => own,
            _ => name.clone(),
        };
        let meta = header.names.iter().enumerate().filter(is_meta);
        let meta = meta.map(|(index, name)| (index, key(name))).collect();
        Ok(Self { header, cores, start, stop, id, meta })
    }

    pub fn record(&self, cells: &[String], options: &Options) -> Result<Record, String> {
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
        let mut meta = Meta::new();
        for (index, key) in self.meta.iter().filter(|(index, _)| !cells[*index].is_empty()) {
            let cell = if [GROUP_ID, SITE_ID].contains(&&**key) {
                checked(&cells[*index])?
            } else {
                &cells[*index]
            };
            meta.entry(key.clone()).or_default().push(cell.to_owned());
        }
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
