//! A real Slurm with GPUs, for a test that needs a slurm.conf or accounts of its own.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::*;

const GPUS: &str = "GresTypes=gpu\nAccountingStorageTRES=gres/gpu,gres/gpu:a100\n\
    NodeName=DEFAULT Gres=gpu:a100:2,gpu:t4:2\n";

/// It is stopped when dropped. Its files are those of the [`Site`].
pub struct OwnSlurm(pub Site);

impl OwnSlurm {
    /// It also takes the 29 ports after `port`. `accounts` is for `sacctmgr load`.
    pub fn start(port: u16, config: &str, accounts: &str) -> Self {
        Self::named("lab", port, config, accounts)
    }

    pub fn named(name: &str, port: u16, config: &str, accounts: &str) -> Self {
        let lab = Self(Site::new());
        std::fs::set_permissions(lab.0.path(""), PermissionsExt::from_mode(0o755)).unwrap();
        // Slurm counts a GPU for each file.
        (0..4).for_each(|n| lab.0.write(&format!("gpu{n}"), ""));
        let file = lab.0.path("gpu").display().to_string();
        let gres =
            format!("Name=gpu Type=a100 File={file}[0-1]\nName=gpu Type=t4 File={file}[2-3]\n");
        lab.0.write("gres.conf", gres);
        lab.0.write("extra.conf", format!("{GPUS}{config}"));
        let mut up = lab.lab("up");
        up.env("LAB_CLUSTER", name);
        Ran::from(up.env("LAB_PORT", port.to_string()).env("LAB_CPUS", "16").output().unwrap())
            .exits(0);
        lab.0.write("accounts", format!("Cluster - '{name}'\n{accounts}"));
        lab.sh("sacctmgr -iQ load file=accounts");
        lab
    }

    fn lab(&self, verb: &str) -> Command {
        let mut lab = Command::new(repository().join("ci/labs/slurm-lab"));
        lab.arg(verb).arg(self.0.path(""));
        lab
    }

    pub fn restart_controller(&self) {
        for verb in ["stop_controller", "start_controller"] {
            Ran::from(self.lab(verb).output().unwrap()).exits(0);
        }
    }

    fn reach(&self, command: &mut Command) -> Ran {
        command.env("SLURM_CONF", self.0.path("slurm.conf")).output().unwrap().into()
    }

    /// Runs a shell's line, which must succeed.
    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        self.reach(Command::new("sh").args(["-ec", line]).current_dir(self.0.path("")))
            .exits(0)
            .stdout
    }

    /// A host that governs it as the cluster `lab`, with this `allow`.
    pub fn host(&self, source: &str, allow: &str) -> Site {
        let conf = self.0.path("slurm.conf").display().to_string();
        Site::host(source, &format!("clusters: {{lab: {{slurm_conf: {conf}, allow: [{allow}]}}}}"))
    }

    /// Associations with their own values, a line each and sorted. `words` are for `sacctmgr show assoc`.
    pub fn associations(&self, words: &str) -> Vec<String> {
        let all = self.sh(&format!("sacctmgr -nP show assoc WOPLimits WithRawQOSLevel {words}"));
        let mut lines: Vec<_> = all.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    }

    pub fn fairsync(&self, line: &str) -> Ran {
        self.reach(&mut self.0.command(line))
    }
}

impl Drop for OwnSlurm {
    fn drop(&mut self) {
        let _ = self.lab("down").status();
    }
}
