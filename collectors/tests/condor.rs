//! HTCondor's job ads, read as HTCondor means them.
#![allow(clippy::unwrap_used, reason = "tests")]

use std::ops::ControlFlow;

use fairsync_collectors::{Entry, Error, Options, read};
use fairsync_model::Record;

/// One run of an hour, for which 4 cores were asked.
const JOB: &str = "GlobalJobId = \"ap#1.0#1\" | Owner = \"u1\" | JobStatus = 4 | JobUniverse = 5 | \
    JobCurrentStartDate = 10000 | CompletionDate = 13600 | EnteredCurrentStatus = 13600 | \
    RemoteWallClockTime = 3600.0 | RequestCpus = 4";
const JSON: &str = r#""GlobalJobId": "ap#1.0#1", "Owner": "u1", "JobStatus": 4, "RequestCpus": 4,
    "CompletionDate": 13600, "RemoteWallClockTime": 3600.0"#;

fn entries(bytes: impl AsRef<[u8]>) -> Result<Vec<Entry>, String> {
    let mut entries = Vec::new();
    let outcome = read(bytes.as_ref(), &Options::default(), &mut |_, entry| {
        entries.push(entry);
        ControlFlow::Continue(())
    });
    match outcome {
        Err(Error::Malformed { line, problem }) => Err(format!("{line}: {problem}")),
        other => other.map(|()| entries).map_err(|error| error.to_string()),
    }
}

/// [`JOB`] as `-long` prints it, with attributes that are added or changed, or if bare, removed.
fn long(changes: &str) -> String {
    let line = |one: &str| {
        if one.contains('=') { format!("{one}\n") } else { format!("{one} = undefined\n") }
    };
    JOB.split(" | ").chain(changes.split(" | ")).filter(|one| !one.is_empty()).map(line).collect()
}

fn outcome(changes: &str) -> Result<Record, &'static str> {
    match entries(long(changes)).unwrap().remove(0) {
        Entry::Record(record) => Ok(record),
        Entry::Skipped(reason) => Err(reason),
    }
}

fn meta(changes: &str, key: &str) -> Option<String> {
    outcome(changes).unwrap().meta.get(key).map(|values| values.concat())
}

fn amounts(record: &Record) -> String {
    Vec::from_iter(record.components.iter().map(|one| format!("{}={}", one.name, one.amount)))
        .join(" ")
}

#[test]
fn the_group_is_the_one_that_the_negotiator_charges() {
    for (changes, group) in [
        (r#"AccountingGroup = "physics.u1""#, Some("physics")),
        (r#"AccountingGroup = "group_CMS.Prod.pilot""#, Some("group_CMS.Prod")),
        (
            r#"AccountingGroup = "cms.u1" | AcctGroup = "physics" | AcctGroupUser = "u1""#,
            Some("cms"),
        ),
        (r#"AccountingGroup = "physics.john.doe" | AcctGroupUser = "john.doe""#, Some("physics")),
        (r#"AccountingGroup = "physics.john.doe" | Owner = "john.doe""#, Some("physics")),
        (r#"AccountingGroup = "physics.hep.al@uni.example.org""#, Some("physics.hep")),
        (r#"AccountingGroup = "physics.hep""#, Some("physics")),
        (r#"AccountingGroup = "physics" | AcctGroup = "physics""#, None),
        (r#"AccountingGroup = "al@uni.example.org""#, None),
        (r#"AccountingGroup = "john.doe" | Owner = "john.doe""#, None),
        (r#"AccountingGroup = "nice-user.u1" | AcctGroup = "nice-user""#, Some("nice-user")),
        (r#"AccountingGroup = "cms.u1" | NiceUser = true"#, Some("cms")),
        (r#"AccountingGroup = strcat("cms.",Owner) | AcctGroup = "physics""#, Some("cms")),
        (r#"AccountingGroup = ifThenElse(X,"a.u","b.u") | AcctGroup = "physics""#, Some("physics")),
        (r#"AcctGroup = "physics""#, Some("physics")),
        ("", None),
    ] {
        assert_eq!(meta(changes, "group_id").as_deref(), group, "{changes}");
    }
    assert_eq!(meta(r#"Owner | User = "al@lab""#, "user_id").unwrap(), "al");
}

#[test]
fn amounts_are_the_slots_own_and_a_measured_zero_counts() {
    let hosts = r#"JobUniverse = 11 | MaxHosts = 2 | MachineAttrCpus0 = 8"#;
    let expression = "RequestCpus = ifThenElse(TARGET.Cpus >= 8,8,1)";
    for (changes, expected) in [
        ("RemoteUserCpu = 0.0 | RemoteSysCpu = 0.0", "Cores=4 TotalCPU=0"),
        (
            "CumulativeRemoteUserCpu = 0.0 | RemoteUserCpu = 7.0 | RemoteSysCpu = 2",
            "Cores=4 TotalCPU=9",
        ),
        ("CumulativeRemoteUserCpu = 20.0 | RemoteUserCpu = 7.0", "Cores=4 TotalCPU=20"),
        ("GPUsProvisioned = 0 | RequestGPUs = 2", "Cores=4 GPUs=0"),
        ("MemoryUsage = 0 | ResidentSetSize = 2048", "Cores=4 MaxMemory=0"),
        (
            "MemoryUsage = ((ResidentSetSize + 1023) / 1024) | ResidentSetSize = 0",
            "Cores=4 MaxMemory=0",
        ),
        ("CpusProvisioned = 6 | MachineAttrCpus0 = 5", "Cores=6"),
        (
            "MachineAttrCpus0 = 5 | MachineAttrMemory0 = 512 | RequestMemory = 100",
            "Cores=5 Memory=512",
        ),
        (&format!("{expression} | OriginalCpus = 8"), "Cores=8"),
        (&format!("{expression} | CumulativeSlotTime = 28800.0"), "Cores=8"),
        (
            "JobUniverse = 13 | RequestCpus = MY.JobVM_VCPUS | JobVM_VCPUS = 2 | JobVMMemory = 512",
            "Cores=2 Memory=512",
        ),
        ("RequestCpus = 0", "Cores=1"),
        ("JobUniverse = 10", "Cores=4"),
        (r#"WantDocker = true | DockerImage = "debian""#, "Cores=4"),
        (r#"AssignedGPUs = "GPU-a,GPU-b" | RequestGPUs = 1"#, "Cores=4 GPUs=2"),
        (
            r#"GPUsProvisioned = 2 | MachineAttrGPUs_DeviceName0 = "NVIDIA A100-SXM4-40GB""#,
            "Cores=4 GPUs=2 GPUs:nvidia_a100-sxm4-40gb=2",
        ),
        (
            &format!("{hosts} | RequestMemory = 100 | RemoteUserCpu = 9"),
            "Cores=16 Memory=200 TotalCPU=9",
        ),
        (&format!(r#"{hosts} | AllRemoteHosts = "slot1@a,slot2@a,slot1@b""#), "Cores=24"),
    ] {
        assert_eq!(amounts(&outcome(changes).unwrap()), expected, "{changes}");
    }
}

#[test]
fn times_come_from_the_next_attribute_that_has_them() {
    let running = "JobStatus = 2 | CompletionDate = 0 | RemoteWallClockTime = 0.0";
    for (changes, expected) in [
        ("", (10_000, Some(13_600))),
        ("RemoteWallClockTime", (10_000, Some(13_600))),
        ("RemoteWallClockTime = 0.0", (10_000, Some(13_600))),
        ("RemoteWallClockTime = 0.0 | CompletionDate = 10000", (10_000, Some(10_000))),
        ("RemoteWallClockTime | CommittedTime = 600", (13_000, Some(13_600))),
        (
            "RemoteWallClockTime | CumulativeSlotTime = 8000.0 | CpusProvisioned = 2",
            (9_600, Some(13_600)),
        ),
        ("CompletionDate | EnteredCurrentStatus", (10_000, Some(13_600))),
        (running, (10_000, None)),
        (&format!("{running} | RemoteWallClockTime = 500.0"), (9_500, None)),
        (&format!("{running} | JobCurrentStartDate | ShadowBday = 11000"), (11_000, None)),
        (
            &format!("{running} | RemoteWallClockTime = 9.0 | EpochWriteDate = 10012"),
            (9_991, Some(10_012)),
        ),
    ] {
        let record = outcome(changes).unwrap();
        let stop = record.stop_time.map(|stop| stop.timestamp());
        assert_eq!((record.start_time.timestamp(), stop), expected, "{changes}");
    }
    assert_eq!(meta("QDate = 9000", "submit_time").unwrap(), "1970-01-01T02:30:00Z");
    let limits = "AllowedJobDuration = 200 | AllowedExecuteDuration = 100 | MaxRuntime = 50";
    assert_eq!(meta(limits, "time_limit").unwrap(), "100");
    assert_eq!(meta("BatchRuntime = 7200", "time_limit").unwrap(), "7200");
    assert_eq!((meta("", "time_limit"), meta("", "submit_time")), (None, None));
}

#[test]
fn a_skip_has_its_true_reason() {
    let removed = "JobStatus = 3 | CompletionDate | RemoteWallClockTime = 0.0";
    let copy = r#"JobUniverse = 9 | RoutedFromJobId = "7.0""#;
    for (changes, reason) in [
        ("JobUniverse = 7", "in the scheduler or local universe"),
        ("JobUniverse = 12", "in the scheduler or local universe"),
        (r#"RoutedToJobId = "2.0" | Managed = "ScheddDone""#, "routed to another job"),
        (
            r#"RoutedToJobId = "2.0" | Managed = "External" | JobStatus = 2"#,
            "routed to another job",
        ),
        (r#"JobUniverse = 9 | GridResource = "batch slurm""#, "a grid job"),
        (&format!(r#"{copy} | GridResource = "condor ce ce:9619""#), "a grid job"),
        (
            r#"JobUniverse = 11 | GlobalJobId = "ap#1.1#1" | AllRemoteHosts = "a,b""#,
            "a part of a parallel",
        ),
        (&format!("{removed} | JobCurrentStartDate"), "never started"),
        (removed, "started, but HTCondor has noted no wall time"),
        ("RemoteWallClockTime | JobCurrentStartDate", "has neither RemoteWallClockTime nor"),
        ("RequestCpus = TARGET.Cpus", "RequestCpus is not a number"),
    ] {
        let found = outcome(changes).unwrap_err();
        assert!(found.starts_with(reason), "{changes}: {found}");
    }
    let given_back = r#"RoutedToJobId = "2.0" | Managed = "Schedd" | LastRemoteHost = "slot1@a""#;
    for counted in [&format!(r#"{copy} | GridResource = "batch slurm""#), given_back] {
        assert_eq!(outcome(counted), outcome(""), "{counted}");
    }
}

#[test]
fn an_odd_attribute_that_is_not_used_changes_nothing() {
    let (job, huge) = (long(""), "x".repeat(3 << 20));
    let expected = entries(format!("{job}\n{job}")).unwrap();
    assert_eq!(expected.len(), 2);
    let lines: [&[u8]; 10] = [
        b"Args = \"gr\xfc\xdfe \0\"",
        br#"Iwd = "C:\dir\""#,
        br#"Files = { "C:\dir\" }"#,
        b"Limit = real(\"INF\")",
        b"Spec = [ RequestCpus = 99; B = [ c = \"x;]y\" ] ]",
        b"Spec = [\n  RequestCpus = 99;\n  JobStatus = 1\n]",
        b"Spec =\n  [\nRequestCpus = 99;\nJobStatus = 1\n  ]",
        b"Args = \"one\n\nRequestCpus = 99\nthree\"",
        b"Args = \"one\rtwo\"",
        &format!("Environment = \"{huge}\"").into_bytes(),
    ];
    let banner = b"\n-- Schedd: ap : <127.0.0.1:9618?... @ 03/02/26 10:00:00\n";
    for odd in lines {
        let (job, end) = (job.as_bytes(), b"\n*** Offset = 0 ClusterId = 1\n");
        let file =
            [banner, odd, b"\n", job, odd, end, job, b"\nTotal for query: 2 jobs\n"].concat();
        assert_eq!(entries(file).as_ref(), Ok(&expected), "{:.60}", odd.escape_ascii().to_string());
    }
    let values: [&[u8]; 7] = [
        b"\"gr\xfc\xdfe\"",
        br#""\ud800 \q \x41""#,
        b"\"tab\t and \x01\"",
        b"[inf, -nan, 1E+999]",
        br#"{"RequestCpus": 99, "a": "}"}"#,
        &["[".repeat(500), "]".repeat(500)].concat().into_bytes(),
        &format!("\"{huge}\"").into_bytes(),
    ];
    for odd in values {
        let ad = [b"[\n{\n  \"Args\": ", odd, b",\n", JSON.as_bytes(), b"}\n]\n"].concat();
        let file = [&ad[..], banner, &ad].concat();
        assert_eq!(entries(file).as_ref(), Ok(&expected), "{:.60}", odd.escape_ascii().to_string());
    }
}

#[test]
fn no_name_that_a_user_chooses_voids_the_job() {
    let user = |name: &str| meta(&format!("AcctGroupUser = \"{name}\""), "user_id").unwrap();
    assert_eq!((user(&"x".repeat(999)).len(), &*user(" "), &*user("a\0b")), (256, "u1", "ab"));
    let latin = entries([long("").as_bytes(), b"Owner = \"m\xfcller\"\n"].concat()).unwrap();
    assert!(
        matches!(&latin[0], Entry::Record(record) if record.meta["user_id"] == ["m\u{fffd}ller"])
    );
}

#[test]
fn a_refusal_names_its_line_and_cause() {
    let without_times = "JobCurrentStartDate | CompletionDate | EnteredCurrentStatus";
    for (text, expected) in [
        (long("GlobalJobId"), "1: the job has no GlobalJobId"),
        (long("RequestCpus"), "1: the job has neither CpusProvisioned nor RequestCpus"),
        (long(without_times), "1: the job has neither CompletionDate nor"),
        (long("Args = \"cut"), "10: a quote opens here and never closes"),
        (long("") + "Dear reader\n", "10: expected `Attribute = value`"),
        (format!("{{{JSON} \"a\": 1}}"), "1: not a job ad: `\"RemoteWallClockTime\": 3600.0 \"a\""),
    ] {
        let error = entries(&text).unwrap_err();
        assert!(error.starts_with(expected), "{expected}: {error}");
    }
}
