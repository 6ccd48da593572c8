//! The queue, read by the library that APEL's SSM reads it with.

use std::process::Command;

use crate::support::apel::{POLICY, jobs, messages};
use crate::support::{Ran, Site};
use crate::tools::tool;

const TAKE_ALL: &str = "
from dirq.QueueSimple import QueueSimple
queue = QueueSimple('queue')
for name in queue:
    assert queue.lock(name)
    print(queue.get(name).decode('ascii'), end='')
    queue.remove(name)
queue.purge()
";

#[test]
fn dirq_reads_every_message_in_order_and_leaves_the_queue_usable() {
    let site = Site::with(POLICY, &jobs(0..1_500, "2026-05-10T12:00:00Z"));
    let python = tool("dirq/bin/python");
    for _ in 0..2 {
        site.run("apel --policy policy --ledger ledger.db --month 2026-05 --out queue").exits(0);
        let written = messages(&site);
        let read = Command::new(&python).args(["-c", TAKE_ALL]).current_dir(site.path("")).output();
        assert_eq!(
            (written.len(), Ran::from(read.unwrap()).exits(0).stdout),
            (3, written.concat())
        );
    }
}

/// As root would, and as a user would who shares only a group with the sender.
#[test]
fn a_sender_that_is_another_user_can_lock_and_take_every_message() {
    let protection = std::fs::read_to_string("/proc/sys/fs/protected_hardlinks").unwrap();
    assert_eq!(protection.trim(), "1", "the test needs fs.protected_hardlinks");
    let (writer, sender) = (
        "--reuid 61001 --regid 61001 --groups 61002",
        "--reuid 61002 --regid 61002 --clear-groups",
    );
    for (writer, mode) in [("", "755"), (writer, "770"), (writer, "3770")] {
        let site = Site::with(POLICY, &jobs(0..2, "2026-05-10T12:00:00Z"));
        let shell = |user: &str, script: &str| {
            let mut shell = Command::new("setpriv");
            shell
                .args(user.split_whitespace())
                .args(["sh", "-ec", script])
                .current_dir(site.path(""));
            Ran::from(shell.output().unwrap()).exits(0).stdout
        };
        site.write("take.py", TAKE_ALL);
        // Neither user may reach root's files.
        let (binary, library) = (env!("CARGO_BIN_EXE_fairsync"), tool("dirq/lib"));
        shell(
            "",
            &format!(
                "cp {binary} .; cp -r {}/*/site-packages/dirq .; chmod -R a+rwX .; install -d -o 61002 -g 61002 -m {mode} queue",
                library.display()
            ),
        );
        let send = "umask 077; ./fairsync apel --policy policy --ledger ledger.db --month 2026-05 --out queue";
        shell(writer, send);
        // These two are stuck, as the sender may only read them.
        shell("", "chmod 644 queue/*/*");
        shell(writer, send);
        let written = messages(&site);
        assert_eq!(
            (written.len(), shell(sender, "/usr/bin/python3 take.py")),
            (4, written.concat())
        );
        assert_eq!(messages(&site), [""; 0]);
    }
}
