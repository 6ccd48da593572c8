//! What an agent reads: from the daemon, its own state and the startd.

use fairsync_daemon::agent::{Attributes, Memory, startd_difference};
use fairsync_engine::remote::NodeAssignment;
use fairsync_model::Assignment;

use super::{Target, assert_survives_json, scratch, text};
use crate::seeds::Seed::Text;

pub const TARGETS: &[Target] = &[
    Target {
        name: "assignment",
        run: assignment,
        seeds: &[Text(
            r#"{"cluster":"pool","node":"n1","owning_groups":["bes"],"shared_groups":["juno","dyw"]}"#,
        )],
        sources: &["reconciler/remote/src/nodes.rs"],
    },
    Target {
        name: "agent_memory",
        run: memory,
        seeds: &[Text(
            r#"{"drop_in":"d","last":{"tag":"\"0a\"","assignment":{"cluster":"pool","node":"n1","owning_groups":["bes"],"shared_groups":["juno"]}}}"#,
        )],
        sources: &["reconciler/remote/src/nodes.rs"],
    },
    Target {
        name: "startd",
        run: startd,
        seeds: &[Text("\"bes\"\r\n\"dyw,juno\"\nOther, owners Guests\n")],
        sources: &["reconciler/daemon/src/agent/startd.rs"],
    },
];

/// The names go between quotes in HTCondor's config.
fn assert_safe(groups: &Assignment) {
    let mut names = groups.owning_groups.iter().chain(&groups.shared_groups);
    assert!(names.all(|name| name.is_ascii() && !name.contains(['"', '$', '\\', ',', ' ', '\n'])));
}

fn assignment(input: &[u8]) -> Option<()> {
    let found = NodeAssignment::parse(input, "n1", Some("pool")).ok()?;
    assert_safe(&found.groups);
    assert_survives_json(&found);
    Some(())
}

/// No content keeps the agent from starting.
fn memory(input: &[u8]) -> Option<()> {
    std::fs::write(scratch().join("assignment.json"), input).unwrap();
    let memory = Memory::open(&scratch(), "d".as_ref()).unwrap();
    let last = memory.last()?;
    assert_safe(&last.assignment.groups);
    assert_survives_json(last);
    Some(())
}

/// Only the wanted values confirm a change, and a complaint is short.
fn startd(input: &[u8]) -> Option<()> {
    let names = Attributes { owning: "Owners".into(), shared: "Guests".into() };
    let groups = Assignment {
        owning_groups: ["bes".into()].into(),
        shared_groups: ["dyw".into(), "juno".into()].into(),
    };
    let answer = text(input)?;
    if let Some((_, what)) = startd_difference(answer, &names, &groups) {
        assert!(what.len() < 2_000 && !what.contains('\n'));
        return None;
    }
    let words: Vec<_> = answer.split_whitespace().collect();
    assert_eq!(words[..2], [r#""bes""#, r#""dyw,juno""#]);
    let listed = words[2..].join(",").to_lowercase();
    assert!(["owners", "guests"].iter().all(|name| listed.split(',').any(|word| word == *name)));
    Some(())
}
