//! One cluster's records, sorted into groups.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fairsync_model::text::{excerpt, printable, some_of};
use fairsync_model::{Class, GROUP_ID, Lack, Measure, Span, Time, Usage, UsageQuery, UsageTable};
use fairsync_policy::{GroupIndex, Metering, Policy, Source};
use num_bigint::BigUint;
use num_traits::Zero;

use super::amounts::scored;
use crate::queries::query;
use crate::terms::{Term, terms};

/// One metering, and what the ledgers were asked for it.
pub struct Meter<'a> {
    pub policy: &'a Policy,
    pub metering: &'a Metering,
    pub query: UsageQuery,
    /// Running records count up to their time limit, which for one that has none is this.
    pub to_limit: Option<Span>,
}

/// A term, and what the ledger answered to its queries.
pub struct Answer<'a> {
    pub term: Term,
    pub table: &'a UsageTable,
    pub later: Option<&'a UsageTable>,
}

/// The usage on one cluster of a group and all below it, before the cluster's weight.
#[derive(Clone, Default)]
pub struct Part {
    /// For each term.
    pub amounts: Vec<BigUint>,
    pub records: u64,
}

impl Part {
    fn add(&mut self, other: &Self) {
        self.amounts.resize(self.amounts.len().max(other.amounts.len()), BigUint::zero());
        self.amounts.iter_mut().zip(&other.amounts).for_each(|(own, more)| *own += more);
        self.records += other.records;
    }
}

#[derive(Default)]
pub struct Reading {
    /// By the group's position in the policy.
    pub parts: Vec<Part>,
    /// The usage that matches no group, and its `group_id`s.
    pub unassigned: BigUint,
    pub unassigned_ids: BTreeSet<String>,
    /// How many records cannot be measured, by reason.
    pub lacking: BTreeMap<String, u64>,
    /// Some term has records, and none that can be measured.
    pub unmeasurable: bool,
    /// How many were counted with a default score.
    pub defaulted: u64,
    /// The ids of records that have been open for longer than `max_open`.
    pub expired: Vec<String>,
    pub last_seen: Option<Time>,
}

/// What the records of one class add to a term, in millionths, and how many they are.
type Row<'a> = (&'a Class, i128, u64);

impl<'a> Meter<'a> {
    pub(super) fn new(policy: &'a Policy, metering: &'a Metering, at: Time) -> Self {
        Self { policy, metering, query: query(policy, metering, at), to_limit: None }
    }

    /// For each source. Fails when one could not be read.
    pub(super) fn answers(
        &self,
        usage: &'a Usage,
    ) -> Result<Vec<(&'a Source, Vec<Answer<'a>>)>, String> {
        let of_source = |source: &'a Source| {
            let table = |query: &UsageQuery| match usage
                .tables
                .get(&(source.name.clone(), query.clone()))
            {
                Some(Ok(table)) => Ok(&**table),
                Some(Err(error)) => Err(format!("no usage of {}: {error}", source.name)),
                None => Err(format!("no usage of {} was read", source.name)),
            };
            let answer = |term: Term| {
                let later = term.later.as_ref().map(table).transpose()?;
                Ok(Answer { table: table(&term.query)?, later, term })
            };
            let all = terms(self.metering, source, &self.query).into_iter().map(answer);
            Ok((source, all.collect::<Result<_, String>>()?))
        };
        self.metering.sources.iter().map(of_source).collect()
    }

    /// There is at least one answer.
    pub(super) fn read(
        &self,
        source: &Source,
        answers: &[Answer],
        earlier: &[(&Source, Vec<Answer>)],
    ) -> Reading {
        let index = GroupIndex::on(&self.policy.groups, source);
        let table = answers[0].table;
        // A record that two listed clusters match counts for the first.
        let counts = |class: &Class| {
            let takes = |(other, theirs): &(&Source, Vec<Answer>)| {
                theirs[0].table.origin == table.origin && other.matcher.matches(&class.meta)
            };
            source.matcher.matches(&class.meta) && !earlier.iter().any(takes)
        };
        let mut reading = Reading {
            parts: vec![Part::default(); self.policy.groups.len()],
            ..Reading::default()
        };
        let closed = table.closed.iter().filter(|row| source.matcher.matches(&row.class.meta));
        reading.last_seen = closed.map(|row| row.last_seen).max();
        for open in table.open.iter().filter(|open| source.matcher.matches(&open.class.meta)) {
            let expiry = open.start_time + source.max_open.delta();
            reading.last_seen = reading.last_seen.max(Some(expiry.min(self.query.to)));
            if expiry < self.query.to && counts(&open.class) {
                reading.expired.push(printable(&open.record_id));
            }
        }
        for (position, answer) in answers.iter().enumerate() {
            let rows = self.rows(source, answer).filter(|(class, ..)| counts(class));
            self.count(&mut reading, &index, (position, answers.len()), answer, rows);
        }
        // A group comes before its subgroups.
        for (position, group) in self.policy.groups.iter().enumerate().rev() {
            let (above, own) = reading.parts.split_at_mut(position);
            group.parent.inspect(|&parent| above[parent].add(&own[0]));
        }
        reading
    }

    fn rows<'t>(&self, source: &Source, answer: &'t Answer) -> impl Iterator<Item = Row<'t>> {
        let Answer { term, table, later } = answer;
        let later = later.iter().flat_map(|later| &later.closed);
        let later: HashMap<_, _> = later.map(|row| (&row.class, row.amount.millionths())).collect();
        let closed = table.closed.iter().map(move |row| {
            let since = later.get(&row.class).copied().unwrap_or_default();
            (&row.class, row.amount.millionths().saturating_sub(since), row.records)
        });
        let (max_open, lookahead, to_limit) =
            (source.max_open, self.metering.lookahead, self.to_limit);
        let open = table.open.iter().filter_map(move |open| {
            let start = open.start_time.timestamp();
            let expiry = start + max_open.seconds();
            let stop = expiry.min(term.query.to.timestamp());
            let stop = match (&term.later, to_limit) {
                (Some(later), _) => stop.min(later.from.timestamp()),
                (None, Some(usual)) => {
                    let end = open.ends_by.map_or(start + usual.seconds(), |end| end.timestamp());
                    end.clamp(stop, expiry)
                }
                (None, None) => stop + lookahead.filter(|_| stop < expiry).map_or(0, Span::seconds),
            };
            let start = start.max(term.query.from.timestamp());
            let amount = term.query.accrued(open.per_second.millionths(), start, stop);
            let is_in_window = expiry > start && open.start_time < term.query.to;
            (stop > start || is_in_window).then_some((&open.class, amount, 1))
        });
        closed.chain(open).filter(|&(_, amount, records)| records > 0 || amount > 0)
    }

    /// Adds the term at `position` of `terms`. Each has the same records, so the first counts them.
    fn count<'t>(
        &self,
        reading: &mut Reading,
        index: &GroupIndex,
        (position, terms): (usize, usize),
        Answer { term, table, .. }: &Answer,
        rows: impl Iterator<Item = Row<'t>>,
    ) {
        let (mut lacking, mut defaulted) = (BTreeMap::<Lack, u64>::new(), 0);
        let mut is_measured = false;
        for (class, amount, records) in rows {
            let is_free = term.is_free_for(&class.meta);
            let scored =
                if is_free { Some(BigUint::zero()) } else { scored(term, class.lack, amount) };
            let Some(amount) = scored else {
                class.lack.inspect(|&lack| *lacking.entry(lack).or_default() += records);
                continue;
            };
            if !is_free && matches!(class.lack, Some(Lack::Scores(_))) {
                defaulted += records;
            }
            if amount.is_zero() && position > 0 {
                continue;
            }
            let amount = term.cost(&class.meta, amount);
            if let Some(group) = index.find(&class.meta) {
                is_measured = true;
                let part = &mut reading.parts[group];
                part.amounts.resize(terms, BigUint::zero());
                part.amounts[position] += amount;
                part.records += if position == 0 { records } else { 0 };
            } else if !amount.is_zero() {
                is_measured = true;
                reading.unassigned += amount;
                let name =
                    class.meta.get(GROUP_ID).map_or("(none)".to_owned(), |ids| ids.join("+"));
                reading.unassigned_ids.insert(printable(&name));
            }
        }
        reading.unmeasurable |=
            !is_measured && lacking.keys().any(|&lack| lack != Lack::Unfinished);
        reading.defaulted = reading.defaulted.max(defaulted);
        for (lack, records) in lacking {
            let most = reading
                .lacking
                .entry(describe(&term.query.measure, lack) + &seen(table, lack))
                .or_default();
            *most = records.max(*most);
        }
    }
}

fn describe(measure: &Measure, lack: Lack) -> String {
    match lack {
        Lack::Scores(missing) => {
            let lacked =
                measure.0.iter().enumerate().filter(|(index, _)| missing >> index & 1 == 1);
            let names = lacked.flat_map(|(_, factor)| {
                factor.prices.iter().flat_map(|price| &price.score).chain(&factor.score)
            });
            let names: Vec<_> = names.collect();
            format!("missing the score {}; set default_score to count them", some_of(&names))
        }
        Lack::Component(index) => {
            let factor = measure.0.get(usize::from(index));
            format!("missing the component {}", factor.map_or("", |factor| &factor.component))
        }
        Lack::Unfinished => "a cumulative amount counts only once its record has stopped".into(),
        Lack::TooLarge => "the measure is above 10^15".to_owned(),
    }
}

/// What such records have instead.
pub(super) fn seen(table: &UsageTable, lack: Lack) -> String {
    let names = Vec::from_iter(table.names_seen(lack).iter().map(|name| printable(name)));
    match lack {
        _ if names.is_empty() => String::new(),
        Lack::Scores(_) => format!("; scores seen: {}", some_of(&names)),
        Lack::Component(_) => format!("; components seen: {}", excerpt(&names.join(", "), 200)),
        _ => String::new(),
    }
}
