//! The synthetic sites: their policies, their clusters, and who submits what.

use anyhow::Result;
use fairsync_engine::source::{Accepted, Loaded};
use fairsync_model::{Revision, Span, Time};
use fairsync_policy::digest;
use fairsync_simulator::Resources;

/// How long a past the demo begins with.
pub const PAST: Span = Span::days(60);

macro_rules! shipped {
    ($directory:literal, $name:literal) => {
        ($name, include_str!(concat!("../../../../../examples/", $directory, "/", $name)))
    };
}

pub struct Example {
    pub site: &'static str,
    /// The site's own comes first.
    pub files: &'static [(&'static str, &'static str)],
    /// Those with a scheduler. Any other starts a job as it arrives.
    pub clusters: &'static [(&'static str, Resources)],
    pub streams: &'static [Stream],
    /// An edit of the policy that is worth a try.
    pub suggestion: &'static str,
}

/// One group's jobs on one cluster.
pub struct Stream {
    pub site_id: &'static str,
    pub group: &'static str,
    /// Each with the percentage of their cores that they keep busy.
    pub users: &'static [(&'static str, i64)],
    pub cores: i64,
    pub gpus: i64,
    /// The mean chance of a new job in an hour.
    pub odds: f64,
}

const fn stream(
    (site_id, group): (&'static str, &'static str),
    users: &'static [(&'static str, i64)],
    (cores, gpus): (i64, i64),
    odds: f64,
) -> Stream {
    Stream { site_id, group, users, cores, gpus, odds }
}

/// Every group asks for more than its share, so the order of the queues decides.
pub const CAMPUS: Example = Example {
    site: "campus",
    files: &[
        shipped!("campus", "campus.yaml"),
        shipped!("campus", "uni.yaml"),
        shipped!("campus", "medicine.yaml"),
    ],
    clusters: &[
        ("cpu", Resources { cores: 2_048, memory: 8_192 << 10, gpus: 0 }),
        ("gpu", Resources { cores: 256, memory: 2_048 << 10, gpus: 32 }),
    ],
    streams: &[
        stream(("cpu", "hep"), &[("hep1", 96), ("hep2", 91), ("hep3", 78)], (128, 0), 0.85),
        stream(("cpu", "astro"), &[("astro1", 88), ("astro2", 70)], (64, 0), 0.8),
        stream(("cpu", "chemistry"), &[("chem1", 93), ("chem2", 22)], (128, 0), 0.7),
        stream(("cpu", "genomics"), &[("gen1", 64), ("gen2", 81)], (64, 0), 0.75),
        stream(("cpu", "pathology"), &[("path1", 85)], (64, 0), 0.3),
        stream(("gpu", "mri"), &[("mri1", 55), ("mri2", 72)], (32, 4), 0.5),
        stream(("gpu", "pathology"), &[("path1", 60), ("path2", 48)], (16, 2), 0.6),
        stream(("gpu", "hep"), &[("hep2", 66)], (16, 2), 0.4),
        stream(("gpu", "chemistry"), &[("chem1", 74)], (16, 2), 0.3),
    ],
    suggestion: "Give a group another `share`, or more `hours`",
};

/// What a directory holds that an earlier release's demo has made.
pub const FREIBURG: Example = Example {
    site: "freiburg",
    files: &[shipped!("freiburg", "freiburg.yaml")],
    clusters: &[("atlas-bfg", Resources { cores: 3_400, memory: 13_600 << 10, gpus: 0 })],
    streams: &[
        stream(("nemo", "atlher"), &[("her1", 90)], (80, 0), 0.65),
        stream(("nemo", "atljak"), &[("jak1", 90)], (80, 0), 0.5),
        stream(("nemo", "atlsch"), &[("sch1", 90)], (80, 0), 0.4),
        stream(("nemo", "atlpr"), &[("pr1", 90)], (80, 0), 0.2),
        stream(("bfg", "atlher"), &[("her1", 90)], (128, 0), 0.8),
        stream(("bfg", "atljak"), &[("jak1", 85)], (128, 0), 0.8),
        stream(("bfg", "atlsch"), &[("sch1", 70)], (128, 0), 0.8),
        stream(("bfg", "atlpr"), &[("pr1", 60)], (128, 0), 0.6),
    ],
    suggestion: "Try `kind: balance`",
};

impl Example {
    /// Without the pointers to a schema in the repository. The grants begin when the past does, so
    /// that the demo is equally far into their period on any day.
    pub fn policy(&self, present: Time) -> Vec<(&'static str, String)> {
        let grants = format!("quarter, from: {}", (present - PAST.delta()).date_naive());
        let file = |&(name, text): &(&'static str, &str)| {
            let lines = text.lines().filter(|line| !line.starts_with("# yaml-language-server"));
            let text: String = lines.flat_map(|line| [line, "\n"]).collect();
            (name, text.replace("quarter, from: 2026-01-01", &grants))
        };
        self.files.iter().map(file).collect()
    }
}

pub fn accept(subject: &str, files: Vec<(&str, String)>) -> Result<Accepted> {
    let files: std::collections::BTreeMap<_, _> =
        files.into_iter().map(|(name, text)| (name.to_owned(), text)).collect();
    // As for a directory, so that the daemon finds the last one unchanged.
    let id = digest(files.iter().flat_map(|(name, text)| [name, text]));
    let revision = Revision { id, author: None, subject: Some(subject.to_owned()), files };
    Ok(Loaded::from(revision).accept(None)?)
}
