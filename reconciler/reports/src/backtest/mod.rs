//! A replay, as a table or a page.

mod compared;
mod page;
mod plots;

use fairsync_model::text::{grouped, short};
use fairsync_model::{Backtest, Replay, Standing, Unreplayed, stamp};

pub use page::html;

use crate::csv::Cell;

/// Each replay with its name, the base first.
fn sides(backtest: &Backtest) -> impl Iterator<Item = (&'static str, &Replay)> {
    backtest.base.iter().map(|base| ("base", base)).chain([("head", &backtest.head)])
}

/// All that a reader must know before trusting the figures.
pub fn caveats(backtest: &Backtest) -> Vec<String> {
    let mut caveats = backtest.notes.clone();
    for (side, replay) in sides(backtest) {
        let of = match backtest.base {
            Some(_) => format!(" (in the {side}, {})", short(&replay.revision)),
            None => String::new(),
        };
        for Unreplayed { rule, reason } in &replay.not_replayed {
            let is_same = |other: &Unreplayed| (&other.rule, &other.reason) == (rule, reason);
            let is_in_all = sides(backtest).all(|(_, all)| all.not_replayed.iter().any(is_same));
            let of = if is_in_all { "" } else { &of };
            let caveat = format!("Rule {rule} is not replayed{of}: {reason}.");
            caveats.extend((!caveats.contains(&caveat)).then_some(caveat));
        }
        for rule in &replay.rules {
            let (held, all) = (grouped(rule.held_steps), grouped(backtest.times.len()));
            let hold = |why| {
                format!(
                    "Rule {} held at {held} of {all} steps{of}, first because {why}.",
                    rule.rule
                )
            };
            caveats.extend(rule.first_hold.as_ref().map(hold));
        }
    }
    caveats
}

pub fn csv(backtest: &Backtest) -> String {
    let header = [
        "time",
        "revision",
        "rule",
        "group",
        "value",
        "contributed",
        "consumed",
        "contributed_share",
        "consumed_share",
    ];
    let rows = backtest.times.iter().enumerate().flat_map(|(index, &time)| {
        let time = stamp(time);
        let rules = sides(backtest)
            .flat_map(|(side, replay)| replay.rules.iter().map(move |rule| (side, rule)));
        let groups =
            rules.flat_map(|(side, rule)| rule.groups.iter().map(move |group| (side, rule, group)));
        groups.map(move |(side, rule, group)| {
            let Standing { contributed, consumed, contributed_share, consumed_share } =
                group.standings[index];
            let names = [&*time, side, &rule.rule, &group.group].map(Cell::text);
            let figures =
                [group.values[index], contributed, consumed, contributed_share, consumed_share];
            names.into_iter().chain(figures.map(Cell::from)).collect()
        })
    });
    crate::csv::write(&header, rows)
}
