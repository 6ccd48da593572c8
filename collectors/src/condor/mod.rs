//! HTCondor's job ads, as `-json`, `-jsonl` or `-long` print them.

mod ad;
mod long;
mod record;
mod resources;
mod runs;
mod submitter;
mod syntax;
mod universe;

pub use ad::{Ad, Wanted};
pub use record::{NoJob, job, record_id};
pub use runs::NO_WALL_TIME;
pub use syntax::{expression, member};

use fairsync_model::text::excerpt;

use crate::input::Input;
use crate::objects::{Leeway, each_object_with};
use crate::{Entry, Options, Output, Result, malformed};
use syntax::{Spelling, json_member, parts};

/// A user's Environment or Args may take megabytes.
const LEEWAY: Leeway = Leeway { longest: 16 << 20, has_banners: true };
/// Those that may fill the head of a file, and some that are printed before them.
const FIRST_ATTRIBUTES: [&str; 8] = [
    "AccountingGroup",
    "Args",
    "Arguments",
    "ClusterId",
    "Cmd",
    "Env",
    "Environment",
    "JobUniverse",
];

pub fn is_characteristic(line: &str) -> bool {
    let is_followed = |text: &str, name, by| {
        text.strip_prefix(name).is_some_and(|rest: &str| rest.starts_with(by))
    };
    let key = line.trim_start_matches([' ', '[', '{']).strip_prefix('"').unwrap_or_default();
    let mut names = FIRST_ATTRIBUTES.into_iter().chain(["GlobalJobId", "JobStatus"]);
    ["\"GlobalJobId\":", "\"JobStatus\":"].iter().any(|key| line.contains(key))
        || names.any(|name| is_followed(line, name, " = ") || is_followed(key, name, "\":"))
        || line.starts_with("-- Schedd: ")
}

pub fn read(input: &mut Input, options: &Options, output: &mut Output) -> Result<()> {
    each_ad(input, &Wanted::with([]), |line, ad| match job(&ad, options.site_id.as_deref()) {
        Ok(job) => output.emit(line, Entry::Record(job.record)),
        Err(NoJob::Skipped(why) | NoJob::Unmeasured(why)) => output.emit(line, Entry::Skipped(why)),
        Err(NoJob::Malformed(problem)) => Err(malformed(line, problem)),
    })
}

/// Gives `emit` each ad, with its first line.
pub fn each_ad(
    input: &mut Input,
    wanted: &Wanted,
    mut emit: impl FnMut(u64, Ad) -> Result<()>,
) -> Result<()> {
    let head = input.peek_lines()?;
    let mut lines = head.iter().map(|line| line.trim());
    let first = lines.find(|line| !line.is_empty() && !long::is_banner(line));
    if !first.is_some_and(|line| line.starts_with(['[', '{'])) {
        return long::each_ad(input, wanted, emit);
    }
    each_object_with(input, LEEWAY, |line, object| {
        let mut ad = Ad::default();
        // HTCondor passes a user's bytes on as they are.
        let members = String::from_utf8_lossy(&object[1..object.len() - 1]);
        for member in parts(&members, b',') {
            let (name, value) = json_member(member).ok_or_else(|| {
                let found = excerpt(member, 60);
                malformed(
                    line,
                    format!("not a job ad: `{found}` is not one `\"Attribute\": value`"),
                )
            })?;
            ad.set(wanted, name, value, Spelling::Json);
        }
        emit(line, ad)
    })
}
