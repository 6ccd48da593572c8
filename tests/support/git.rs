//! A bare `remote.git` and a checkout `work` that pushes to it, driven by the real git.

use std::process::Command;

use super::{Ran, Site};

impl Site {
    /// Runs git in `work`, with no settings of this machine's user. `line` is split at spaces.
    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        if !self.path("work/.git").exists() {
            std::fs::create_dir_all(self.path("work")).unwrap();
            for line in [
                "init -q --bare -b main ../remote.git",
                "init -q -b main",
                "remote add origin ../remote.git",
            ] {
                self.run_git(line);
            }
        }
        self.run_git(line)
    }

    #[track_caller]
    fn run_git(&self, line: &str) -> String {
        let mut git = Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .current_dir(self.path("work"));
        git.args([
            "-c",
            "user.name=Test Author",
            "-c",
            "user.email=author@example.org",
            "-c",
            "gpg.format=ssh",
        ]);
        Ran::from(git.args(line.split_whitespace()).output().unwrap())
            .exits(0)
            .stdout
            .trim()
            .to_owned()
    }

    /// Commits all that is in `work`, force-pushes it, and gives the commit's id.
    #[track_caller]
    pub fn push_all(&self, commit_flags: &str) -> String {
        self.git("add -A");
        self.git(&format!("commit -q --allow-empty -m change {commit_flags}"));
        self.git("push -q --force origin HEAD");
        self.git("rev-parse HEAD")
    }

    #[track_caller]
    pub fn push(&self, policy: &str) -> String {
        self.write("work/policies/lab.yaml", policy);
        self.push_all("")
    }
}
