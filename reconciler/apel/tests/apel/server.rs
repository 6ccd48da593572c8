//! A double of APEL's server. It panics on whatever the real one rejects, and keeps the last record
//! of each key.

use std::collections::BTreeMap;

use fairsync_apel::Month;
use fairsync_model::Time;

pub type Row = BTreeMap<String, String>;

const WHO: &str = "GlobalUserName VO VOGroup VORole SubmitHost NodeCount Processors";

#[derive(Default)]
pub struct Server {
    pub summaries: BTreeMap<String, Row>,
    pub jobs: BTreeMap<String, Row>,
    pub syncs: BTreeMap<String, Row>,
}

/// The number in a field, with or without a benchmark's braces.
pub fn number<T: std::str::FromStr<Err: std::fmt::Debug>>(row: &Row, key: &str) -> T {
    row[key].rsplit(' ').next().unwrap().trim_end_matches('}').parse().unwrap()
}

fn benchmark(row: &Row, key: &str) -> String {
    let name = row[key].strip_prefix('{').unwrap().split_once(": ").unwrap().0.to_lowercase();
    assert!(row[key].ends_with('}') && ["hepscore23", "hepspec", "si2k"].contains(&&*name));
    name
}

fn key(row: &Row, fields: &str) -> String {
    let value = |field| row.get(field).map_or(String::new(), |value| value.to_lowercase());
    fields.split(' ').map(value).collect::<Vec<_>>().join("\n")
}

fn check_keys(row: &Row, required: &str, optional: &str) {
    required.split(' ').for_each(|key| assert!(row.contains_key(key), "no {key} in {row:?}"));
    for (key, value) in row {
        assert!(required.split(' ').chain(optional.split(' ')).any(|known| known == key), "{key}");
        assert!(value.len() <= 255 && !["", "none", "null"].contains(&&*value.to_lowercase()));
        if key.contains("Duration") || key.ends_with("Time") || key.contains("Count") {
            assert!(number::<i64>(row, key) >= 0);
        }
        assert!(!key.starts_with("Infrastructure") || ["grid", "local"].contains(&&**value));
    }
}

impl Server {
    pub fn load(&mut self, message: &str, now: Time) {
        assert!(message.is_ascii(), "{message}");
        let (header, body) = message.split_once('\n').unwrap();
        let records: Vec<&str> = body.strip_suffix("%%\n").unwrap().split("%%").collect();
        assert!(records.len() <= 1_000);
        for record in records {
            let lines = record.strip_prefix('\n').unwrap_or(record).lines();
            let pairs: Vec<_> = lines.map(|line| line.split_once(": ").unwrap()).collect();
            let row: Row = pairs.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
            assert_eq!(row.len(), pairs.len(), "a key comes twice in {record}");
            match header {
                "APEL-normalised-summary-message: v0.4" => self.summary(row, now),
                "APEL-individual-job-message: v0.4" => self.job(row, now),
                "APEL-sync-message: v0.1" => {
                    check_keys(&row, "Site SubmitHost Month Year NumberOfJobs", "");
                    assert!(month(&row) <= Month::of(now));
                    self.syncs.insert(key(&row, "Site SubmitHost Month Year"), row);
                }
                other => panic!("unknown header {other}"),
            }
        }
    }

    fn summary(&mut self, row: Row, now: Time) {
        let required = "Site Month Year WallDuration CpuDuration NumberOfJobs NodeCount Processors \
                        NormalisedWallDuration NormalisedCpuDuration";
        check_keys(&row, required, &format!("{WHO} Infrastructure EarliestEndTime LatestEndTime"));
        let kind = benchmark(&row, "NormalisedWallDuration");
        assert_eq!(kind, benchmark(&row, "NormalisedCpuDuration"));
        assert!(month(&row) <= Month::of(now));
        for end in
            ["EarliestEndTime", "LatestEndTime"].into_iter().filter(|end| row.contains_key(*end))
        {
            assert_eq!(Month::of(Time::from_timestamp(number(&row, end), 0).unwrap()), month(&row));
        }
        self.summaries
            .insert(key(&row, &format!("Site Month Year Infrastructure {WHO}")) + &kind, row);
    }

    fn job(&mut self, row: Row, now: Time) {
        let required =
            "Site SubmitHost LocalJobId StartTime EndTime WallDuration CpuDuration ServiceLevel";
        check_keys(&row, required, &format!("{WHO} InfrastructureType"));
        benchmark(&row, "ServiceLevel");
        for key in ["CpuDuration", "WallDuration", "Processors"] {
            number::<i32>(&row, key);
        }
        let end = number::<i64>(&row, "EndTime");
        assert!(number::<i64>(&row, "StartTime") <= end && end <= now.timestamp() + 2 * 86_400);
        self.jobs.insert(key(&row, "Site LocalJobId EndTime"), row);
    }

    /// The jobs that count, by site and VO.
    pub fn counts(&self) -> Vec<String> {
        let mut counts = BTreeMap::<_, u64>::new();
        let summed = self.summaries.values().map(|row| (row, number(row, "NumberOfJobs")));
        for (row, jobs) in
            summed.chain(self.jobs.values().map(|row| (row, 1))).filter(|row| row.1 > 0)
        {
            *counts.entry(format!("{} {}", row["Site"], row["VO"])).or_default() += jobs;
        }
        counts.iter().map(|(who, jobs)| format!("{who} {jobs}")).collect()
    }
}

pub fn month(row: &Row) -> Month {
    Month { year: number(row, "Year"), number: number(row, "Month") }
}
