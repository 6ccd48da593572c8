//! A real HTCondor pool on loopback, which each test starts for itself.
#![allow(dead_code, reason = "each suite uses a part")]

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;
use crate::tools::htcondor;

/// It is stopped when dropped. Its files are those of the [`Site`], with drop-ins in `config.d`.
pub struct Pool(pub Site);

impl Pool {
    /// With one startd, `localhost`, of 20 static slots unless `config` says otherwise. The pool
    /// also takes the nine ports after `port`.
    pub fn start(port: u16, config: &str) -> Self {
        Self::with_workers(port, config, &[])
    }

    /// With a startd for each Machine name and its own config, in place of `localhost`. A worker
    /// reads `config`, its own, and then the drop-ins in `NAME/config.d`.
    pub fn with_workers(port: u16, config: &str, workers: &[(&str, &str)]) -> Self {
        let pool = Self(Site::new());
        pool.write("config.d/10-pool", config);
        let root = pool.0.path("").display().to_string();
        let mut master = "DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD\n".to_owned();
        for ((name, own), n) in workers.iter().zip(1..) {
            master += &format!(
                "WORKER{n} = $(STARTD)\n\
                 WORKER{n}_ENVIRONMENT = \"CONDOR_CONFIG={root}{name}/condor_config\"\n\
                 DAEMON_LIST = $(DAEMON_LIST) WORKER{n}\n"
            );
            let text = format!(
                "include : {root}condor_config\ninclude : {root}config.d/10-pool\n\
                 LOCAL_CONFIG_DIR = {root}{name}/config.d\nNETWORK_HOSTNAME = {name}\n\
                 EXECUTE = {root}execute/{name}\n\
                 STARTD_ADDRESS_FILE = $(LOG)/.startd_address.{name}\n\
                 WORKER{n}.STARTD_ADDRESS_FILE = $(STARTD_ADDRESS_FILE)\n\
                 STARTD_CLAIM_ID_FILE = $(LOG)/.startd_claim_id.{name}\n\
                 STARTER_LOG = $(LOG)/StarterLog.{name}\n"
            );
            pool.write(&format!("{name}/condor_config"), &text);
            pool.write(&format!("{name}/config.d/10-worker"), own);
            pool.write(&format!("execute/{name}/.keep"), "");
        }
        if !workers.is_empty() {
            let names: String = (1..=workers.len()).map(|n| format!(" WORKER{n}")).collect();
            pool.write("config.d/05-workers", &format!("{master}DC_DAEMON_LIST = +{names}\n"));
        }
        Ran::from(pool.lab("up").env("LAB_PORT", port.to_string()).output().unwrap()).exits(0);
        eventually("every worker has joined", || {
            let machines = pool.lines("condor_status -af Machine");
            workers.iter().all(|(name, _)| machines.iter().any(|machine| machine == name))
        });
        pool
    }

    /// Writes a file that the pool can read: started by root, it runs as another user.
    pub fn write(&self, name: &str, text: &str) {
        self.0.write(name, text);
        for path in std::path::Path::new(name).ancestors() {
            let path = self.0.path("").join(path);
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
        }
    }

    fn lab(&self, verb: &str) -> Command {
        let mut lab = Command::new(repository().join("ci/labs/htcondor-lab"));
        lab.arg(verb).arg(self.0.path("")).env("HTCONDOR_PREFIX", htcondor(""));
        lab
    }

    /// Lets `command` find this pool and its tools. A PATH that it already has comes first.
    pub fn reach(&self, command: Command) -> Command {
        Self::reach_by(self.0.path("condor_config"), command)
    }

    /// Like [`Pool::reach`], as if on that worker.
    pub fn reach_on(&self, worker: &str, command: Command) -> Command {
        Self::reach_by(self.0.path(&format!("{worker}/condor_config")), command)
    }

    fn reach_by(config: PathBuf, mut command: Command) -> Command {
        let own = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path);
        let path = own.map_or_else(|| std::env::var_os("PATH").unwrap(), ToOwned::to_owned);
        let mut path: Vec<PathBuf> = std::env::split_paths(&path).collect();
        // After a site's stand-ins, and before any other HTCondor.
        let place = usize::from(own.is_some());
        path.splice(place..place, ["bin", "sbin"].map(htcondor));
        command.env("PATH", std::env::join_paths(path).unwrap()).env("CONDOR_CONFIG", config);
        command
    }

    /// Runs one of the pool's tools, which may fail. `line` is split at spaces.
    pub fn attempt(&self, line: &str) -> Ran {
        let mut words = line.split_whitespace();
        let mut command = self.reach(Command::new(words.next().unwrap()));
        command.args(words).output().unwrap().into()
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Ran {
        self.attempt(line).exits(0)
    }

    #[track_caller]
    pub fn lines(&self, line: &str) -> Vec<String> {
        self.run(line).stdout.lines().map(str::to_owned).collect()
    }

    /// Queues one cluster of one-core jobs that sleep. Clusters are numbered from 1. `more` is
    /// further lines of the submit file.
    #[track_caller]
    pub fn submit(&self, group: &str, jobs: u32, seconds: u32, more: &str) {
        let job = format!(
            "executable = /bin/sleep\narguments = {seconds}\ntransfer_executable = false\n\
             accounting_group = {group}\naccounting_group_user = alice\n{more}\nqueue {jobs}\n"
        );
        self.write("job", &job);
        self.run(&format!("{} {}", self.0.path("submit").display(), self.0.path("job").display()));
    }

    /// How many jobs of each group run now.
    #[track_caller]
    pub fn running<const N: usize>(&self, groups: [&str; N]) -> [usize; N] {
        let jobs = self.lines("condor_q -allusers -constraint JobStatus==2 -af AcctGroup");
        groups.map(|group| jobs.iter().filter(|job| *job == group).count())
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let _ = self.lab("down").status();
    }
}
