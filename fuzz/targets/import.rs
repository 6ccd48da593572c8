//! Files of records.

use std::io::Read;
use std::ops::ControlFlow;

use fairsync_collectors::{DateOrder, Entry, Format, Options, Tz};

use super::{Target, assert_sound, text};
use crate::seeds::Seed::{self, Files, Text};

const AUDITOR: Seed = Files("examples", "records.jsonl");
const CSV: Seed = Files("examples/lending", "north.csv");
const SACCT: Seed = Text(
    "JobID|Account|State|Start|End|Elapsed|NCPUS|AllocTRES|TotalCPU|MaxRSS|NTasks|Cluster|JobName\n\
     7|a|COMPLETED|2025-10-26T02:30:00|2025-10-26T02:40:00|1-00:10:00|2K|mem=1.5G,gres/gpu=1|01:02.500|||lab|a|b\nc\n\
     7.0|a|COMPLETED|1768400000|Unknown|00:10|2|||1024K|2|lab|step\n",
);
const SLURM_JSON: Seed = Files("collectors/fixtures", ".json");
const SWF: Seed =
    Text("; UnixStartTime: 1768400000\n1 0 5 100 4 -1 -1 4 200 -1 1 3 2 -1 1 1 -1 -1\n");
pub const CONDOR: Seed = Text(
    r#"[{"GlobalJobId":"s#1.0#1","JobStatus":4,"AcctGroup":"a","Owner":"u","RequestCpus":2,"CompletionDate":1768400000,"RemoteWallClockTime":60.0,"RemoteUserCpu":50,"ResidentSetSize":2048,"LastRemoteHost":"slot1@n1","Score":"12.5"},
{"GlobalJobId":"s#2.0#1","JobStatus":2,"RequestCpus":1,"JobCurrentStartDate":1768400000,"LastRemoteWallClockTime":5}]"#,
);

pub const TARGETS: &[Target] = &[
    Target {
        name: "detection",
        run: |input| file(input, None),
        seeds: &[AUDITOR, CSV, SACCT, SLURM_JSON, SWF, CONDOR],
        sources: &["collectors/src"],
    },
    Target {
        name: "auditor",
        run: |input| file(input, Some(Format::Auditor)),
        seeds: &[AUDITOR],
        sources: &["collectors/src/auditor.rs", "examples/freiburg/records.jsonl"],
    },
    Target {
        name: "sacct",
        run: |input| file(input, Some(Format::Sacct)),
        seeds: &[SACCT, Files("collectors/fixtures", ".txt")],
        sources: &["collectors/src/sacct"],
    },
    Target {
        name: "slurm_json",
        run: |input| file(input, Some(Format::SlurmJson)),
        seeds: &[SLURM_JSON],
        sources: &["collectors/src/slurm_json"],
    },
    Target {
        name: "condor",
        run: |input| file(input, Some(Format::Condor)),
        seeds: &[
            CONDOR,
            Text(
                "GlobalJobId = \"s#1.0#1\"\nRequestCpus = 1\nRemoteWallClockTime = 9\nEnteredCurrentStatus = 1768400000\n***\n",
            ),
        ],
        sources: &["collectors/src/condor"],
    },
    Target {
        name: "swf",
        run: |input| file(input, Some(Format::Swf)),
        seeds: &[SWF],
        sources: &["collectors/src/swf.rs"],
    },
    Target {
        name: "csv",
        run: |input| file(input, Some(Format::Csv)),
        seeds: &[
            CSV,
            Text(
                "\u{feff}Title\r\nGroup ID;cores;Start Time;end_time;record_id;note\r\n\"a;b\";8,0;15.01.2026 14:30;;r1; \"x\r\n\"\"y\"\r\n",
            ),
        ],
        sources: &["collectors/src/csv", "collectors/src/input.rs"],
    },
    Target {
        name: "times",
        run: times,
        seeds: &[
            Text("2026-01-15 15:30:00.5+01:00|Jan 15, 2026, 9:30:00 PM|1-00:00:00"),
            Text("26/10/2025 02:30|1768487400000|"),
        ],
        sources: &["collectors/src/times.rs"],
    },
];

/// Gives a few bytes at a time, as a pipe may.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.0.by_ref().take(7).read(buffer)
    }
}

fn read(source: impl Read, options: &Options) -> Option<Vec<(u64, Entry)>> {
    let mut entries = Vec::new();
    let outcome = fairsync_collectors::read(source, options, &mut |line, entry| {
        entries.push((line, entry));
        ControlFlow::Continue(())
    });
    outcome.ok().map(|()| entries)
}

fn file(input: &[u8], format: Option<Format>) -> Option<()> {
    let options = Options {
        format,
        site_id: Some("lab".to_owned()),
        timezone: Some(Tz::Europe__Berlin),
        date_order: input.len().is_multiple_of(2).then_some(DateOrder::DayFirst),
        file_name: None,
    };
    let entries = read(input, &options)?;
    assert_eq!(read(Trickle(input), &options).as_ref(), Some(&entries));
    let records = entries.iter().filter_map(|(_, entry)| match entry {
        Entry::Record(record) => Some(record),
        Entry::Skipped(_) => None,
    });
    (records.inspect(|record| assert_sound(record)).count() > 0).then_some(())
}

/// A start, an end and a length, in a row that is otherwise sound.
fn times(input: &[u8]) -> Option<()> {
    let dump = format!("JobID|Account|NCPUS|Start|End|Elapsed\n1|a|1|{}\n", text(input)?);
    file(dump.as_bytes(), Some(Format::Sacct))
}
