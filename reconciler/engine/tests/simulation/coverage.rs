//! How often each thing happened, so that a run cannot pass by doing nothing.

use std::collections::BTreeMap;
use std::fmt;

use fairsync_model::Plan;

/// Every run must meet these.
pub const COMMON: &[&str] = &[
    "cycle",
    "commit adds a rule",
    "commit rewrites a rule",
    "commit removes a rule",
    "commit adds an override",
    "force push",
    "record",
    "late record",
    "open record",
    "drift",
    "cluster forgets",
    "pool is resized",
    "clock jumps back",
    "clock jumps ahead",
    "rule is suspended",
    "site is suspended",
    "resumed",
    "restart on a good commit",
    "restart on a bad commit",
    "restart without the source",
    "killed among the writes",
    "killed before the read-back",
    "cluster is down",
    "observation hangs",
    "setting is unreadable",
    "object is missing",
    "write arrives",
    "write is cut off",
    "write is refused",
    "one group's write is refused",
    "write is accepted and lost",
    "write hangs",
    "write arrives late",
    "write cannot be read back",
    "value is published",
    "released without a write",
    "contribution sets range",
    "contribution sets total",
    "balance sets range",
    "balance sets total",
    "fixed sets range",
    "fixed sets values",
    "softmax sets cores",
    "budget sets cores",
    "licence Step",
    "licence Leap",
    "licence Repair",
    "licence Override",
    "licence RoomForOverride",
    "licence SpentGrant",
    "licence FirstNumber",
    "licence Restore",
    "step towards the range",
    "decrease follows a higher wish",
    "plan says max_step",
    "plan says min_change",
    "plan says decrease_after",
    "plan says stale_after",
    "plan says suspended by",
    "plan says does not allow",
    "ends as wanted",
    "ends barred by the host",
    "suspended among the writes",
    "stopped among the writes",
    "write is withheld after an order",
    "licence Rollback",
    "rollback reaches the exact values",
    "rollback is refused for an entry from the future",
    "ledger is full",
    "a read-back is not recorded",
    "records are unreadable",
    "dry run",
    "clock slips",
    "retention moves records",
    "retention keeps more for the policy",
    "retention waits after a jump",
    "archives are imported",
    "mistyped query",
    "nodes are shared",
    "nodes are taken back",
    "plan says share_after",
    "create account",
    "move account",
    "close account",
    "delete account",
    "create member",
    "close member",
    "delete member",
    "accounts end as wanted",
];

/// The long run must meet these too.
#[cfg(feature = "slow")]
pub const RARE: &[&str] = &[
    "commit changes guards",
    "commit removes an override",
    "flaw NotYaml",
    "flaw UnknownKey",
    "flaw DuplicateKey",
    "flaw FaultyRule",
    "flaw FaultyOverride",
    "flaw CutShort",
    "flaw Emptied",
    "flaw Deleted",
    "flaw OtherSite",
    "flaw Unsigned",
    "write fails and arrives",
    "cluster has the value already",
    "contribution sets pool",
    "step is cut by an earlier one",
    "ends within min_change",
    "balance sets pool",
    "fixed sets total",
    "fixed sets pool",
    "rollback beside an entry from the future",
    "nodes are rolled back",
];

#[derive(Default)]
pub struct Coverage(BTreeMap<String, u64>);

impl Coverage {
    pub fn count(&mut self, what: &str) {
        *self.0.entry(what.to_owned()).or_default() += 1;
    }

    /// That a write was held back, only the plan can tell.
    pub fn count_plan(&mut self, plan: &Plan) {
        let causes = [
            "max_step",
            "min_change",
            "decrease_after",
            "stale_after",
            "share_after",
            "suspended by",
            "does not allow",
        ];
        for cause in causes {
            if plan.settings.iter().any(|setting| setting.reason.contains(cause)) {
                self.count(&format!("plan says {cause}"));
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (what, times) in &other.0 {
            *self.0.entry(what.clone()).or_default() += times;
        }
    }

    pub fn missing(&self, expected: &[&'static str]) -> Vec<&'static str> {
        expected.iter().copied().filter(|&what| !self.0.contains_key(what)).collect()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, times)| writeln!(f, "{times:>9} {what}"))
    }
}
