//! A site with a past, for its pages.

use fairsync_model::{Span, now, stamp};

use super::daemon::{DIRECTORY, FROM_USAGE, file_policy};
use super::{GROUPS, Site};

pub const HOSTILE: &str = "\"></svg><script>alert(1)<&script>?a=b#c";

pub fn days_ago(days: u32) -> String {
    stamp(now() - Span::days(days).delta())
}

/// Each run is a group, a cluster, cores, and how many days ago its one day began.
pub fn runs<'a>(runs: impl IntoIterator<Item = (&'a str, &'a str, usize, u32)>) -> String {
    let today = now().timestamp();
    let row = |(group, cluster, cores, ago): (&str, &str, usize, u32)| {
        let start = today - i64::from(ago) * 86_400;
        format!("{group},{cluster},{cores},{start},{}\n", start + 86_400)
    };
    let rows: String = runs.into_iter().map(row).collect();
    format!("group_id,site_id,cores,start_time,stop_time\n{rows}")
}

/// The policy of [`Site::with_past`], with [`HOSTILE`] as the first group's and the rule's name.
pub fn hostile_policy() -> String {
    file_policy(&[&format!("{FROM_USAGE}, objects: {{'{HOSTILE}': atlher}}")])
        .replace("atlher: {}", &format!("'{HOSTILE}': {{match: {{group_id: atlher}}}}"))
        .replace("name: rule1", "name: '<img src=x>'")
}

impl Site {
    /// `atlher` had given 75% six days ago, when a plan was applied, and has given 37.5% by now.
    /// It consumed 20%.
    pub fn with_past(http: &str, policy: &str) -> Self {
        let site = Self::on_files(DIRECTORY, http);
        site.write("policy/lab.yaml", policy);
        let [first, second, third, _] = GROUPS;
        site.apply_past(&runs([
            (first, "nemo", 3, 9),
            (second, "nemo", 1, 9),
            (second, "nemo", 4, 3),
            (first, "bfg", 1, 9),
            (third, "bfg", 4, 9),
        ]));
        site
    }

    pub fn with_many_groups(http: &str, number: usize) -> Self {
        let site = Self::on_files(DIRECTORY, http);
        let names: Vec<_> = (1..=number).map(|n| format!("experiment-{n:03}")).collect();
        names.iter().for_each(|name| site.write(&format!("queues/{name}"), "1"));
        site.script("show", "cd queues && grep . * | tr : ' '");
        let four = GROUPS.map(|group| format!("{group}: {{}}")).join(", ");
        let all = names.join(": {}, ") + ": {}";
        site.write("policy/lab.yaml", file_policy(&[FROM_USAGE]).replace(&four, &all));
        let jobs = names.iter().zip(1..).flat_map(|(name, n)| {
            [(&**name, "nemo", 3_000 / n, 9), (&**name, "bfg", 1 + n % 7, 9)]
        });
        site.apply_past(&runs(jobs));
        site
    }

    fn apply_past(&self, records: &str) {
        self.write("records", records);
        self.operate("import records").exits(0);
        self.operate(&format!("apply --at {}", days_ago(6))).exits(0);
    }
}
