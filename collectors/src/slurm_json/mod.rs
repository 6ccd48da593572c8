//! Slurm's jobs as JSON: from `sacct --json`, or from slurmrestd's `/slurmdb/VERSION/jobs`.
//!
//! One job may have tens of thousands of steps, so not even a job is held whole.

mod cells;
mod walk;

use std::cell::Cell;
use std::io::{self, Read};

use fairsync_model::text::excerpt;
use serde::de::DeserializeSeed;
use serde_json::Value;

use crate::input::{Input, LONGEST};
use crate::sacct::{Row, STEP, Steps};
use crate::{Entry, Error, Options, Output, Result, malformed};
use cells::{Cells, OF_JOB, OF_STEP, Values};
use walk::{Treatment, Walk, Walker};

const JOB: &str = "/jobs/*";
const STEP_OF_JOB: &str = "/jobs/*/steps/*";

/// The path that a file starts at: Slurm's whole answer, or what `jq` has taken out of it.
fn root(head: &[String]) -> Option<&'static str> {
    let text: String = head.iter().flat_map(|line| line.split_whitespace()).collect();
    let has_key = |key: &str| text.contains(&format!("\"{key}\":"));
    let opens_with = |key: &str| text.starts_with(&format!("{{\"{key}\":"));
    if has_key("record_id") {
        None
    } else if ["jobs", "errors", "warnings"].into_iter().any(opens_with)
        || (opens_with("meta") && (has_key("plugin") || has_key("jobs")))
    {
        Some("")
    } else if has_key("job_id") && has_key("account") {
        [("[", "/jobs"), ("{", JOB)]
            .into_iter()
            .find_map(|(start, root)| text.starts_with(start).then_some(root))
    } else {
        None
    }
}

pub fn is_characteristic(head: &[String]) -> bool {
    root(head).is_some()
}

/// Where the parser is, which it does not tell while it runs.
#[derive(Default)]
struct Place {
    line_breaks: Cell<u64>,
    /// The bytes so far of a value that is being kept.
    kept: Cell<Option<usize>>,
}

struct Counted<'a, R>(R, &'a Place);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(source, Place { line_breaks, kept }) = self;
        let length = source.read(buffer)?;
        line_breaks.update(|sum| {
            sum + buffer[..length].iter().filter(|&&byte| byte == b'\n').count() as u64
        });
        kept.update(|kept| kept.map(|kept| kept + length));
        if kept.get() > Some(LONGEST) {
            return Err(io::Error::other("a value is longer than 1 MiB"));
        }
        Ok(length)
    }
}

pub fn read(input: &mut Input, options: &Options, output: &mut Output) -> Result<()> {
    let (mut path, place) = (root(&input.peek_lines()?).unwrap_or("").to_owned(), Place::default());
    let mut json = serde_json::Deserializer::from_reader(Counted(input.bytes(), &place));
    let mut reader = Reader {
        options,
        output,
        place: &place,
        answer: Answer::default(),
        job: Job::default(),
        step: Values::new(),
        failure: None,
    };
    // Dumps are often joined end to end.
    loop {
        let walked = Walk { path: &mut path, walker: &mut reader }.deserialize(&mut json);
        walked
            .map_err(|error| reader.failure.take().unwrap_or_else(|| unreadable(&error, &place)))?;
        match json.end() {
            Err(error) if error.is_io() => return Err(unreadable(&error, &place)),
            Err(_) => {}
            Ok(()) => return Ok(()),
        }
    }
}

fn unreadable(error: &serde_json::Error, place: &Place) -> Error {
    let text = error.to_string();
    let cause = excerpt(text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause), 200);
    let problem =
        format!("Slurm's JSON cannot be read: {cause}; is the file cut short or damaged?");
    malformed(place.line_breaks.get() + 1, problem)
}

#[derive(Default)]
struct Answer {
    has_jobs: bool,
    /// Up to 21.08, a job's `start` is the time at which it became eligible.
    has_false_starts: bool,
    /// The first of its `errors`, with its line.
    error: Option<(u64, String)>,
}

#[derive(Default)]
struct Job {
    line: u64,
    values: Values,
    steps: Steps,
    microseconds_of_steps: u64,
}

struct Reader<'a, 'o> {
    options: &'a Options,
    output: &'a mut Output<'o>,
    place: &'a Place,
    answer: Answer,
    job: Job,
    step: Values,
    failure: Option<Error>,
}

fn row(cells: &Cells) -> Row<'_> {
    cells.iter().map(|(field, cell)| (*field, cell.as_str())).collect()
}

fn treatment(path: &str, wanted: &[&str]) -> Treatment {
    let rests = || wanted.iter().filter_map(|wanted| wanted.strip_prefix(path));
    if rests().any(str::is_empty) {
        Treatment::Keep
    } else if rests().any(|rest| rest.starts_with('/')) {
        Treatment::Enter
    } else {
        Treatment::Ignore
    }
}

impl Walker for Reader<'_, '_> {
    fn treat(&mut self, path: &str) -> Treatment {
        self.answer.has_jobs |= path == "/jobs";
        if path == JOB {
            self.job = Job { line: self.line(), ..Job::default() };
        }
        let treatment = match (path.strip_prefix(STEP_OF_JOB), path.strip_prefix(JOB)) {
            (Some(below), _) => treatment(below, &OF_STEP),
            (_, Some("/steps")) => Treatment::Enter,
            (_, Some(below)) => treatment(below, &OF_JOB),
            _ => treatment(path, &["/jobs/*", "/errors/*", "/meta/plugin/type"]),
        };
        self.place.kept.set(matches!(treatment, Treatment::Keep).then_some(0));
        treatment
    }

    fn keep(&mut self, path: &str, value: Value) {
        self.place.kept.set(None);
        if let Some(below) = path.strip_prefix(STEP_OF_JOB) {
            self.step.insert(below.to_owned(), value);
        } else if let Some(below) = path.strip_prefix(JOB) {
            self.job.values.insert(below.to_owned(), value);
        } else if path == "/errors/*" {
            let words = ["error", "description"].map(|key| value[key].as_str().unwrap_or_default());
            let said =
                Vec::from_iter(words.into_iter().filter(|words| !words.is_empty())).join(": ");
            let error = (self.line(), if said.is_empty() { value.to_string() } else { said });
            self.answer.error.get_or_insert(error);
        } else {
            let plugin = value.as_str().unwrap_or_default();
            self.answer.has_false_starts =
                ["v0.0.36", "v0.0.37"].iter().any(|old| plugin.ends_with(old));
        }
    }

    fn leave(&mut self, path: &str) -> std::result::Result<(), ()> {
        let outcome = match path {
            STEP_OF_JOB => self.end_step(),
            JOB => self.end_job(),
            "" => self.end_answer(),
            _ => Ok(()),
        };
        outcome.map_err(|failure| self.failure = Some(failure))
    }
}

impl Reader<'_, '_> {
    fn line(&self) -> u64 {
        self.place.line_breaks.get() + 1
    }

    fn end_step(&mut self) -> Result<()> {
        let (cells, used) = cells::step(&std::mem::take(&mut self.step));
        self.job.steps.add(&row(&cells));
        self.job.microseconds_of_steps = self.job.microseconds_of_steps.saturating_add(used);
        self.output.emit(self.line(), Entry::Skipped(STEP))
    }

    fn end_job(&mut self) -> Result<()> {
        let Job { line, values, mut steps, microseconds_of_steps } = std::mem::take(&mut self.job);
        let has_cluster =
            values.get("/cluster").and_then(Value::as_str).is_some_and(|name| !name.is_empty());
        if values.contains_key("/job_state") {
            return Err(malformed(
                line,
                "this is the controller's queue, as squeue shows it, and not the accounting; use `sacct --json`, or slurmrestd's /slurmdb/ jobs",
            ));
        } else if !values.contains_key("/time") {
            return Err(malformed(line, "the job has no `time`; is this from `sacct --json`?"));
        } else if !has_cluster && self.options.site_id.is_none() {
            return Err(malformed(line, "the job has no `cluster`; give --site-id"));
        }
        let Some(cells) = cells::job(&values, microseconds_of_steps, self.answer.has_false_starts)
        else {
            let reason = "still running, and the JSON of Slurm 21.08 lacks its start; a later dump will count it";
            return self.output.emit(line, Entry::Skipped(reason));
        };
        let row = row(&cells);
        let mut entry = row.entry(self.options).map_err(|problem| malformed(line, problem))?;
        if let Entry::Record(record) = &mut entry {
            steps.set_job(&row);
            steps.complete(record);
        }
        self.output.emit(line, entry)
    }

    fn end_answer(&mut self) -> Result<()> {
        match std::mem::take(&mut self.answer) {
            Answer { error: Some((line, said)), .. } => Err(malformed(
                line,
                format!(
                    "Slurm reports an error, so jobs may be missing: `{}`",
                    excerpt(&said, 200)
                ),
            )),
            Answer { has_jobs: false, .. } => Err(malformed(
                self.line(),
                "Slurm's answer has no `jobs`; is this from `sacct --json`?",
            )),
            Answer { .. } => Ok(()),
        }
    }
}
