//! Drawing a group's usage from its grants, date by date. Amounts are millionths of an hour.

use fairsync_model::{Amounts, Decimal, GrantInForce, Span, Time};
use fairsync_policy::{Grant, Instalment};

use crate::history::History;

#[derive(Clone)]
struct Entry<'a> {
    grant: &'a Grant,
    /// Its parts hold what is left of them.
    rest: Instalment,
    used: i128,
}

#[derive(Clone)]
pub struct Book<'a> {
    entries: Vec<Entry<'a>>,
    /// What no grant covered, each with the date from which it was used.
    uncovered: Vec<(Time, i128)>,
    /// By date, what withdrawals did not find.
    short: Vec<(Time, i128)>,
}

impl Entry<'_> {
    fn left(&self, at: Time) -> i128 {
        self.rest.parts.iter().filter(|(lapses, _)| at < *lapses).map(|(_, hours)| hours).sum()
    }
}

impl<'a> Book<'a> {
    /// `used_since` gives the usage from each of the history's dates up to `at`.
    pub fn keep(
        history: &History<'a>,
        repays_debt: bool,
        at: Time,
        used_since: impl Fn(Time) -> i128,
    ) -> Self {
        let entry =
            |(grant, rest): &(&'a Grant, Instalment)| Entry { grant, rest: rest.clone(), used: 0 };
        let mut book = Self {
            entries: history.instalments.iter().map(entry).collect(),
            uncovered: Vec::new(),
            short: Vec::new(),
        };
        let dates: Vec<_> =
            history.dates.iter().map(|&date| (date, used_since(date))).chain([(at, 0)]).collect();
        for (index, &(date, since)) in dates.iter().enumerate() {
            let debt: i128 =
                book.uncovered.extract_if(.., |_| repays_debt).map(|(_, hours)| hours).sum();
            let withdrawn = history.withdrawals.iter().filter(|one| one.from == date);
            let short = book.draw(date, withdrawn.map(|one| -one.hours.millionths()).sum(), false);
            book.short.extend((short > 0).then_some((date, short)));
            // Two answers of a peer may have seen different records.
            let used = (since - dates.get(index + 1).map_or(0, |next| next.1)).max(0);
            let uncovered =
                book.draw(date, debt + used, true) + if repays_debt { short } else { 0 };
            book.uncovered.extend((uncovered > 0).then_some((date, uncovered)));
        }
        book
    }

    /// Takes first what lapses first, and borrows last. Gives what it could not find.
    fn draw(&mut self, at: Time, mut hours: i128, is_usage: bool) -> i128 {
        let open =
            self.entries.iter_mut().filter(|entry| entry.rest.opens <= at && at < entry.rest.ends);
        let mut open: Vec<_> = open.collect();
        while hours > 0 {
            let next = |entry: &Entry| {
                entry.rest.parts.iter().position(|&(lapses, left)| at < lapses && left > 0)
            };
            let candidates = open.iter_mut().filter_map(|entry| Some((next(entry)?, entry)));
            let first = candidates.min_by_key(|(part, entry)| {
                (entry.rest.begins > at, entry.rest.parts[*part].0, entry.rest.begins)
            });
            let Some((part, entry)) = first else { break };
            let taken = hours.min(entry.rest.parts[part].1);
            entry.rest.parts[part].1 -= taken;
            entry.used += if is_usage { taken } else { 0 };
            hours -= taken;
        }
        hours
    }

    /// All but `held` and `runs_out`.
    pub fn amounts(&self, repays_debt: bool, at: Time) -> Amounts {
        let open = self.entries.iter().filter(|entry| at < entry.rest.ends);
        let (in_force, early): (Vec<_>, Vec<_>) = open.partition(|entry| entry.rest.begins <= at);
        let since = in_force.iter().map(|entry| entry.rest.begins).min().unwrap_or(at);
        let uncovered = self.uncovered.iter().filter(|(date, _)| repays_debt || *date >= since);
        let overdraft: i128 = uncovered.map(|(_, hours)| hours).sum();
        let sums = |all: &[&Entry]| {
            all.iter().fold((0, 0), |(used, left), one| (used + one.used, left + one.left(at)))
        };
        let ((used, left), (borrowed, borrowable)) = (sums(&in_force), sums(&early));
        let hours = Decimal::from_millionths;
        let shown = |entry: &&Entry| GrantInForce {
            from: entry.rest.begins,
            until: Some(entry.rest.ends).filter(|&ends| ends < Time::MAX_UTC),
            hours: entry.grant.hours,
            lost: hours(entry.grant.hours.millionths() - entry.used - entry.left(at)),
            used: hours(entry.used),
            left: hours(entry.left(at)),
            reason: entry.grant.reason.clone(),
        };
        Amounts {
            granted: hours(used + left),
            used: hours(used + borrowed + overdraft),
            left: hours(left),
            borrowed: hours(borrowed),
            borrowable: hours(borrowable),
            overdraft: hours(overdraft),
            not_withdrawn: hours(
                self.short.iter().filter(|(date, _)| *date >= since).map(|(_, hours)| hours).sum(),
            ),
            grants: in_force.iter().map(shown).collect(),
            ..Amounts::default()
        }
    }

    /// When all that can be drawn on now is gone, at `used` hours in `seconds`, if that is before it
    /// lapses and before any of `grants` gives more.
    pub fn runs_out(
        mut self,
        grants: &[&Grant],
        mut at: Time,
        (used, seconds): (i128, i128),
    ) -> Option<Time> {
        let present = at;
        let gives_more =
            |grant: &&Grant, at: Time| grant.instalments(at, at).any(|one| one.opens > present);
        while used > 0 && !grants.iter().any(|grant| gives_more(grant, at)) {
            let left: i128 = self.entries.iter().map(|entry| entry.left(at)).sum();
            let lasts =
                u32::try_from(left.checked_mul(seconds)? / used).ok().filter(|_| left > 0)?;
            let end = at + Span::from_seconds(lasts).delta();
            let Some(next) = grants
                .iter()
                .filter_map(|grant| grant.next_date(at))
                .min()
                .filter(|&next| next <= end)
            else {
                return Some(end);
            };
            self.draw(at, used * i128::from((next - at).num_seconds()) / seconds, true);
            let withdrawn = grants.iter().filter(|one| one.is_withdrawal() && one.from == next);
            self.draw(next, withdrawn.map(|one| -one.hours.millionths()).sum(), false);
            at = next;
        }
        None
    }
}
