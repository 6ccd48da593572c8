//! When a server held which flavor. A stretch also ends at midnight, so that none is open for long.

use chrono::NaiveTime;
use fairsync_model::{Span, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::server::{Server, time};
use super::text;

pub struct Stretch<'a> {
    pub start: Time,
    pub stop: Option<Time>,
    /// Nova shows only the present one, so an earlier one is known only if a poll saw it.
    pub flavor: Option<&'a Value>,
}

/// How a server stood at the last poll.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    pub server: String,
    pub project: String,
    /// All before this is in closed records.
    since: Time,
    holds_cores: bool,
    flavor: Value,
    updated: Time,
}

pub fn midnight(time: Time) -> Time {
    time.date_naive().and_time(NaiveTime::MIN).and_utc()
}

pub fn record_id(server: &str, start: Time) -> String {
    format!("openstack-{server}-{}", start.timestamp())
}

impl Mark {
    pub fn open_record(&self) -> Option<String> {
        self.holds_cores.then(|| record_id(&self.server, self.since))
    }

    /// Whether nothing has happened to the server since.
    pub fn shows(&self, server: &Server) -> bool {
        (self.updated, self.holds_cores) == (server.updated, server.holds_cores())
            && self.flavor == server.shown["flavor"]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Took,
    Resized,
    Freed,
}

/// In order, and as far as the server that was listed shows them.
fn events(server: &Server, actions: &[Value]) -> Vec<(Time, Event)> {
    let event = |action: &Value| {
        let event = match text(&action["action"]) {
            "resize" | "revertResize" => Event::Resized,
            "shelve" => Event::Freed,
            "unshelve" => Event::Took,
            _ => return None,
        };
        // Only one that failed has a message.
        let start = time(&action["start_time"])
            .filter(|&start| start <= server.updated && action["message"].is_null())?;
        Some((text(&action["start_time"]).to_owned(), start.max(server.created), event))
    };
    let mut found: Vec<_> = actions.iter().filter_map(event).collect();
    found.sort();
    let mut all = vec![(server.created, Event::Took)];
    all.extend(found.into_iter().map(|(_, start, event)| (start, event)));
    all
}

/// Its stretches from the last mark on, or else from `floor`, and where it stands after them.
pub fn since<'a>(
    server: &Server<'a>,
    old: Option<&'a Mark>,
    actions: &[Value],
    floor: Time,
    now: Time,
) -> (Vec<Stretch<'a>>, Mark) {
    let (present, mut events) = (&server.shown["flavor"], events(server, actions));
    let mut start = old.map_or(floor, |old| old.since);
    // Without a mark, its history says whether it held cores then.
    let before: Vec<_> = events.extract_if(.., |&mut (at, _)| at < start).collect();
    let mut holds = old
        .map_or(before.last().is_some_and(|&(_, event)| event != Event::Freed), |old| {
            old.holds_cores
        });
    // What it is now has the last word.
    let ends_holding = events.last().map_or(holds, |&(_, event)| event != Event::Freed);
    if ends_holding != server.holds_cores() {
        let ended = time(&server.shown["OS-SRV-USG:terminated_at"])
            .filter(|_| server.status() == "DELETED");
        let at = ended.unwrap_or(server.updated).max(events.last().map_or(start, |&(at, _)| at));
        events.push((at, if ends_holding { Event::Freed } else { Event::Took }));
    }
    let mut resizes = events.iter().filter(|(_, event)| *event == Event::Resized).count();
    let mut flavor = if resizes == 0 { Some(present) } else { old.map(|old| &old.flavor) };
    let (mut stretches, day) = (Vec::new(), Span::days(1).delta());
    for (end, event) in events.into_iter().map(|(at, event)| (at, Some(event))).chain([(now, None)])
    {
        while holds && midnight(start) + day <= end {
            stretches.push(Stretch { start, stop: Some(midnight(start) + day), flavor });
            start = midnight(start) + day;
        }
        let Some(event) = event else { break };
        stretches.extend((holds && start < end).then_some(Stretch {
            start,
            stop: Some(end),
            flavor,
        }));
        if event == Event::Resized {
            resizes -= 1;
            // The mark's flavor is from after any resize that the mark has seen.
            let was_seen = old.is_some_and(|old| end <= old.since);
            flavor = if resizes == 0 { Some(present) } else { flavor.filter(|_| was_seen) };
        }
        (start, holds) = (end, event != Event::Freed);
    }
    stretches.extend(holds.then_some(Stretch { start, stop: None, flavor: Some(present) }));
    let mark = Mark {
        server: server.id.to_owned(),
        project: server.project.to_owned(),
        since: start,
        holds_cores: holds,
        flavor: present.clone(),
        updated: server.updated,
    };
    (stretches, mark)
}

#[cfg(test)]
mod tests {
    use fairsync_model::parse_time;
    use serde_json::json;

    use super::*;

    /// Times are days of January 2026 with hours, as `1T10`. Gives each stretch with its cores.
    fn poll(
        old: &mut Option<Mark>,
        (status, cores): (&str, i64),
        history: &[(&str, &str)],
        now: &str,
    ) -> Vec<String> {
        let stamp = |short: &str| format!("2026-01-0{short}:00:00Z");
        let updated = stamp(history.last().unwrap().0);
        let shown = json!({"created": stamp(history[0].0), "updated": updated, "status": status, "flavor": {"vcpus": cores}});
        let action = |&(at, what): &(&str, &str)| json!({"start_time": stamp(at), "action": what.trim_end_matches('!'), "message": what.ends_with('!').then_some("Error")});
        let actions: Vec<Value> = history.iter().rev().map(action).collect();
        let last = old.clone();
        let server = Server::new("a1", &shown, None).unwrap();
        let [floor, now] = ["2T00", now].map(|short| parse_time(&stamp(short)).unwrap());
        let (stretches, mark) = since(&server, last.as_ref(), &actions, floor, now);
        *old = Some(mark);
        let short = |time: Time| time.format("%-dT%H").to_string();
        let words = |one: &Stretch| {
            let cores = one.flavor.map_or("?".to_owned(), |flavor| flavor["vcpus"].to_string());
            format!("{}-{} {cores}", short(one.start), one.stop.map(short).unwrap_or_default())
        };
        stretches.iter().map(words).collect()
    }

    #[test]
    fn a_life_is_cut_at_midnights_and_at_what_changes_its_cores() {
        let life = [
            ("1T10", "create"),
            ("3T06", "resize!"),
            ("3T08", "resize"),
            ("3T12", "shelve"),
            ("5T01", "unshelve"),
            ("5T09", "delete"),
        ];
        let mut mark = None;
        assert_eq!(poll(&mut mark, ("ACTIVE", 2), &life[..1], "3T01"), ["2T00-3T00 2", "3T00- 2"]);
        assert_eq!(poll(&mut mark, ("ACTIVE", 2), &life[..2], "3T07"), ["3T00- 2"]);
        assert_eq!(
            poll(&mut mark, ("SHELVED_OFFLOADED", 4), &life[..4], "4T05"),
            ["3T00-3T08 2", "3T08-3T12 4"]
        );
        assert!(poll(&mut mark, ("SHELVED_OFFLOADED", 4), &life[..4], "4T06").is_empty());
        assert_eq!(poll(&mut mark, ("DELETED", 4), &life, "7T00"), ["5T01-5T09 4"]);
        assert!(poll(&mut mark, ("DELETED", 4), &life, "7T01").is_empty());
        // Seen only afterwards, the first flavor is not made up.
        assert_eq!(
            poll(&mut None, ("DELETED", 4), &life, "7T00"),
            ["2T00-3T00 ?", "3T00-3T08 ?", "3T08-3T12 4", "5T01-5T09 4"]
        );
    }

    #[test]
    fn a_flavor_that_a_poll_saw_between_two_resizes_is_kept() {
        let life = [("2T10", "create"), ("2T11", "resize"), ("2T12", "revertResize")];
        let mut mark = None;
        poll(&mut mark, ("ACTIVE", 2), &life[..1], "2T10");
        assert_eq!(
            poll(&mut mark, ("VERIFY_RESIZE", 8), &life[..2], "2T11"),
            ["2T10-2T11 2", "2T11- 8"]
        );
        assert_eq!(poll(&mut mark, ("ACTIVE", 2), &life, "2T13"), ["2T11-2T12 8", "2T12- 2"]);
    }
}
