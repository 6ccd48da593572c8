//! Files of each format, as programs and people write them.
#![allow(clippy::unwrap_used, reason = "tests")]

mod odd_cells;
mod slurm_facts;
mod slurm_json;

use std::io::Write;
use std::ops::ControlFlow;

use fairsync_collectors::{Entry, Error, Options, read};
use fairsync_model::{Record, stamp};

#[derive(Debug, Default, PartialEq)]
struct Found {
    records: Vec<Record>,
    skipped: Vec<(u64, &'static str)>,
}

impl Found {
    fn core_seconds(&self) -> Vec<i64> {
        let closed = self.records.iter().filter_map(|r| Some((r, r.stop_time?)));
        closed
            .map(|(r, stop)| r.components[0].amount * (stop - r.start_time).num_seconds())
            .collect()
    }
}

fn parse(bytes: impl AsRef<[u8]>, options: &Options) -> Result<Found, String> {
    let (mut found, mut lent) = (Found::default(), Vec::new());
    let _ = fairsync_collectors::lend(bytes.as_ref(), options, &mut |_, entry| {
        lent.push(entry.clone());
        ControlFlow::Continue(())
    });
    let mut lent = lent.into_iter();
    let outcome = read(bytes.as_ref(), options, &mut |line, entry| {
        assert_eq!(lent.next().as_ref(), Some(&entry), "a lent entry keeps nothing of the last");
        match entry {
            Entry::Record(record) => found.records.push(record),
            Entry::Skipped(reason) => found.skipped.push((line, reason)),
        }
        ControlFlow::Continue(())
    });
    match outcome {
        Err(Error::Malformed { line, problem }) => Err(format!("{line}: {problem}")),
        other => other.map(|()| found).map_err(|error| error.to_string()),
    }
}

fn amounts(record: &Record) -> Vec<(&str, i64)> {
    record.components.iter().map(|component| (&*component.name, component.amount)).collect()
}

fn meta<'a>(record: &'a Record, key: &str) -> Option<&'a str> {
    record.meta.get(key).map(|values| &*values[0])
}

fn at_lab() -> Options {
    Options { site_id: Some("lab".into()), ..Options::default() }
}

/// Rows of `JobID|Account|NCPUS|Start|End|State` and `more`, where `@` stands for one day.
fn sacct(more: &str, rows: &[&str]) -> String {
    format!(
        "JobID|Account|NCPUS|Start|End|State{more}\n{}\n",
        rows.join("\n").replace('@', "2026-03-01T")
    )
}

#[test]
fn a_step_is_not_a_job() {
    let rows = ["7", "7.interactive", "7.extern"]
        .map(|id| format!("{id}|atlas|2|@10:00|@11:00|COMPLETED"));
    let found = parse(sacct("", &rows.each_ref().map(String::as_str)), &at_lab()).unwrap();
    assert_eq!((found.core_seconds(), found.skipped.len()), (vec![2 * 3_600], 2));
}

#[test]
fn a_job_cancelled_before_its_start_used_nothing() {
    let rows = ["10|cms|4|Unknown|@11:00|CANCELLED by 5", "11|cms|4|@10:00|@11:00|CANCELLED by 5"];
    let found = parse(sacct("", &rows), &at_lab()).unwrap();
    assert_eq!(
        (found.core_seconds(), found.skipped),
        (vec![4 * 3_600], vec![(2, "never started")])
    );
}

#[test]
fn local_times_are_read_in_their_zone_across_a_clock_change() {
    let berlin = Options { timezone: Some(chrono_tz::Europe::Berlin), ..at_lab() };
    let rows = [
        "1|a|1|2026-10-25T02:30:00|2026-10-25T02:10:00|COMPLETED|00:40:00",
        "2|a|1|@10:00:00|@11:00:00|COMPLETED|01:00:00",
    ];
    let found = parse(sacct("|Elapsed", &rows), &berlin).unwrap();
    assert_eq!(found.core_seconds(), [2_400, 3_600]);
    let starts: Vec<_> = found.records.iter().map(|record| stamp(record.start_time)).collect();
    assert_eq!(starts, ["2026-10-25T00:30:00Z", "2026-03-01T09:00:00Z"]);
    let unclear = sacct("", &["1|a|1|2026-10-25T02:10:00|2026-10-25T02:30:00|COMPLETED"]);
    assert!(
        parse(unclear, &berlin).unwrap_err().starts_with("2: a clock change repeated this hour")
    );
}

#[test]
fn every_run_of_a_requeued_or_reused_id_is_a_record() {
    let found = parse(
        sacct("", &["12|lhcb|1|@08:00|@09:00|REQUEUED", "12|lhcb|1|@10:00|@12:00|COMPLETED"]),
        &at_lab(),
    )
    .unwrap();
    assert_eq!(found.core_seconds(), [3_600, 7_200]);
    assert_ne!(found.records[0].record_id, found.records[1].record_id);
}

#[test]
fn separators_in_a_job_name_lose_no_row_in_silence() {
    let row = "atlas|2|2026-03-01T10:00:00|2026-03-01T11:00:00";
    for name in ["fit|v2", "fit\nv2", "a|b\nc|d"] {
        let found = parse(
            format!("JobID|JobName|Account|NCPUS|Start|End\n1|{name}|{row}\n2|x|{row}\n"),
            &at_lab(),
        )
        .unwrap();
        assert_eq!(found.core_seconds(), [7_200; 2], "{name}");
    }
    let found = parse(
        format!("JobID|JobName|Account|NCPUS|Start|End|Comment\n1|fit|v2|{row}|\n"),
        &at_lab(),
    )
    .unwrap();
    assert_eq!((found.core_seconds(), found.skipped), (vec![7_200], vec![]));
}

#[test]
fn elapsed_leaves_out_suspension_and_cpu_time_is_kept_apart() {
    let rows = [
        "1|a|1|@08:00|@12:00|COMPLETED|01:00:00|00:00:00",
        "2|a|4|@00:00|2026-03-02T00:00|COMPLETED|1-00:00:00|30:00.500",
    ];
    let found = parse(sacct("|Elapsed|TotalCPU", &rows), &at_lab()).unwrap();
    assert_eq!(found.core_seconds(), [3_600, 345_600]);
    let standing =
        parse(sacct("|Elapsed", &["3|a|1|@08:00|Unknown|SUSPENDED|01:00:00"]), &at_lab()).unwrap();
    assert_eq!((standing.records.len(), standing.skipped.len()), (0, 1));
    let amounts: Vec<_> =
        found.records[1].components.iter().map(|c| (&*c.name, c.amount)).collect();
    assert_eq!(amounts, [("Cores", 4), ("TotalCPU", 1_801), ("TotalCPUms", 1_800_500)]);
}

#[test]
fn captured_dumps_agree_with_each_other() {
    let ended = parse(include_str!("../../fixtures/sacct-ended.txt"), &Options::default()).unwrap();
    assert_eq!((ended.records.len(), ended.skipped.len()), (19, 10));
    assert_eq!(ended.core_seconds().iter().sum::<i64>(), 189);
    // This one has separators and line breaks in names, and a job that still runs.
    let window =
        parse(include_str!("../../fixtures/sacct-window.txt"), &Options::default()).unwrap();
    let (open, closed): (Vec<_>, Vec<_>) =
        window.records.iter().partition(|record| record.stop_time.is_none());
    assert_eq!((open.len(), closed.len()), (1, 17));
    assert!(closed.iter().all(|record| {
        ended
            .records
            .iter()
            .any(|r| (&r.record_id, r.stop_time) == (&record.record_id, record.stop_time))
    }));
}

#[test]
fn swf_fields_are_read_as_defined() {
    let log = "; UnixStartTime: 1000000000\n1 10 5 100 4 -1 -1 8 -1 -1 1 3 7 -1 -1 -1 -1 -1\n\
               2 20 -1 50 2 -1 -1 8 -1 -1 1 3 -1 -1 -1 -1 -1 -1\n3 20 0 -1 2 -1 -1 8 -1 -1 5 3 7 -1 -1 -1 -1 -1\n";
    let found = parse(log, &Options { file_name: Some("hpc.swf.gz".into()), ..Options::default() })
        .unwrap();
    assert_eq!((found.core_seconds(), found.skipped.len()), (vec![400, 100], 1));
    assert_eq!(
        found.records.iter().map(|r| r.start_time.timestamp()).collect::<Vec<_>>(),
        [1_000_000_015, 1_000_000_020]
    );
    assert_eq!(
        (&*found.records[0].meta["group_id"][0], &*found.records[0].meta["site_id"][0]),
        ("7", "hpc")
    );
}

const JSON: &str = r#"{"record_id":"}{\"","meta":null,"components":[{"name":"Cores","amount":2,"scores":[]}],"start_time":"2026-03-01 10:00:00+01:00","stop_time":"2026-03-01T10:00:00Z","runtime":3600}"#;

#[test]
fn auditor_json_is_an_array_or_lines_or_back_to_back() {
    for text in [
        format!("[\n{JSON},\n{JSON}\n]"),
        format!("{JSON}\r\n\r\n{JSON}\r\n"),
        format!("\u{feff}{JSON}{JSON}"),
    ] {
        assert_eq!(parse(&text, &Options::default()).unwrap().core_seconds(), [7_200; 2], "{text}");
    }
}

const CSV: &str = "group_id,site_id,cores,start_time,stop_time,note\n\
                   atlas,hpc,8,2026-03-15T10:00:00Z,2026-03-15T11:00:00Z,\"a \"\"b\"\"\nc\"\n\
                   atlas,hpc,8,2026-03-15T10:00:00Z,,\natlas,hpc,8,2026-03-15T10:00:00Z,,\n";

#[test]
fn csv_means_the_same_however_it_is_saved() {
    let clean = parse(CSV, &Options::default()).unwrap();
    assert_eq!(
        (clean.core_seconds(), &*clean.records[0].meta["note"][0]),
        (vec![28_800], "a \"b\"\nc")
    );
    assert_ne!(clean.records[1].record_id, clean.records[2].record_id, "equal rows are two jobs");
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(CSV.as_bytes()).unwrap();
    let variants: [Vec<u8>; 8] = [
        gzip.finish().unwrap(),
        format!("\u{feff}{}", CSV.replace('\n', "\r\n")).into(),
        CSV.replace('\n', "\r").into(),
        format!("\u{feff}{}", CSV.replace(',', "\t"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        format!(
            "sep=;\nUsage report\n\n{};;;;;\n\n",
            CSV.replace(',', ";").replace(";8;", ";8,0;")
        )
        .into(),
        CSV.replace(",8,", ",8.000E+00,").replace(',', ", ").into(),
        CSV.replace("2026-03-15T", "15.03.2026 ").replace(":00Z", "").into(),
        CSV.replace("group_id,site_id,cores,start_time", "\"Group ID\",Site_ID,CORES,Start Time")
            .into(),
    ];
    for variant in variants {
        assert_eq!(
            parse(&variant, &Options::default()).as_ref(),
            Ok(&clean),
            "{}",
            variant.escape_ascii()
        );
    }
}

#[test]
fn spaces_count_inside_quotes_and_not_before_them() {
    for (cell, group) in [
        (r#""a, ""b""""#, r#"a, "b""#),
        (r#"   "a,b""#, "a,b"),
        ("\"a,\n \"\"b\"\"\"", "a,\n \"b\""),
    ] {
        for row in [
            format!("group_id,cores,start_time,stop_time\n{cell},1,2026-03-15,"),
            format!("cores,start_time,stop_time,group_id\n1,2026-03-15,,{cell}"),
        ] {
            assert_eq!(parse(row, &at_lab()).unwrap().records[0].meta["group_id"], [group]);
        }
    }
}

#[test]
fn a_malformed_file_names_its_line_and_the_cause() {
    let row = |cells: &str| format!("{CSV}{cells}\n").into_bytes();
    for (text, expected) in [
        (row("atlas,hpc,8,2026-03-15T10:00:00Z"), "6: the row has 4 cells"),
        (row("atlas,hpc,1.000,2026-03-15,,"), "6: cores `1.000` may be a fraction"),
        (row("atlas,hpc,-1,2026-03-15,,"), "6: cores `-1` is not a whole number"),
        (
            row("atlas,hpc,1,01/02/2026,,"),
            "6: start_time: `01/02/2026` may put the day or the month first",
        ),
        (row("atlas,hpc,1,2026-03-15,,\"open"), "6: a quote opens here and never closes"),
        (
            [CSV.as_bytes(), b"m\xfcller,hpc,1,2026-03-15,,"].concat(),
            "6: `m\u{fffd}ller` is not UTF-8",
        ),
        (CSV.replace("cores", "cpus").into(), "1: the header has no column `cores`"),
        (format!("{JSON}\n{}", JSON.replace(":2,", ":-2,")).into(), "2: the record is not valid"),
        (format!("{JSON}\n{}", &JSON[..60]).into(), "2: the record that starts here never ends"),
        (format!("[{JSON},\n").into(), "2: the array has no `]`"),
        (
            format!("{{\"a\":{}", "[".repeat(2 << 20)).into(),
            "1: the record that starts here is longer than 1 MiB",
        ),
        (sacct("|Cluster", &["1|a|1|@08:00"]).into(), "2: the row has 4 cells"),
        (
            sacct("|Cluster", &["1|a|1.46K|@08:00|@09:00|FAILED|c"]).into(),
            "2: the number of CPUs, `1.46K`, is rounded",
        ),
        (sacct("", &[]).into(), "1: the dump has no column Cluster"),
        (b"\x1f\x8b\x08\0\0\0".into(), "1: cannot read on"),
        (b"Dear reader".into(), "1: cannot tell the format"),
    ] {
        let error = parse(&text, &Options::default()).unwrap_err();
        assert!(error.starts_with(expected), "{expected}: {error}");
    }
}
