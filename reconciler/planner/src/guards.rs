//! Limits on how values move: `decrease_after`, then `min_change`, then `max_step`.

use fairsync_model::{Decimal, Memory, Since, Span, Time, stamp};
use fairsync_policy::{Bounds, Form, Rule};
use num_bigint::BigUint;

use crate::apportion::{Claim, apportion};
use crate::exact::{big, small};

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
    /// A guard holds back part of the move that it will let through later.
    pub delayed: bool,
}

impl Move<'_> {
    fn size(&self) -> i128 {
        self.to.millionths() - self.from.millionths()
    }

    fn resize(&mut self, size: i128) {
        self.to = Decimal::from_millionths(self.from.millionths() + size);
    }

    fn delay(&mut self, size: i128, note: impl FnOnce(Decimal) -> String) {
        if size != self.size() {
            let wanted = self.to;
            self.resize(size);
            self.notes.push(note(wanted));
            self.delayed = true;
        }
    }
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

pub fn restrain(rule: &Rule, moves: &mut [Move], at: Time) {
    let splits = matches!(rule.form, Form::Split(_));
    match rule.guards.decrease_after {
        Some(wait) => {
            let net: i128 = moves.iter().map(Move::size).sum();
            moves.iter_mut().for_each(|one| delay_decrease(one, wait, at));
            if splits {
                fit_increases(moves, net, rule.spec.step);
            }
        }
        None => moves.iter_mut().for_each(|one| one.memory.lows.clear()),
    }
    // The parts of a total move together, or their sum would change.
    for together in moves.chunks_mut(if splits { usize::MAX } else { 1 }) {
        if let Some(least) = rule.guards.min_change {
            ignore_small(together, least);
        }
        if let Some(most) = rule.guards.max_step {
            limit_step(together, most, rule.spec.step);
        }
    }
}

fn delay_decrease(one: &mut Move, wait: Span, at: Time) {
    let (allowed, until) = await_decrease(&mut one.memory.lows, one.from, one.to, wait, at);
    one.delay(allowed.millionths() - one.from.millionths(), |wanted| {
        format!("decrease_after {wait} delays {wanted} until {}", stamp(until))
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

/// While decreases wait, increases get only what is free, so that the total is not exceeded.
fn fit_increases(moves: &mut [Move], net: i128, step: i128) {
    let freed: i128 = moves.iter().map(|one| (-one.size()).max(0)).sum();
    let claims: Vec<_> = moves.iter().map(|one| Claim::unbounded(one.group, one.size())).collect();
    let asked: i128 = moves.iter().map(|one| one.size().max(0)).sum();
    let free = (net + freed).max(0);
    if asked <= free {
        return;
    }
    for (one, part) in moves.iter_mut().zip(apportion(free / step, &claims)) {
        if one.size() > 0 {
            one.delay(part * step, |wanted| {
                format!("{wanted} waits for other groups' decreases (decrease_after)")
            });
        }
    }
}

/// Obeying an override is never limited, and in a total that includes what the others must give
/// up or take over. They do so at once, in proportion to what they have; guards slow the rest.
pub fn make_room(moves: &mut [Move], step: i128) {
    let left: i128 = moves.iter().map(|one| one.to.millionths() / step).sum();
    let claims: Vec<_> = moves
        .iter()
        .map(|one| Claim::bounded(one.group, big(one.from.millionths()), one.bounds, step))
        .collect();
    for (one, part) in moves.iter_mut().zip(apportion(left, &claims)) {
        let start = Decimal::from_millionths(part * step);
        if start != one.from {
            one.notes.push(format!("an override moves it from {} to {start} at once", one.from));
            (one.from, one.memory) = (start, Memory::default());
        }
    }
}

fn ignore_small(moves: &mut [Move], least: Decimal) {
    let is_in_bounds = |one: &Move| {
        one.bounds.min.is_none_or(|min| one.from >= min)
            && one.bounds.max.is_none_or(|max| one.from <= max)
    };
    if moves.iter().all(|one| one.size().abs() < least.millionths() && is_in_bounds(one)) {
        for one in moves.iter_mut().filter(|one| one.size() != 0) {
            one.notes.push(format!("min_change {least} ignores the move to {}", one.to));
            one.resize(0);
        }
    }
}

/// How far a value may go now, to stay within `most` of every value of the last hour.
fn headroom(one: &Move, most: Decimal) -> i128 {
    let recent = one.memory.replaced.iter().map(|entry| entry.value).chain([one.from]);
    // The memory may come from a published file, and hold any number.
    let away = |value: Decimal| one.from.millionths().saturating_sub(value.millionths());
    let used = recent.map(|value| away(value).saturating_mul(one.size().signum()));
    (most.millionths() - used.max().unwrap_or(0)).max(0)
}

fn limit_step(moves: &mut [Move], most: Decimal, step: i128) {
    // The tightest fraction of a move that is allowed, in steps.
    let fractions =
        moves.iter().map(|one| (big(headroom(one, most) / step), big(one.size().abs() / step)));
    let tightest = fractions.filter(|(allowed, size)| allowed < size);
    let Some((allowed, size)) = tightest.min_by(|a, b| (&a.0 * &b.1).cmp(&(&b.0 * &a.1))) else {
        return;
    };
    let sizes = scale_moves(moves, &allowed, &size, step);
    for (one, size) in moves.iter_mut().zip(sizes) {
        one.delay(size, |wanted| format!("max_step {most} an hour slows the move to {wanted}"));
    }
}

/// Each move times `numerator / denominator`, rounded by largest remainder to keep their sum.
fn scale_moves(
    moves: &[Move],
    numerator: &BigUint,
    denominator: &BigUint,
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
    let spare = floors.iter().map(|&(_, rest)| rest).sum::<i128>() / small(denominator);
    let mut order: Vec<usize> = (0..moves.len()).collect();
    order.sort_by_key(|&index| (-floors[index].1, moves[index].group));
    order.into_iter().zip(0..spare).for_each(|(index, _)| floors[index].0 += 1);
    floors.into_iter().map(|(steps, _)| steps * step).collect()
}
