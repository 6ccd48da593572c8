//! Oversized and deeply nested input, by each way in. The binary runs under a cap on its memory, so
//! what is not refused early ends in a failed allocation, or never.

mod files;
mod peers;
mod yaml;

use std::process::Command;

use crate::support::*;

const MEMORY: u64 = 400 << 20;
const PROCESSOR_SECONDS: u32 = 60;

impl Site {
    fn capped(&self, line: &str) -> Command {
        let (plain, mut capped) = (self.command(line), Command::new("prlimit"));
        capped.args([format!("--data={MEMORY}"), format!("--cpu={PROCESSOR_SECONDS}")]);
        capped.arg("--core=0").arg(plain.get_program()).args(plain.get_args());
        for (name, value) in plain.get_envs() {
            match value {
                Some(value) => capped.env(name, value),
                None => capped.env_remove(name),
            };
        }
        capped.current_dir(self.path(""));
        capped
    }

    #[track_caller]
    fn refuses(&self, line: &str, reason: &str) {
        Ran::from(self.capped(line).output().unwrap()).exits(1).says(reason);
    }

    /// `start`, then NULs up to 8 GiB, which take no room on disk.
    fn write_huge(&self, name: &str, start: &str) {
        self.write(name, start);
        let file = std::fs::File::options().write(true).open(self.path(name));
        file.unwrap().set_len(8 << 30).unwrap();
    }
}

fn numbered(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}
