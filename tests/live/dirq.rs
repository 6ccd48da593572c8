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
