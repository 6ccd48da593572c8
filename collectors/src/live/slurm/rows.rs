//! The rows that a client has printed, as jobs.

use fairsync_model::Time;

use crate::job::{Job, Nodes, UnusableJob};
use crate::live::Listing;
use crate::sacct::{Field, Header, Layout, Steps};
use crate::{Entry, Options};

/// A time as the clients print it here.
pub fn instant(text: &str) -> Option<Time> {
    Time::from_timestamp(text.parse().ok()?, 0)
}

/// Adds the jobs of `text` to `listing`, and gives the ends of all, skipped ones too. A row must have
/// the first `needed` columns of `header`.
pub fn list(
    text: &str,
    header: &Header,
    needed: usize,
    listing: &mut Listing,
) -> Result<Vec<Time>, String> {
    let options = Options::default();
    let layout = Layout::new(header, &options)?;
    let (mut ends, mut waiting) = (Vec::new(), None::<(Job, Steps)>);
    for line in text.lines().filter(|line| !line.is_empty()) {
        let plain = || line.split('|').map(|cell| Some(cell.trim())).collect::<Vec<_>>();
        let whole = layout.cells(line).filter(|cells| layout.is_clear(cells));
        let is_sound = whole.is_some() || (needed..layout.width()).contains(&layout.width_of(line));
        let cells = whole.unwrap_or_else(plain);
        let row = layout.row(&cells);
        if is_sound && row.is_step() {
            let job = waiting.as_mut().filter(|(_, steps)| steps.owns(&row));
            job.into_iter().for_each(|(_, steps)| steps.add(&row));
            continue;
        }
        listing.jobs.extend(waiting.take().map(complete));
        let entry = if is_sound {
            row.entry(&options)
        } else {
            Err("the row has too many or too few cells".to_owned())
        };
        ends.extend(instant(row.text(Field::End)).filter(|_| entry.is_ok()));
        match entry {
            Ok(Entry::Record(record)) => {
                let named = header.names.iter().zip(&cells);
                let fields = named
                    .filter_map(|(name, cell)| Some((name.to_lowercase(), (*cell)?.to_owned())));
                let mut job =
                    Job { record, fields: fields.collect(), nodes: Nodes::One(String::new()) };
                job.nodes = Nodes::List(job.fields.get("nodelist").cloned().unwrap_or_default());
                waiting = Some((job, Steps::of(&row)));
            }
            // Its record stays as it is, and is corrected when the job ends.
            Ok(Entry::Skipped(_)) if row.state() == "SUSPENDED" => {
                let start = instant(row.text(Field::Start));
                listing.unchanged.extend(start.map(|start| row.record_id(start, &options)))
            }
            Ok(Entry::Skipped(_)) => {}
            Err(reason) => listing.jobs.push(Err(UnusableJob {
                id: format!("job {}", row.id()),
                reason,
                body: line.to_owned(),
            })),
        }
    }
    listing.jobs.extend(waiting.map(complete));
    Ok(ends)
}

fn complete((mut job, steps): (Job, Steps)) -> Result<Job, UnusableJob> {
    steps.complete(&mut job.record);
    Ok(job)
}
