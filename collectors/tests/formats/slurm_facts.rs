//! What a record keeps of a job.

use crate::*;

#[test]
fn every_tres_is_kept_and_gpus_have_a_right_total() {
    for (tres, expected) in [
        ("gres/gpu:a40=1,gres/gpu:l40s=2", vec![("GPUs", 3), ("GPUs:a40", 1), ("GPUs:l40s", 2)]),
        ("gres/gpu:1g.10gb=1,gres/gpu=4", vec![("GPUs", 4), ("GPUs:1g.10gb", 1)]),
        (
            "gres/gpumem=2G,gres/gpuutil=90,gres/shard=3",
            vec![("gres/gpumem", 2_048), ("gres/gpuutil", 90), ("gres/shard", 3)],
        ),
        (
            "bb/datawarp=1T,billing=9,cpu=2,energy=70,license/ansys=4,mem=1.50G,node=2",
            vec![
                ("Memory", 1_536),
                ("Billing", 9),
                ("Energy", 70),
                ("NNodes", 2),
                ("bb/datawarp", 1 << 20),
                ("license/ansys", 4),
            ],
        ),
    ] {
        let found = parse(
            sacct("|AllocTRES", &[&format!("1|a|2|@10:00|@11:00|COMPLETED|{tres}")]),
            &at_lab(),
        )
        .unwrap();
        assert_eq!(amounts(&found.records[0])[1..], expected);
    }
}

#[test]
fn cpu_time_is_sampled_where_it_was_not_summed_and_a_measured_zero_stays() {
    for (job, steps, expected) in [
        (
            "00:00:00|",
            vec!["00:00:00|cpu=03:00:00,mem=1G", "00:00:00|cpu=1-00:00:00"],
            Some(27 * 3_600),
        ),
        ("00:02.000|", vec!["00:02.000|cpu=00:00:01", "00:00:00|cpu=00:01:00"], Some(62)),
        ("01:00:00|", vec!["01:00:00|cpu=02:00:00"], Some(3_600)),
        ("00:00:00|cpu=00:00:09", vec![], Some(9)),
        ("00:00:00|", vec!["00:00:00|cpu=00:00:00"], Some(0)),
        // Slurm gathers nothing, or the dump has no steps.
        ("00:00:00|", vec!["00:00:00|"], None),
        ("00:00:00|", vec![], None),
    ] {
        let row = |id: String, cells| format!("{id}|a|2|@10:00|@11:00|COMPLETED|{cells}");
        let steps =
            steps.iter().enumerate().map(|(step, cells)| row(format!("6_1.{step}"), *cells));
        let other = row("6_2.0".into(), "01:00:00|");
        let rows: Vec<_> =
            [row("6_1".into(), job)].into_iter().chain(steps).chain([other]).collect();
        let found =
            parse(sacct("|TotalCPU|TRESUsageInTot", &[&rows.join("\n")]), &at_lab()).unwrap();
        let used = amounts(&found.records[0]).into_iter().find(|(name, _)| *name == "TotalCPU");
        assert_eq!(used.map(|(_, seconds)| seconds), expected, "{rows:?}");
    }
}

#[test]
fn the_submit_time_is_in_utc_and_the_limit_in_seconds() {
    let berlin = Options { timezone: Some(chrono_tz::Europe::Berlin), ..at_lab() };
    for (column, cell) in [("Timelimit", "1-02:00:00"), ("TimelimitRaw", "1560")] {
        let row = format!("1|a|2|@10:00|@11:00|COMPLETED|@09:30:00|{cell}");
        let found = parse(sacct(&format!("|Submit|{column}"), &[&row]), &berlin).unwrap();
        let facts = ["submit_time", "time_limit"].map(|key| meta(&found.records[0], key));
        assert_eq!(facts, [Some("2026-03-01T08:30:00Z"), Some("93600")]);
    }
}

#[test]
fn a_csv_row_keeps_the_id_that_it_always_had() {
    let csv = |name: &str, cell: &str| {
        let text = format!(
            "group_id,cores,start_time,stop_time,{name},time_limit\na,2,2026-03-15,2026-03-16,{cell},02:00:00\n"
        );
        parse(text, &at_lab()).unwrap().records.remove(0)
    };
    assert_eq!(csv("submit_time", "14.03.2026 10:00").record_id, "csv-d57c43b841cec793640188ac-1");
    for (name, cell) in [
        ("submit_time", "14.03.2026 10:00"),
        ("Submit Time", "1773482400"),
        ("submit_time", "2026-03-14T11:00:00+01:00"),
    ] {
        let record = csv(name, cell);
        assert_eq!(
            ["submit_time", "time_limit"].map(|key| meta(&record, key)),
            [Some("2026-03-14T10:00:00Z"), Some("7200")]
        );
    }
    assert_eq!(meta(&csv("submit_time", "Unknown"), "submit_time"), None);
}

#[test]
fn a_task_is_known_by_its_number_and_its_name() {
    let found = |header: &str, ids: &str| {
        let dump = format!("{header}|Account|NCPUS|Start|End\n{ids}|a|1|1772359200|1772362800\n");
        let record = parse(dump, &at_lab()).unwrap().records.remove(0);
        format!("{} {}", record.record_id, meta(&record, "task_id").unwrap_or("-"))
    };
    assert_eq!(found("JobID|JobIDRaw", "6_1|8"), "slurm-lab-8-1772359200 6_1");
    assert_eq!(found("JobID", "6_1"), "slurm-lab-6_1-1772359200 -");
    assert_eq!(found("JobID", "12+1"), "slurm-lab-13-1772359200 12+1");
    assert_eq!(found("JobID|JobIDRaw", "7|7"), "slurm-lab-7-1772359200 -");
}

#[test]
fn rows_of_what_did_not_run_here_are_no_records() {
    let rows = [
        "1|a|2|@11:00|@11:00|PENDING|0",
        "2|a|2|@12:00|@11:00|COMPLETED|0",
        "3|a|2|@10:00|@11:00|REVOKED|3600",
    ];
    let found = parse(sacct("|ElapsedRaw", &rows), &at_lab()).unwrap();
    assert_eq!((found.records.len(), found.skipped.len()), (0, 3));
}
