//! Judges every write by docs/reference/policy.md, from what the clusters showed and were sent. It shares no
//! code with the planner, and reads no plan.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::{State, Time, Value};

use crate::host::Host;
use crate::policy::{Form, Policy, Rule};
use crate::slot::{Key, Slot, number};
use crate::story::{Invariant, Story};
use crate::world::{Clock, HOUR, later};

pub struct Oracle {
    pub host: Host,
    /// The last good commit, and its id.
    pub policy: Policy,
    pub revision: String,
    /// Each with its rule, if it has one, and its end.
    pub suspensions: Vec<(Option<&'static str>, Option<Time>)>,
    /// By record id: the cluster, the start and the stop.
    pub jobs: BTreeMap<String, (&'static str, Time, Option<Time>)>,
    /// All that was sent, each with the revision then in force.
    pub writes: Vec<(Key, Value, String)>,
    pub story: Story,
    /// The one that is under way.
    pub rollback: Option<Past>,
    /// The daemon has no usage, and cannot read any.
    pub is_blind: bool,
    /// When each cycle or rollback made its plan.
    pub clocks: Vec<Clock>,
    trails: BTreeMap<Key, Trail>,
    /// Those of this cycle that an observation has settled, as they were before.
    before_settling: BTreeMap<Key, Trail>,
    /// Set once this cycle has made its plan.
    moment: Option<Moment>,
}

/// What a rollback goes back to.
#[derive(Clone, Copy)]
pub struct Past {
    /// By the true time.
    pub to: Time,
    pub rule: Option<&'static str>,
    /// Each date in the journal is right, or can be seen to be wrong.
    pub is_knowable: bool,
}

/// What fairsync can know of one setting.
#[derive(Clone, Default)]
struct Trail {
    shown: Option<Value>,
    /// The last value that fairsync set and saw, or else found before its first write.
    standing: Option<Value>,
    original: Option<Value>,
    /// The values that it left under `max_step`, each with the time.
    left: Vec<(i64, i64)>,
    /// The rule is known to have wanted at least these values, each with the time.
    wanted: Vec<(i64, i64)>,
    /// A write that no observation has followed yet.
    unsettled: Option<Move>,
    /// Every value that it has left, with the true time.
    past: Vec<(Time, Value)>,
}

#[derive(Clone)]
struct Move {
    left: Option<(Time, Value)>,
    found: Option<Value>,
    to: Value,
    licence: Licence,
    elapsed: i64,
}

/// What entitles fairsync to a write.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Licence {
    Restore,
    Repair,
    Rollback,
    Override,
    RoomForOverride,
    SpentGrant,
    /// Guards need a number to start from.
    FirstNumber,
    Step,
    /// The rule has no `max_step`.
    Leap,
}

#[derive(Clone)]
struct Moment {
    clock: Clock,
    pool: i64,
    /// The totals in which an override is yet to be obeyed.
    making_room: BTreeSet<Slot>,
}

impl Trail {
    fn start(&self) -> Option<&Value> {
        self.standing.as_ref().or(self.shown.as_ref())
    }

    fn forget_moves(&mut self) {
        (self.left, self.wanted) = (Vec::new(), Vec::new());
    }

    fn arrive(&mut self, Move { left, found, to, licence, elapsed }: Move) {
        self.past.extend(left);
        let from = self.standing.replace(to.clone()).or(found).as_ref().and_then(number);
        match (licence, from) {
            (Licence::Restore, _) => {
                let (shown, past) = (self.shown.take(), std::mem::take(&mut self.past));
                *self = Self { shown, past, ..Self::default() };
            }
            (Licence::Repair | Licence::Leap, _) => {}
            (Licence::Step, Some(from)) => self.left.push((from, elapsed)),
            _ => self.forget_moves(),
        }
    }
}

impl Oracle {
    pub fn new(host: Host) -> Self {
        Self {
            host,
            policy: Policy::default(),
            revision: String::new(),
            suspensions: Vec::new(),
            jobs: BTreeMap::new(),
            writes: Vec::new(),
            story: Story::default(),
            rollback: None,
            is_blind: false,
            clocks: Vec::new(),
            before_settling: BTreeMap::new(),
            trails: Key::all().map(|key| (key, Trail::default())).collect(),
            moment: None,
        }
    }

    pub fn has_planned(&self) -> bool {
        self.moment.is_some()
    }

    pub fn standing(&self, key: Key) -> Option<&Value> {
        self.trails[&key].standing.as_ref()
    }

    /// An order that has run out is forgotten, and no clock brings it back.
    pub fn suspend(&mut self, rule: Option<&'static str>, now: Time, lasts: Option<i64>) {
        self.suspensions.retain(|(_, until)| until.is_none_or(|until| now < until));
        self.suspensions.push((rule, lasts.map(|lasts| later(now, lasts))));
    }

    /// At the time of this cycle's plan. A rollback writes under its own suspension.
    pub fn is_suspended(&mut self, name: &str, clock: Clock, pool: i64) -> bool {
        let now = self.moment(clock, pool).clock.now();
        self.rollback.is_none()
            && self.suspensions.iter().any(|(rule, until)| {
                rule.is_none_or(|rule| rule == name) && until.is_none_or(|until| now < until)
            })
    }

    /// The value that a setting had then, if it has been written since.
    pub fn value_at(&self, key: Key, past: Past) -> Option<&Value> {
        let is_covered = past.rule.is_none_or(|rule| rule == key.slot.rule);
        let first = self.trails[&key].past.iter().find(|(when, _)| *when > past.to);
        first.map(|(_, value)| value).filter(|_| is_covered)
    }

    /// What was seen of these writes did not reach the ledger, and so is lost.
    pub fn still_pending(&mut self, is_pending: impl Fn(Key) -> bool) {
        for (key, trail) in std::mem::take(&mut self.before_settling) {
            if is_pending(key) {
                self.story.coverage.count("a read-back is not recorded");
                self.trails.insert(key, trail);
            }
        }
    }

    fn trail(&mut self, key: Key) -> &mut Trail {
        self.trails.get_mut(&key).unwrap()
    }

    /// An observation has reached fairsync. Without a value, the object does not exist.
    pub fn shown(&mut self, key: Key, value: Option<Value>) {
        self.trail(key).shown = value;
        if self.trails[&key].unsettled.is_some() {
            self.before_settling.insert(key, self.trails[&key].clone());
        }
        let trail = self.trail(key);
        match trail.unsettled.take() {
            Some(sent) if trail.shown.as_ref() == Some(&sent.to) => trail.arrive(sent),
            Some(sent) => trail.standing = trail.standing.take().or(sent.found),
            None => {}
        }
    }

    pub fn sent(&mut self, key: Key, value: &Value, clock: Clock, pool: i64) {
        let moment = self.moment(clock, pool);
        let sent = self.judge(key, value, &moment);
        self.expect_in_journal(key, value);
        self.announced(key, sent);
    }

    /// A write that an order has kept from being sent. The next observation settles it all the same.
    pub fn withheld(&mut self, key: Key, value: &Value, clock: Clock, pool: i64) {
        let moment = self.moment(clock, pool);
        self.announced(key, self.as_move(key, value, &moment));
    }

    fn expect_in_journal(&mut self, key: Key, value: &Value) {
        let revision = if self.rollback.is_some() { "rollback" } else { &self.revision };
        self.writes.push((key, value.clone(), revision.to_owned()));
    }

    fn announced(&mut self, key: Key, sent: Move) {
        self.before_settling.remove(&key);
        let trail = self.trail(key);
        trail.original = trail.original.take().or(trail.shown.clone());
        trail.unsettled = Some(sent);
    }

    /// Two kinds of move need no write, and show only in the state: to a value that the cluster
    /// happens to have, and of a value that is pulled. They are held to the same rules.
    /// Without `is_noted`, the ledger has not learnt what the rules wanted.
    pub fn cycle_ended(&mut self, state: &State, clock: Clock, pool: i64, is_noted: bool) {
        let moment = self.moment(clock, pool);
        for key in Key::all() {
            if is_noted {
                self.note_fixed_value(key, moment.clock);
            }
            let applied = state.owned.get(&key.in_ledger()).map(|owned| &owned.applied);
            let Trail { standing, shown, .. } = &self.trails[&key];
            match applied {
                _ if applied == standing.as_ref() => {}
                None => self.released(key, &moment),
                Some(value) if key.slot.is_pulled() => {
                    self.story.coverage.count("value is published");
                    let published = self.judge(key, value, &moment);
                    self.expect_in_journal(key, value);
                    self.trail(key).arrive(published);
                }
                Some(value) => {
                    self.story.require(Invariant::State, shown.as_ref() == Some(value), || {
                        format!("the state has {value} for {key:?}, which shows {shown:?}")
                    });
                    if standing.is_some() {
                        self.story.coverage.count("cluster has the value already");
                        let adopted = self.judge(key, value, &moment);
                        self.trail(key).arrive(adopted);
                    }
                    let trail = self.trail(key);
                    trail.standing = Some(value.clone());
                    trail.original.get_or_insert(value.clone());
                }
            }
            // Guards start anew from what a rollback has put back, or has found in place.
            if self.rollback.is_some() {
                self.trail(key).forget_moves();
            }
        }
        self.clocks.push(moment.clock);
        (self.moment, self.rollback, self.is_blind) = (None, None, false);
        self.before_settling.clear();
    }

    /// Here the policy itself tells what is wanted, also while nothing can be written.
    fn note_fixed_value(&mut self, key: Key, clock: Clock) {
        let rule = self.policy.rule(key).filter(|r| r.overridden(key.group, clock.now()).is_none());
        if let Some(Form::Values(values)) = rule.map(|rule| &rule.form) {
            let wanted = (values[key.group], clock.elapsed);
            self.trail(key).wanted.push(wanted);
        }
    }

    fn released(&mut self, key: Key, moment: &Moment) {
        self.story.tell(format!("  {key:?} is released"));
        self.story.coverage.count("released without a write");
        self.check_suspension(key, moment);
        self.story.require(Invariant::State, self.policy.rule(key).is_none(), || {
            format!("the state has lost {key:?}, which the last good policy covers")
        });
        let Trail { shown, original, unsettled, mut past, standing, .. } =
            std::mem::take(self.trail(key));
        past.extend(standing.map(|value| (moment.clock.truth, value)));
        let is_owed = |original| self.host.restores(key.slot) && self.host.allows(key, original);
        let owed = original.as_ref().filter(|&original| is_owed(original) && shown.is_some());
        self.story.require(Invariant::Release, owed.is_none() || owed == shown.as_ref(), || {
            format!("{key:?} is given up, and was not restored to {original:?}")
        });
        // A write that turns out to have arrived makes the setting fairsync's again.
        let original = original.filter(|_| unsettled.is_some());
        *self.trail(key) = Trail { shown, original, unsettled, past, ..Trail::default() };
    }

    fn moment(&mut self, clock: Clock, pool: i64) -> Moment {
        if let Some(moment) = &self.moment {
            return moment.clone();
        }
        let is_unobeyed = |key: &Key| {
            let rule = self.policy.rule(*key).filter(|rule| rule.is_total());
            let ordered = rule.and_then(|rule| rule.overridden(key.group, clock.now()));
            ordered.is_some() && ordered != self.trails[key].start().and_then(number)
        };
        let making_room: BTreeSet<_> = Key::all().filter(is_unobeyed).map(|key| key.slot).collect();
        let moved = making_room.iter().flat_map(|slot| slot.keys());
        moved.for_each(|key| self.trail(key).forget_moves());
        self.moment.insert(Moment { clock, pool, making_room }).clone()
    }

    fn judge(&mut self, key: Key, to: &Value, moment: &Moment) -> Move {
        let licence = self.licence(key, to, moment);
        let from = self.trails[&key].start().map_or("nothing".to_owned(), Value::to_string);
        self.story.tell(format!("  {key:?}: {from} -> {to} ({licence:?})"));
        self.story.coverage.count(&format!("licence {licence:?}"));
        // A value that the cluster has already is not written.
        let is_written = self.trails[&key].shown.as_ref() != Some(to);
        self.story.require(Invariant::Allow, !is_written || self.host.allows(key, to), || {
            format!("the host does not allow {to} for {key:?}")
        });
        self.check_suspension(key, moment);
        match (licence, self.policy.rule(key).cloned()) {
            (Licence::Repair | Licence::Override, _) => {}
            (Licence::Rollback, _) => self.check_rollback(key, to),
            (_, Some(rule)) => self.check_move(key, &rule, to, licence, moment),
            (_, None) => {
                let original = &self.trails[&key].original;
                let is_due = self.host.restores(key.slot) && original.as_ref() == Some(to);
                self.story.require(Invariant::Release, is_due, || {
                    format!("no rule covers {key:?}, and {to} is no restoration of {original:?}")
                });
            }
        }
        self.as_move(key, to, moment)
    }

    fn as_move(&self, key: Key, to: &Value, moment: &Moment) -> Move {
        let (trail, Clock { truth, elapsed, .. }) = (&self.trails[&key], moment.clock);
        let start = trail.start().cloned().or(key.slot.is_pulled().then(|| Value::parse("unset")));
        let (left, licence) = (start.map(|start| (truth, start)), self.licence(key, to, moment));
        Move { left, found: trail.shown.clone(), to: to.clone(), licence, elapsed }
    }

    /// If a wrong clock has left no trace, any value of the setting's past must do.
    fn check_rollback(&mut self, key: Key, to: &Value) {
        let past = self.rollback.unwrap();
        let then = self.value_at(key, past).cloned();
        let has_had = self.trails[&key].past.iter().any(|(_, value)| value == to);
        let is_right = if past.is_knowable { then.as_ref() == Some(to) } else { has_had };
        self.story.require(Invariant::Rollback, is_right, || {
            format!("{key:?} goes back to {to}, and was {then:?}")
        });
    }

    fn licence(&self, key: Key, to: &Value, moment: &Moment) -> Licence {
        let trail = &self.trails[&key];
        if self.rollback.is_some() {
            return Licence::Rollback;
        }
        let Some(rule) = self.policy.rule(key) else { return Licence::Restore };
        let ordered = rule.overridden(key.group, moment.clock.now());
        if ordered.is_some() && ordered == number(to) && trail.standing.as_ref() != Some(to) {
            Licence::Override
        } else if trail.standing.as_ref() == Some(to) {
            Licence::Repair
        } else if trail.start().and_then(number).is_none() {
            Licence::FirstNumber
        } else if moment.making_room.contains(&key.slot) {
            Licence::RoomForOverride
        } else if matches!(rule.form, Form::Budget { is_short: true, .. }) && number(to) == Some(0)
        {
            Licence::SpentGrant
        } else if rule.guards.max_step.is_some() {
            Licence::Step
        } else {
            Licence::Leap
        }
    }

    fn check_suspension(&mut self, key: Key, moment: &Moment) {
        let is_suspended = self.is_suspended(key.slot.rule, moment.clock, moment.pool);
        self.story.require(Invariant::Suspension, !is_suspended, || format!("{key:?} has moved"));
    }

    /// A move to a value that the rule has computed.
    fn check_move(&mut self, key: Key, rule: &Rule, to: &Value, licence: Licence, at: &Moment) {
        let is_stale = self.is_stale(rule, at.clock.now());
        let (trail, story, guards) = (&self.trails[&key], &mut self.story, rule.guards);
        story.coverage.count(&format!("{} sets {}", rule.kind, rule.form.name()));
        let (from, to) = (trail.start().and_then(number), number(to).unwrap_or(i64::MAX));
        let range = rule.range(key.group, at.pool, at.clock.now());
        // Only a guard may stop a value on its way into the range.
        let is_slowed = guards.max_step.or(guards.decrease_after).is_some();
        let is_on_its_way = from
            .filter(|_| is_slowed)
            .is_some_and(|from| (from.min(*range.start())..=from.max(*range.end())).contains(&to));
        story.require(Invariant::Range, range.contains(&to) || is_on_its_way, || {
            format!("{to} for {key:?} is outside {range:?}")
        });
        if !range.contains(&to) {
            story.coverage.count("step towards the range");
        }
        let is_cut = rule.kind == "budget" && from.is_none_or(|from| to < from);
        story.require(Invariant::StaleAfter, !is_stale || is_cut, || {
            format!("{key:?} moves, and one of {:?} shows no life", rule.sources)
        });
        let (Some(from), Licence::Step | Licence::Leap) = (from, licence) else { return };
        if let Some(most) = guards.max_step {
            let recent = trail.left.iter().filter(|(_, then)| at.clock.elapsed - then < HOUR);
            for old in recent.map(|&(value, _)| value).chain([from]) {
                // After `max_step` was lowered, an old value may be further off already.
                let is_near = (to - old).abs() <= most.max((from - old).abs());
                story.require(Invariant::MaxStep, is_near, || {
                    format!("{to} for {key:?} is over {most} from {old}, which it had in this hour")
                });
                if old != from && (to - old).abs() == most {
                    story.coverage.count("step is cut by an earlier one");
                }
            }
        } else if let Some(least) = guards.min_change.filter(|_| !rule.is_total()) {
            let is_worth_it = (to - from).abs() >= least || !range.contains(&from);
            story.require(Invariant::MinChange, is_worth_it, || {
                format!("{key:?} moves by less than {least}")
            });
        }
        if to > from {
            self.trail(key).wanted.push((to, at.clock.elapsed));
        } else if let Some(wait) = guards.decrease_after {
            for &(wanted, then) in trail.wanted.iter().filter(|&&(wanted, _)| wanted > to) {
                story.coverage.count("decrease follows a higher wish");
                story.require(
                    Invariant::DecreaseAfter,
                    at.clock.elapsed - then >= wait * 60,
                    || format!("{key:?} falls to {to} within {wait} minutes of wanting {wanted}"),
                );
            }
        }
    }

    /// Usage may be one `interval` old.
    fn is_stale(&self, rule: &Rule, now: Time) -> bool {
        if self.is_blind && !rule.sources.is_empty() {
            return true;
        }
        let Some(limit) = rule.guards.stale_after else { return false };
        let since = later(now, -60 * (limit + self.host.interval));
        let has_lived = |source: &&str| {
            self.jobs.values().any(|(cluster, start, stop)| {
                cluster == source && *start <= now && stop.is_none_or(|stop| stop >= since)
            })
        };
        !rule.sources.iter().all(has_lived)
    }
}
