//! A site with a past, for its pages.

use fairsync_model::{Span, now, stamp};

use super::daemon::{DIRECTORY, Daemon, FROM_USAGE, file_policy};
use super::{GROUPS, Site, eventually};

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

/// Fairshare and grants for these groups, on [`super::daemon::FILE_CLUSTER`].
pub fn tree_policy(groups: &str) -> String {
    format!(
        "version: 1\nsite: lab\ngroups: {{\n  {groups}}}\nclusters: {{bfg: {{kind: command}}}}\nrules:
  - {{name: fair, kind: fairshare, target: bfg, set: queue.weight, window: 14d, total: 1000000}}
  - {{name: bank, kind: grants, target: bfg, set: queue.weight}}\n"
    )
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

    /// In a dry run: 3,000 projects with grants, under so many faculties or under none.
    pub fn with_3000_groups(http: &str, faculties: usize) -> Self {
        let site = Self::on_files(DIRECTORY, &format!("{http}\nmode: dry-run\n"));
        site.write("host.yaml", site.read("host.yaml").replace("interval: 1s", "interval: 1h"));
        let names: Vec<_> = (1..=3_000).map(|n| format!("project-{n:04}")).collect();
        let project = |(name, n): (&String, usize)| {
            let grant = format!("{{hours: {}, from: {}}}", 100 + n % 900, date(20));
            format!("{name}: {{share: {}, grants: [{grant}]}}", 1 + n % 5)
        };
        let mut groups: Vec<_> = names.iter().zip(1..).map(project).collect();
        let mut objects = names.clone();
        if let Some(each) = 3_000_usize.checked_div(faculties) {
            let faculty = |(own, n): (&[String], usize)| {
                format!("faculty-{n}: {{subgroups: {{\n  {}}}}}", own.join(",\n  "))
            };
            groups = groups.chunks(each).zip(1..).map(faculty).collect();
            objects.extend((1..=faculties).map(|n| format!("faculty-{n}")));
        }
        site.write("values", objects.join(" 1\n") + " 1\n");
        site.script("show", "[ ! -e down ] && cat values");
        site.write("policy/lab.yaml", tree_policy(&groups.join(",\n  ")));
        let jobs = names.iter().zip(1..).map(|(name, n)| (&**name, "bfg", 1 + n % 13, 3));
        site.write("records", runs(jobs));
        site.operate("import records").exits(0);
        site
    }

    fn apply_past(&self, records: &str) {
        self.write("records", records);
        self.operate("import records").exits(0);
        let host = self.read("host.yaml");
        self.write("host.yaml", host.replace("mode: dry-run", ""));
        self.operate(&format!("apply --at {}", days_ago(6))).exits(0);
        self.write("host.yaml", host);
    }
}

/// The words of a page, one space apart.
pub fn words(page: &str) -> String {
    let body = page.split_once("<body>").map_or(page, |(_, body)| body);
    let texts = body.split('<').map(|part| part.split_once('>').map_or(part, |(_, text)| text));
    texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn shows(daemon: &Daemon, path: &str, text: &str) -> String {
    /// Tells what the page said, if the wait is in vain.
    struct Last(String);
    impl Drop for Last {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("--- page\n{}", words(&self.0));
            }
        }
    }
    let mut last = Last(String::new());
    eventually(&format!("{path} shows {text:?}"), || {
        last.0 = daemon.get(path).1;
        words(&last.0).contains(text)
    });
    last.0.clone()
}

/// Where the first link with this text leads.
#[track_caller]
pub fn link(page: &str, text: &str) -> String {
    let before = page.split_once(&format!("\">{text}</a>")).unwrap().0;
    let address = before.rsplit_once("href=\"").unwrap().1.split(['"', '#']).next().unwrap();
    format!("/{}", address.trim_start_matches("./").replace("&amp;", "&"))
}

/// The date so many days ago.
pub fn date(days: u32) -> String {
    days_ago(days)[..10].to_owned()
}

/// The plot whose title begins so.
#[track_caller]
pub fn plot<'a>(page: &'a str, title: &str) -> &'a str {
    let start = page.split_once(&format!("<figcaption>{title}"));
    start
        .unwrap_or_else(|| panic!("no plot {title:?} in {page}"))
        .1
        .split_once("</figure>")
        .unwrap()
        .0
}

/// Where a plot's line with this label begins, from 0 to 1000 across its range.
#[track_caller]
pub fn line_start(plot: &str, label: &str) -> f64 {
    let before = plot
        .split_once(&format!("\"><title>{label}</title>"))
        .unwrap_or_else(|| panic!("{plot}"))
        .0;
    before.rsplit_once("d=\"M").unwrap().1.split(' ').next().unwrap().parse().unwrap()
}
