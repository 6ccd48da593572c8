//! What can happen to a site between two cycles.

use fairsync_engine::source::Loaded;
use fairsync_model::Value;
use fastrand::Rng;

use crate::cluster::Fault;
use crate::slot::*;
use crate::world::HOUR;

/// Times are in seconds.
#[derive(Clone, Debug)]
pub enum Event {
    Commit,
    BadCommit(Flaw),
    /// The branch is reset to an earlier good commit.
    ForcePush,
    /// Without `ended_ago`, it runs until the faults stop.
    Job {
        cluster: &'static str,
        group: &'static str,
        cores: i64,
        ran: i64,
        ended_ago: Option<i64>,
    },
    Drift(Key, Value),
    /// The cluster goes back to the values of its config file.
    Forget(&'static str),
    Resize {
        cores: i64,
        idle: i64,
    },
    Break(&'static str, Fault),
    Heal,
    Restart {
        source_is_up: bool,
    },
    /// The daemon dies once this many more writes are out, or else at its next read-back.
    KillAfter(usize),
    Suspend {
        rule: Option<&'static str>,
        lasts: Option<i64>,
    },
    Resume,
    /// How far the daemon's clock is from the true time.
    Skew(i64),
    /// For one commit, its cycle and a run of retention, the clock is over a year ahead. Two commits
    /// later, the operator goes back by so many cycles.
    Slip(usize),
    /// The order comes while a write is in flight, once this many more are out.
    Interrupt(usize, Order),
    /// To the end of the cycle so many before the last.
    Rollback {
        cycles: usize,
        rule: Option<&'static str>,
    },
    /// In the next cycle, the ledger takes only so many more rows.
    DiskFull(u32),
    /// The daemon starts, and in its first cycle cannot read the records.
    Unreadable,
    /// The daemon runs a cycle and retention in `dry-run`.
    DryRun,
    /// A job of so many days ago is reported, and retention runs.
    Retain(i64),
    /// A reader asks for sums by names that no record has.
    Mistype,
    /// The node goes down, or comes back.
    Reboot(&'static str),
    /// An owner's jobs need so many nodes.
    Demand(&'static str, usize),
    /// Someone moves a project's account, and takes a user out of it.
    Meddle(&'static str, &'static str),
    /// A project's jobs begin, or end.
    Work(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// The site, for so long.
    Suspend(i64),
    /// As on SIGTERM.
    Stop,
}

impl Event {
    pub fn random(rng: &mut Rng, slots: &[Slot]) -> Self {
        let key = Key { slot: pick(rng, slots), group: pick(rng, &GROUPS) };
        let cluster = if key.slot.is_pulled() { pick(rng, &TARGETS) } else { key.slot.cluster };
        match rng.u8(..40) {
            0..9 => Self::Commit,
            9..12 => Self::BadCommit(pick(rng, &Flaw::ALL)),
            12 => Self::ForcePush,
            13..17 => Self::job(rng),
            17..21 if !key.slot.is_pulled() => Self::Drift(key, any_value(rng, key)),
            17..21 => Self::job(rng),
            21 => Self::Forget(cluster),
            22 => Self::Resize { cores: pick(rng, &[0, 400, 900, 1200]), idle: rng.i64(0..400) },
            23..29 => Self::Break(cluster, Fault::random(rng, key)),
            29..31 => Self::Heal,
            31 => Self::Restart { source_is_up: rng.bool() },
            32..35 => Self::KillAfter(rng.usize(..4)),
            35 => Self::Suspend {
                rule: rng.bool().then_some(key.slot.rule),
                lasts: (!one_in(rng, 4)).then(|| rng.i64(60..2 * HOUR)),
            },
            36 => Self::Resume,
            _ => Self::Skew(pick(rng, &[-1, 1]) * pick(rng, &[0, 90, HOUR, 5 * HOUR, 100 * HOUR])),
        }
    }

    /// One that concerns the operator, the ledger, nodes or accounts.
    pub fn further(rng: &mut Rng, slots: &[Slot]) -> Self {
        let key = Key { slot: pick(rng, slots), group: pick(rng, &GROUPS) };
        match rng.u8(..32) {
            0..2 => Self::Slip(rng.usize(1..5)),
            2..5 => Self::Interrupt(rng.usize(..2), Order::Suspend(rng.i64(60..HOUR))),
            5..7 => Self::Interrupt(rng.usize(..2), Order::Stop),
            7..11 => Self::Rollback {
                cycles: rng.usize(1..5),
                rule: one_in(rng, 4).then_some(key.slot.rule),
            },
            11..15 => Self::DiskFull(rng.u32(..12)),
            15 => Self::Unreadable,
            16 => Self::DryRun,
            17..19 => Self::Retain(pick(rng, &[5, 70, 120])),
            19 => Self::Mistype,
            20 => Self::Reboot(pick(rng, &NODES)),
            21..25 => Self::Demand(pick(rng, &OWNERS), rng.usize(..5)),
            25..27 => Self::Meddle(pick(rng, &PROJECTS), pick(rng, &USERS)),
            27 => Self::Work(pick(rng, &PROJECTS)),
            28 => Self::Suspend { rule: Some(pick(rng, &[LEND, TEAMS])), lasts: Some(HOUR) },
            29 => Self::Break(FARM, Fault::Down),
            _ => Self::Break(HPC, Fault::random(rng, key)),
        }
    }

    pub fn job(rng: &mut Rng) -> Self {
        Self::Job {
            cluster: pick(rng, &["lender", "slurm"]),
            group: pick(rng, &GROUPS),
            cores: rng.i64(1..2000),
            ran: rng.i64(60..3 * HOUR),
            ended_ago: pick(rng, &[None, Some(0), Some(HOUR), Some(30 * HOUR)]),
        }
    }
}

/// One that a cluster might hold, often outside the rules' ranges.
pub fn any_value(rng: &mut Rng, key: Key) -> Value {
    if key.slot == LIMIT && one_in(rng, 3) {
        return Value::parse("unlimited");
    }
    Value::whole(rng.i64(0..=1100))
}

/// What makes a commit bad. The rest of it is valid, and differs from the policy in force.
#[derive(Clone, Copy, Debug)]
pub enum Flaw {
    NotYaml,
    UnknownKey,
    DuplicateKey,
    FaultyRule,
    FaultyOverride,
    CutShort,
    Emptied,
    Deleted,
    OtherSite,
    Unsigned,
}

impl Flaw {
    pub const ALL: [Self; 10] = [
        Self::NotYaml,
        Self::UnknownKey,
        Self::DuplicateKey,
        Self::FaultyRule,
        Self::FaultyOverride,
        Self::CutShort,
        Self::Emptied,
        Self::Deleted,
        Self::OtherSite,
        Self::Unsigned,
    ];

    pub fn spoil(self, commit: &mut Loaded) {
        let files = &mut commit.revision.files;
        let text = files.values_mut().next().unwrap();
        match self {
            Self::NotYaml => text.push_str("<<<<<<< HEAD\n"),
            Self::UnknownKey => text.push_str("overides: []\n"),
            Self::DuplicateKey => text.push_str("rules: []\n"),
            Self::FaultyRule => {
                let rule = "{name: odd, kind: contribution, ubs: lender, window: 1d, obs: slurm, \
                    set: qos.priority, p_min: 9, p_max: 1},";
                *text = text.replace("rules: [", &format!("rules: [{rule}"));
            }
            Self::FaultyOverride => {
                *text = text.replace("overrides: [", "overrides: [{rule: no, group: a, value: 1},");
            }
            Self::CutShort => text.truncate(text.find("rules:").unwrap()),
            Self::Emptied => text.clear(),
            Self::Deleted => files.clear(),
            Self::OtherSite => *text = text.replace(&format!("site: {SITE}"), "site: other"),
            Self::Unsigned => commit.refused = Some("no trusted key has signed it".to_owned()),
        }
    }
}
