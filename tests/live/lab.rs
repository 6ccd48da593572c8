//! The one Slurm lab, which tests take in turns.

use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::support::{GROUPS, Ran, Site, repository, sh};

static TURN: Mutex<()> = Mutex::new(());

pub struct Lab(#[expect(dead_code, reason = "held for the turn")] MutexGuard<'static, ()>);

impl Lab {
    /// The lab with its controller up, and its partitions as slurm.conf has them.
    pub fn take() -> Self {
        let lab = Self(TURN.lock().unwrap_or_else(PoisonError::into_inner));
        lab.control("start_accounting");
        lab.control("start_controller");
        for group in GROUPS {
            sh(&format!(
                "scontrol update PartitionName={group} PriorityJobFactor=1 PriorityTier=1"
            ));
        }
        lab
    }

    pub fn control(&self, verb: &str) {
        let directory =
            std::env::var("LAB_DIR").expect("no Slurm lab is running; use ci/test --live");
        Ran::from(
            Command::new(repository().join("ci/labs/slurm-lab"))
                .args([verb, &directory])
                .output()
                .unwrap(),
        )
        .exits(0);
    }

    /// A field of each group's partition.
    pub fn partitions(&self, field: &str) -> [u32; 4] {
        let all = sh("scontrol -o show partition");
        GROUPS.map(|group| {
            let line = all
                .lines()
                .find(|line| line.starts_with(&format!("PartitionName={group} ")))
                .unwrap();
            line.split(' ')
                .find_map(|pair| pair.strip_prefix(&format!("{field}=")))
                .unwrap()
                .parse()
                .unwrap()
        })
    }

    pub fn factors(&self) -> [u32; 4] {
        self.partitions("PriorityJobFactor")
    }

    /// Makes the site's commands note each call of a Slurm client in `calls`, and pass it on.
    pub fn watch_calls(&self, site: &Site) {
        for client in ["scontrol", "sacctmgr", "sinfo"] {
            let (real, log) = (sh(&format!("which {client}")), site.path("calls"));
            site.script(
                client,
                &format!("echo \"{client} $*\" >> {}\nexec {} \"$@\"", log.display(), real.trim()),
            );
        }
    }
}
