//! Limits on how values move: `decrease_after`, then `min_change`, then `max_step`.

use std::ops::Range;

use fairsync_model::{Decimal, MILLION, Memory, Since, Span, Time, stamp};
use fairsync_policy::{Bounds, Form, Rule};
use num_bigint::BigUint;

use crate::apportion::{Claim, apportion, apportion_within_limits};
use crate::division::Division;
use crate::exact::{big, round, small};

/// One value on its way from where it stands.
pub struct Move<'a> {
    pub group: &'a str,
    /// The rule's range, or the group's limits.
    pub bounds: Bounds,
    /// The last applied value, else the observed one.
    pub from: Decimal,
    pub to: Decimal,
    pub memory: Memory,
    /// What each guard did.
    pub notes: Vec<String>,
    /// The notes, each followed by its arithmetic.
    pub steps: Vec<String>,
    /// A guard holds back part of the move that it will let through later.
    pub delayed: bool,
}

/// The moves of one family. Sets are listed from the top of the tree down.
pub struct Set {
    pub moves: Range<usize>,
    /// The move of the value that these add up to.
    pub parent: Option<usize>,
}

impl Set {
    /// By how much these move further than their parent: by nothing, once they add up to it.
    fn lead(&self, moves: &[Move]) -> i128 {
        let sum: i128 = moves[self.moves.clone()].iter().map(Move::size).sum();
        sum - self.parent.map_or(0, |parent| moves[parent].size())
    }
}

impl Move<'_> {
    fn size(&self) -> i128 {
        self.to.millionths() - self.from.millionths()
    }

    fn resize(&mut self, size: i128) {
        self.to = Decimal::from_millionths(self.from.millionths() + size);
    }

    fn note(&mut self, note: String, arithmetic: String) {
        self.steps.extend([note.clone(), arithmetic]);
        self.notes.push(note);
    }

    /// `words` gives the note and its arithmetic, from the move as it was and its new end.
    fn delay(&mut self, size: i128, words: impl FnOnce(&Self, Decimal) -> [String; 2]) {
        if size != self.size() {
            let to = Decimal::from_millionths(self.from.millionths() + size);
            let [note, arithmetic] = words(self, to);
            self.note(note, arithmetic);
            (self.to, self.delayed) = (to, true);
        }
    }

    /// The arithmetic of making only `part` in `whole` of this move, which ends at `end`.
    fn shortened(&self, [part, whole]: [i128; 2], end: Decimal) -> String {
        let Self { from, to, .. } = *self;
        let way = small(&round(&(big(self.size().abs()) * big(part)), &big(whole)));
        let [exact, part, whole] = [from.millionths() + way * self.size().signum(), part, whole]
            .map(Decimal::from_millionths);
        format!(
            "value = {from} + ({to} − {from}) × {part} / {whole} = {exact}{}",
            ending(exact, end)
        )
    }
}

fn ending(exact: Decimal, value: Decimal) -> String {
    if exact == value { String::new() } else { format!(", rounded to {value}") }
}

/// Drops what no guard needs any more. A time ahead of the clock counts from now, so that a clock
/// which was once wrong cannot block a value for good.
pub fn current(memory: &Memory, at: Time) -> Memory {
    let not_ahead = |entry: &Since| Since { time: entry.time.min(at), ..*entry };
    let recent = memory.replaced.iter().filter(|entry| entry.time > at - Span::HOUR.delta());
    Memory {
        replaced: recent.map(not_ahead).collect(),
        lows: memory.lows.iter().map(not_ahead).collect(),
    }
}

pub fn restrain(rule: &Rule, moves: &mut [Move], sets: &[Set], at: Time) {
    let (splits, step) = (matches!(rule.form, Form::Split(_)), rule.spec.step);
    match rule.guards.decrease_after {
        Some(wait) => {
            let leads: Vec<i128> = sets.iter().map(|set| set.lead(moves)).collect();
            moves.iter_mut().for_each(|one| delay_decrease(one, wait, at));
            sets.iter().rev().for_each(|set| wait_for_subgroups(moves, set));
            for (set, lead) in sets.iter().zip(leads).filter(|_| splits) {
                let net = lead + set.parent.map_or(0, |parent| moves[parent].size());
                fit(&mut moves[set.moves.clone()], net, step);
            }
        }
        None => moves.iter_mut().for_each(|one| one.memory.lows.clear()),
    }
    let alone: Vec<_> =
        (0..moves.len()).map(|one| Set { moves: one..one + 1, parent: None }).collect();
    for together in bundles(moves, if splits { sets } else { &alone }) {
        if let Some(least) = rule.guards.min_change {
            ignore_small(moves, &together, least);
        }
        if let Some(most) = rule.guards.max_step {
            limit_step(moves, &together, most, step);
        }
    }
}

/// The parts of a total move together, or their sum would change; and so with a parent that moves.
fn bundles<'s>(moves: &[Move], sets: &'s [Set]) -> Vec<Vec<&'s Set>> {
    let (mut bundles, mut bundle_of) = (Vec::<Vec<&Set>>::new(), vec![0; moves.len()]);
    for set in sets {
        let above = set.parent.filter(|&parent| moves[parent].size() != 0);
        let bundle = above.map_or(bundles.len(), |parent| bundle_of[parent]);
        bundles.resize_with(bundles.len().max(bundle + 1), Vec::new);
        bundles[bundle].push(set);
        bundle_of[set.moves.clone()].fill(bundle);
    }
    bundles
}

fn each(bundle: &[&Set]) -> impl Iterator<Item = usize> {
    bundle.iter().flat_map(|set| set.moves.clone())
}

/// A parent gives up no more than its subgroups have.
fn wait_for_subgroups(moves: &mut [Move], set: &Set) {
    let Some(parent) = set.parent else { return };
    let below = &moves[set.moves.clone()];
    let freed: i128 = below.iter().map(|one| (-one.size()).max(0)).sum();
    if below.iter().any(|one| one.delayed) {
        let size = moves[parent].size().max(-freed);
        moves[parent].delay(size, |Move { from, to, .. }, end| {
            let freed = Decimal::from_millionths(freed);
            [
                format!("{to} waits for its subgroups' decreases (decrease_after)"),
                format!("it stands at {from}, and they give up {freed} now, so value = {from} − {freed} = {end}"),
            ]
        });
    }
}

fn delay_decrease(one: &mut Move, wait: Span, at: Time) {
    let (allowed, until) = await_decrease(&mut one.memory.lows, one.from, one.to, wait, at);
    one.delay(allowed.millionths() - one.from.millionths(), |Move { from, to, .. }, end| {
        let arithmetic = match end == *from {
            true => format!("it stays at {from}"),
            false => {
                format!("from {from} it falls only to the highest value wanted in that time, {end}")
            }
        };
        [format!("decrease_after {wait} delays {to} until {}", stamp(until)), arithmetic]
    });
}

/// How far a value may go now, and when it may reach `to`. It goes down only to the highest value
/// wanted during the wait, so that a late dip waits too.
pub fn await_decrease(
    lows: &mut Vec<Since>,
    from: Decimal,
    to: Decimal,
    wait: Span,
    at: Time,
) -> (Decimal, Time) {
    if to >= from {
        lows.clear();
        return (to, at);
    }
    let since = lows.iter().find(|low| low.value <= to).map_or(at, |low| low.time);
    lows.retain(|low| low.value > to && low.value < from);
    lows.push(Since { time: since, value: to });
    let ripe = lows.iter().rposition(|low| low.time + wait.delta() <= at);
    lows.drain(..ripe.unwrap_or(0));
    (if ripe.is_some() { lows[0].value } else { from }, since + wait.delta())
}

/// Makes the moves add up to `net`. While decreases wait, increases get only what is free; while
/// their parent's waits, its subgroups keep what it still has.
fn fit(moves: &mut [Move], net: i128, step: i128) {
    let excess = moves.iter().map(Move::size).sum::<i128>() - net;
    let (sign, cause) = match excess {
        0 => return,
        1.. => (1, "other groups' decreases"),
        _ => (-1, "its parent's decrease"),
    };
    let claims: Vec<_> =
        moves.iter().map(|one| Claim::unbounded(one.group, one.size() * sign)).collect();
    let asked: i128 = moves.iter().map(|one| (one.size() * sign).max(0)).sum();
    let allowed = (asked - excess.abs()).max(0);
    for (one, part) in moves.iter_mut().zip(apportion(allowed / step, &claims)) {
        if one.size() * sign > 0 {
            one.delay(part * step * sign, |one, end| {
                let (from, arithmetic) = (one.from, one.shortened([allowed, asked], end));
                let [allowed, asked] = [allowed, asked].map(Decimal::from_millionths);
                [
                    format!("{} waits for {cause} (decrease_after)", one.to),
                    format!("it stands at {from}, and of such moves of {asked} in all, {allowed} can be made now, so {arithmetic}"),
                ]
            });
        }
    }
}

/// Obeying an override is never limited, and in a total that includes what the others must give
/// up or take over. They do so at once, in proportion to what they have; guards slow the rest.
/// Gives the moves that now start from elsewhere.
pub fn make_room(moves: &mut [Move], set: &Set, step: i128) -> Vec<usize> {
    let still_to_come = set.parent.map_or(0, |parent| moves[parent].size());
    let own = &mut moves[set.moves.clone()];
    let left: i128 = own.iter().map(|one| one.to.millionths() / step).sum();
    let claims: Vec<_> = own
        .iter()
        .map(|one| Claim::bounded(one.group, big(one.from.millionths()), one.bounds, step))
        .collect();
    let left = (left - still_to_come / step).max(0);
    let (parts, unlimited) = apportion_within_limits(left, &claims);
    let (left, scale) = (Decimal::from_millionths(left * step), big(MILLION));
    let division = Division::new(left, step, &scale, &claims, &parts, unlimited);
    let mut moved = Vec::new();
    for (claim, ((index, one), part)) in set.moves.clone().zip(own).zip(&parts).enumerate() {
        let start = Decimal::from_millionths(part * step);
        if start != one.from {
            let note = format!("an override moves it from {} to {start} at once", one.from);
            one.note(
                note,
                format!(
                    "the groups without one divide {left}, with their present values as weights"
                ),
            );
            one.steps.extend(division.steps(claim));
            (one.from, one.memory) = (start, Memory::default());
            moved.push(index);
        }
    }
    moved
}

fn ignore_small(moves: &mut [Move], bundle: &[&Set], least: Decimal) {
    let is_small = |one: &Move| {
        one.size().abs() < least.millionths()
            && one.bounds.min.is_none_or(|min| one.from >= min)
            && one.bounds.max.is_none_or(|max| one.from <= max)
    };
    if each(bundle).all(|index| is_small(&moves[index])) {
        for index in each(bundle) {
            let one = &mut moves[index];
            if one.size() != 0 {
                let note = format!("min_change {least} ignores the move to {}", one.to);
                one.note(note, format!("it stays at {}", one.from));
                one.resize(0);
            }
        }
    }
}

/// Of the values of the last hour, the one that the move leads furthest away from.
fn furthest(one: &Move) -> Decimal {
    let recent = one.memory.replaced.iter().map(|entry| entry.value);
    recent.fold(one.from, if one.size() < 0 { Decimal::max } else { Decimal::min })
}

/// How far a value may go now, to stay within `most` of every value of the last hour.
fn headroom(one: &Move, most: Decimal) -> i128 {
    // The memory may come from a published file, and hold any number.
    let used = one.from.millionths().saturating_sub(furthest(one).millionths()).saturating_abs();
    (most.millionths() - used).max(0)
}

/// The arithmetic of a move that `max_step` itself ends at `end`.
fn own_step(one: &Move, most: Decimal, end: Decimal) -> String {
    let (from, start) = (one.from, furthest(one));
    let past = match start == from {
        true => String::new(),
        false => format!(", and within the last hour stood at {start}"),
    };
    if end == from {
        return format!("it has no step left{past}, so it stays at {from}");
    }
    let (sign, by) =
        if end < from { ('−', -most.millionths()) } else { ('+', most.millionths()) };
    let exact = Decimal::from_millionths(start.millionths() + by);
    format!(
        "it stands at {from}{past}, so value = {start} {sign} {most} = {exact}{}",
        ending(exact, end)
    )
}

fn limit_step(moves: &mut [Move], bundle: &[&Set], most: Decimal, step: i128) {
    // The tightest fraction of a move that is allowed, in steps.
    let fractions = each(bundle).map(|index| {
        let one = &moves[index];
        (big(headroom(one, most) / step), big(one.size().abs() / step), one.group)
    });
    let tightest = fractions.filter(|(allowed, size, _)| allowed < size);
    let Some((allowed, size, slowest)) = tightest.min_by(|a, b| (&a.0 * &b.1).cmp(&(&b.0 * &a.1)))
    else {
        return;
    };
    let words = |one: &Move, end: Decimal| {
        let Move { from, to, .. } = *one;
        let fraction = [&allowed, &size].map(|steps| small(steps) * step);
        let [part, whole] = fraction.map(Decimal::from_millionths);
        let arithmetic = match one.group == slowest {
            true => own_step(one, most, end),
            false => format!(
                "the parts of a total move together, and {slowest} may make only {part} of its move of {whole}, so {}",
                one.shortened(fraction, end)
            ),
        };
        [format!("max_step {most} an hour slows the move from {from} to {to}"), arithmetic]
    };
    let adds_up: Vec<bool> = bundle.iter().map(|set| set.lead(moves) == 0).collect();
    for (set, adds_up) in bundle.iter().zip(adds_up) {
        let sum = set.parent.filter(|_| adds_up).map(|parent| moves[parent].size() / step);
        let own = &mut moves[set.moves.clone()];
        let sizes = scale_moves(own, (&allowed, &size), sum, step);
        for (one, size) in own.iter_mut().zip(sizes) {
            one.delay(size, words);
        }
    }
}

/// Each move times a fraction, rounded by largest remainder to keep their sum, or to make it `sum`.
fn scale_moves(
    moves: &[Move],
    (numerator, denominator): (&BigUint, &BigUint),
    sum: Option<i128>,
    step: i128,
) -> Vec<i128> {
    let scaled = |one: &Move| {
        let product = big(one.size().abs() / step) * numerator;
        let (whole, rest) = (small(&(&product / denominator)), small(&(&product % denominator)));
        match (one.size() < 0, rest) {
            (false, _) => (whole, rest),
            (true, 0) => (-whole, 0),
            (true, _) => (-whole - 1, small(denominator) - rest),
        }
    };
    let mut floors: Vec<(i128, i128)> = moves.iter().map(scaled).collect();
    let spare = match sum {
        Some(sum) => sum - floors.iter().map(|&(whole, _)| whole).sum::<i128>(),
        None => floors.iter().map(|&(_, rest)| rest).sum::<i128>() / small(denominator),
    };
    let mut order: Vec<usize> = (0..moves.len()).collect();
    order.sort_by_key(|&index| (-floors[index].1, moves[index].group));
    order.into_iter().zip(0..spare).for_each(|(index, _)| floors[index].0 += 1);
    floors.into_iter().map(|(steps, _)| steps * step).collect()
}
