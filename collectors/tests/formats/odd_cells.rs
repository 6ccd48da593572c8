//! Cells that are odd, but unused or real, cost no job. A refusal names its cause.

use crate::*;

const HOUR: &str = "2026-03-01T10:00:00|2026-03-01T11:00:00";

#[test]
fn the_header_shows_a_delimiter_of_any_length() {
    let dump = sacct(
        "|AllocTRES|Layout|NodeList|JobName",
        &[
            "1|a|2|@10:00:00|@11:00:00|CANCELLED by 5|cpu=2,mem=1G,node=2||n[1,3]|x",
            "2|b|1|@10:00:00|@11:00:00|FAILED|cpu=1||n1|y",
        ],
    );
    let usual = parse(&dump, &at_lab()).unwrap();
    assert_eq!(usual.core_seconds(), [7_200, 3_600]);
    for delimiter in
        ["||", "|~|", " | ", ";", ",", " ", "\t", "\u{1f}", "§§", "<SEP>", "XyX", "_^_", "#"]
    {
        let ending = dump.replace('\n', "|\n");
        for text in [&dump, &ending].map(|text| text.replace('|', delimiter)) {
            assert_eq!(
                parse(text.repeat(2), &at_lab()).unwrap().records[2..],
                usual.records,
                "{text}"
            );
        }
    }
    let protected = dump.replace('|', "||").replace("||x", "||a|b");
    assert_eq!(parse(protected, &at_lab()).unwrap(), usual);
}

#[test]
fn free_text_on_both_sides_is_told_apart_by_the_shapes_of_the_cells() {
    let texts = [
        "",
        "x",
        "a|b",
        "|",
        "[a|b]&c|d",
        "a\nb",
        "a|b\nc|d",
        "\n",
        "a\r\n\r\nx|b",
        "a|b|c|d|e|f|g|h|i\nj",
        "sacct -o JobID,Account,Start,End,NCPUS,Cluster",
        "\"JobStatus\": start_time,cores",
    ];
    for header in [
        "JobID|JobName|Account|NCPUS|Start|End|Comment|SubmitLine",
        "JobID|Constraints|Account|Start|WCKey|End|NCPUS|WorkDir",
        "JobID|Account|NCPUS|Start|End|JobName|NNodes",
        "JobID|Licenses|Extra|NCPUS|Account|Start|End|JobName|",
    ] {
        let row = |id: &'static str, first: &'static str, others: &'static str| {
            let mut free = [first].into_iter().chain(std::iter::repeat(others));
            let cell = |name| match name {
                "JobID" => id,
                "Account" => "atlas",
                "NCPUS" | "NNodes" => "2",
                "Start" => &HOUR[..19],
                "End" => &HOUR[20..],
                "" => "",
                _ => free.next().unwrap(),
            };
            Vec::from_iter(header.split('|').map(cell)).join("|")
        };
        let dump = |a, b| {
            format!("{header}\n{}\n{}\n{}\n", row("1", a, b), row("2", "", ""), row("3", b, a))
        };
        let clean = parse(dump("", ""), &at_lab()).unwrap().records;
        assert_eq!(clean.len(), 3);
        for (a, b) in texts.iter().flat_map(|a| texts.map(|b| (*a, b))) {
            assert_eq!(
                parse(dump(a, b), &at_lab()).map(|found| found.records).as_ref(),
                Ok(&clean),
                "{}",
                dump(a, b)
            );
        }
    }
}

#[test]
fn only_a_row_whose_usage_can_be_read_in_two_ways_is_skipped() {
    let dump = format!(
        "JobID|JobName|Account|Comment|NCPUS|Start|End\n1|x|cms|atlas|y|2|{HOUR}\n2|x y|z z|atlas||2|{HOUR}\n"
    );
    let found = parse(dump, &at_lab()).unwrap();
    assert_eq!((found.records.len(), meta(&found.records[0], "group_id")), (1, Some("atlas")));
    assert!(matches!(found.skipped[..], [(2, why)] if why.contains("hides which cell is which")));
    let dump = format!(
        "JobID|Account|JobName|QOS|Comment|NCPUS|Start|End\n1|atlas|x|low|high|y|2|{HOUR}\n"
    );
    let found = parse(dump, &at_lab()).unwrap();
    assert_eq!((found.core_seconds(), meta(&found.records[0], "qos")), (vec![7_200], None));
}

#[test]
fn free_text_may_have_any_bytes_and_any_length_that_slurm_takes() {
    let long = "x ".repeat(1 << 20);
    for text in [b"m\xfcller\0".as_slice(), long.as_bytes()] {
        let dump = [
            b"JobID|JobName|Account|NCPUS|Start|End\n1|",
            text,
            format!("|a|2|{HOUR}\n").as_bytes(),
        ]
        .concat();
        assert_eq!(parse(dump, &at_lab()).unwrap().core_seconds(), [7_200]);
    }
    for (note, kept) in [
        (b"m\xfc".to_vec(), "m\u{fffd}".to_owned()),
        (vec![b'x'; 5_000], "x".repeat(256)),
        (b"a\0".to_vec(), "a".to_owned()),
        (b"x,start_time,cores".to_vec(), "x,start_time,cores".to_owned()),
    ] {
        let csv = [
            b"group_id,cores,start_time,stop_time,note,note\na,2,2026-03-01,2026-03-02,\"",
            &*note,
            b"\",b\n",
        ]
        .concat();
        assert_eq!(parse(csv, &at_lab()).unwrap().records[0].meta["note"], [&*kept, "b"]);
    }
}

#[test]
fn the_numbers_of_large_machines_are_read() {
    let rows = [
        "1|a|2M|@10:00|@11:00|COMPLETED|01:00:00|87381-08:00:00|mem=4.50P|INVALID",
        "2|a|1.46K|@10:00|@11:00|COMPLETED|INVALID|INVALID|billing=2K,cpu=1500,energy=18446744073709551614|Partition_Limit",
        "3|a|1.50K|@10:00|@11:00|COMPLETED|4294967295|213503982334601-07:00:15|mem=NONE|UNLIMITED",
    ];
    let found = parse(sacct("|Elapsed|TotalCPU|AllocTRES|Timelimit", &rows), &at_lab()).unwrap();
    assert_eq!(found.core_seconds(), [3_600 << 21, 3_600 * 1_500, 3_600 * 1_536]);
    let used = 3_600 << 21;
    assert_eq!(
        amounts(&found.records[0])[1..],
        [("Memory", 9 << 29), ("TotalCPU", used), ("TotalCPUms", used * 1_000)]
    );
    assert_eq!(amounts(&found.records[1])[1..], [("Billing", 2_048)]);
    assert_eq!(amounts(&found.records[2])[1..], []);
    assert!(found.records.iter().all(|record| meta(record, "time_limit").is_none()));
}

#[test]
fn an_swf_line_may_have_large_numbers_names_and_further_fields() {
    let log = b"; M\xfcller\n; UnixStartTime: 0\n5000000000 2200000000 5 100 3000000000 n/a 1e12 8 7200 x ? ann physics -1 -1 -1 -1 -1 extra\n";
    let found = parse(log, &at_lab()).unwrap();
    assert_eq!(found.core_seconds(), [300_000_000_000]);
    let keys = ["group_id", "user_id", "submit_time", "time_limit"];
    assert_eq!(
        keys.map(|key| meta(&found.records[0], key).unwrap()),
        ["physics", "ann", "2039-09-18T23:06:40Z", "7200"]
    );
}

#[test]
fn a_refusal_of_a_dump_names_its_cause() {
    let named = "JobID|JobName|Account|NCPUS|Start|End";
    for (text, cause) in [
        (format!("Account|NCPUS|Start|End\na|1|{HOUR}"), "1: the dump has no column JobID;"),
        ("JobID|JobName|Partition|Account|AllocCPUS|State|ExitCode".to_owned(), "1: the dump has no column Start, and no End;"),
        (format!("1|a|2|{HOUR}"), "1: this looks like a dump of sacct, but has no header line"),
        ("JobID           JobName    Account  AllocCPUS \n------------ ---------- ---------- ---------- ".to_owned(), "1: this is sacct's fixed-width table"),
        ("7       x       a     2  COMPLETED      0:0".to_owned(), "1: this is sacct's fixed-width table"),
        ("%YAML 1.1\n---\njobs: []".to_owned(), "1: this is YAML"),
        ("sacct: error: Problem talking to the database".to_owned(), "1: sacct failed"),
        (format!("{named}\nsacct: error: Too wide of a date range in query"), "2: sacct failed"),
        (format!("JobID|Account|NCPUS|Start|End\n1|a|b|2|{HOUR}"), "2: the row has 6 cells, and the header 5; does a value"),
        (format!("{named}\n1|x|a|2|Ystday 10:00|09:00:00\n2|x|a|2|Ystday 10:00|09:00:00"), "2: Start: `Ystday 10:00` is not a time"),
        (format!("{named}\n1|x|a|2|{HOUR}\nx|x|a|2|{HOUR}"), "3: `x` is not a job id"),
        (format!("{named}\n1|x|a|2|{HOUR}\n2|x|a|2|{}", &HOUR[..19]), "3: the row has 5 cells, and the header 6; is the dump cut short?"),
    ] {
        let error = parse(&text, &at_lab()).unwrap_err();
        assert!(error.starts_with(cause), "{cause}: {error}");
    }
}
