//! From a ledger's sums by class to each group's usage.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fairsync_model::text::{count, printable, some_of};
use fairsync_model::{
    Class, Decimal, GROUP_ID, Lack, MILLION, Record, RuleUsage, SITE_ID, Span, Time, Usage,
    UsageQuery, UsageTable, stamp,
};
use fairsync_policy::{GroupIndex, Metering, Policy, Rule, Source};
use num_bigint::BigUint;
use num_traits::Zero;

use crate::exact::{big, ratio, round, small};

/// Units of a weighted sum in one amount-second: millionths of usage times millionths of weight.
pub const SCALE: i128 = MILLION * MILLION;

/// What a plan at `at` needs from the ledger of each cluster.
pub fn queries(policy: &Policy, at: Time) -> BTreeSet<(String, UsageQuery)> {
    let meterings = policy.rules.iter().flat_map(|rule| rule.kind.meterings());
    meterings.flat_map(|metering| queries_of(policy, metering, at)).collect()
}

/// A metering's query, with each cluster that it is put to.
pub fn queries_of(
    policy: &Policy,
    metering: &Metering,
    at: Time,
) -> impl Iterator<Item = (String, UsageQuery)> {
    let query = query(policy, metering, at);
    metering.sources.iter().map(move |source| (source.name.clone(), query.clone()))
}

pub fn query(policy: &Policy, metering: &Metering, at: Time) -> UsageQuery {
    // The default keys are always there, to name usage that matches nothing.
    let mut keys = BTreeSet::from([GROUP_ID, SITE_ID]);
    for source in &metering.sources {
        let groups = policy.groups.iter().map(|group| group.matcher_for(&source.name));
        let matchers = groups.chain([&source.matcher]);
        keys.extend(matchers.flat_map(|matcher| matcher.0.keys().map(String::as_str)));
    }
    UsageQuery {
        keys: keys.into_iter().map(str::to_owned).collect(),
        measure: metering.measure.clone(),
        from: metering.window.start(at),
        to: at,
    }
}

/// Tells for single records what a metering makes of them.
pub struct Attribution<'a> {
    policy: &'a Policy,
    metering: &'a Metering,
    pub query: UsageQuery,
    indexes: Vec<GroupIndex<'a>>,
}

impl<'a> Attribution<'a> {
    pub fn new(policy: &'a Policy, metering: &'a Metering, at: Time) -> Self {
        let index = |source: &Source| GroupIndex::new(&policy.groups, &source.name);
        let indexes = metering.sources.iter().map(index).collect();
        Self { policy, metering, query: query(policy, metering, at), indexes }
    }

    /// The group and cluster that a record counts for, and how much, in weighted amount-seconds.
    pub fn of(&self, record: &Record) -> Option<(&'a str, &'a str, Decimal)> {
        let mut sources = self.metering.sources.iter().zip(&self.indexes);
        let (source, index) = sources.find(|(source, _)| source.matcher.matches(&record.meta))?;
        let group = &self.policy.groups[index.find(&record.meta)?];
        let (class, amount) = self.query.share_of(record, source.max_open.seconds())?;
        let weighted = scored(self.metering, class.lack, amount)? * big(source.weight.millionths());
        Some((&group.name, &source.name, ratio(&weighted, &big(SCALE))))
    }
}

/// The amount with default scores applied, or nothing if it cannot be measured.
fn scored(metering: &Metering, lack: Option<Lack>, amount: i128) -> Option<BigUint> {
    let missing = match lack {
        None => 0,
        Some(Lack::Scores(missing)) => missing,
        Some(_) => return None,
    };
    let defaults = metering.default_scores.iter().enumerate();
    defaults
        .filter(|(index, _)| missing >> index & 1 == 1)
        .try_fold(big(amount), |sum, (_, score)| {
            Some(round(&(sum * big((*score)?.millionths())), &big(MILLION)))
        })
}

/// A group's usage on one cluster, before the cluster's weight.
#[derive(Clone, Default)]
struct Part {
    amount: BigUint,
    records: u64,
}

/// One metering's result for the members of a rule.
pub struct Metered {
    /// Each member's usage, in units of 1/[`SCALE`].
    pub sums: Vec<BigUint>,
    pub total: BigUint,
    /// Each member's usage in words, a line a cluster.
    pub steps: Vec<Vec<String>>,
    pub report: RuleUsage,
    /// Why these figures must not be acted on.
    pub doubt: Option<String>,
}

/// What one cluster's records come to.
#[derive(Default)]
struct Reading {
    parts: HashMap<usize, Part>,
    unassigned: BigUint,
    strangers: BTreeSet<String>,
    lacking: BTreeMap<Lack, u64>,
    defaulted: u64,
    expired: Vec<String>,
    last_seen: Option<Time>,
}

struct Meter<'a> {
    policy: &'a Policy,
    rule: &'a Rule,
    metering: &'a Metering,
    query: UsageQuery,
}

/// Fails when a source could not be read.
pub fn meter(
    policy: &Policy,
    rule: &Rule,
    metering: &Metering,
    usage: &Usage,
    warnings: &mut Vec<String>,
) -> Result<Metered, String> {
    let meter = Meter { policy, rule, metering, query: query(policy, metering, usage.at) };
    let mut tables: Vec<(&Source, &UsageTable)> = Vec::new();
    for source in &metering.sources {
        match usage.tables.get(&(source.name.clone(), meter.query.clone())) {
            Some(Ok(table)) => tables.push((source, table)),
            Some(Err(error)) => return Err(format!("no usage of {}: {error}", source.name)),
            None => return Err(format!("no usage of {} was read", source.name)),
        }
    }
    let mut metered = meter.start();
    let mut unassigned = BigUint::zero();
    for (position, &(source, table)) in tables.iter().enumerate() {
        let reading = meter.read(source, table, &tables[..position]);
        meter.warn(source, table, &reading, &metered.report, warnings);
        unassigned += &reading.unassigned * big(source.weight.millionths());
        meter.add(source, &reading, &mut metered);
    }
    metered.total = metered.sums.iter().sum();
    metered.report.unassigned = ratio(&unassigned, &big(SCALE));
    let named = rule.members.iter().zip(&metered.sums);
    metered.report.groups =
        named.map(|(m, sum)| (m.group.clone(), ratio(sum, &big(SCALE)))).collect();
    Ok(metered)
}

impl Meter<'_> {
    fn start(&self) -> Metered {
        let factors = self.metering.measure.0.iter();
        let names = factors.map(|factor| match (factor.component.as_str(), &factor.score) {
            (fairsync_model::CORES, None) => "core".to_owned(),
            (fairsync_model::CORES, Some(score)) => score.clone(),
            (component, None) => component.to_owned(),
            (component, Some(score)) => format!("{component}×{score}"),
        });
        let members = self.rule.members.len();
        Metered {
            sums: vec![BigUint::zero(); members],
            total: BigUint::zero(),
            steps: vec![Vec::new(); members],
            doubt: None,
            report: RuleUsage {
                from: self.query.from,
                to: self.query.to,
                unit: names.collect::<Vec<_>>().join("×"),
                cumulative: self.metering.measure.is_cumulative(),
                groups: BTreeMap::new(),
                unassigned: Decimal::ZERO,
                unmeasured_records: 0,
                last_seen: BTreeMap::new(),
            },
        }
    }

    fn read(
        &self,
        source: &Source,
        table: &UsageTable,
        earlier: &[(&Source, &UsageTable)],
    ) -> Reading {
        let index = GroupIndex::new(&self.policy.groups, &source.name);
        // A record that two listed clusters match counts for the first.
        let taken = |class: &Class| {
            earlier.iter().any(|(s, t)| t.origin == table.origin && s.matcher.matches(&class.meta))
        };
        let mut reading = Reading::default();
        for row in table.closed.iter().filter(|row| source.matcher.matches(&row.class.meta)) {
            reading.last_seen = reading.last_seen.max(Some(row.last_seen));
            if !taken(&row.class) {
                self.count(&mut reading, &index, &row.class, row.amount.millionths(), row.records);
            }
        }
        for open in table.open.iter().filter(|open| source.matcher.matches(&open.class.meta)) {
            let start = open.start_time.timestamp();
            let expiry = start + source.max_open.seconds();
            let stop = expiry.min(self.query.to.timestamp());
            reading.last_seen = reading.last_seen.max(Time::from_timestamp(stop, 0));
            if taken(&open.class) {
                continue;
            }
            if expiry < self.query.to.timestamp() {
                reading.expired.push(printable(&open.record_id));
            }
            let ahead = self.metering.lookahead.filter(|_| stop < expiry).map_or(0, Span::seconds);
            let seconds = stop + ahead - start.max(self.query.from.timestamp());
            if seconds > 0 {
                let amount = open.per_second.millionths().saturating_mul(seconds.into());
                self.count(&mut reading, &index, &open.class, amount, 1);
            }
        }
        reading
    }

    fn count(
        &self,
        reading: &mut Reading,
        index: &GroupIndex,
        class: &Class,
        amount: i128,
        records: u64,
    ) {
        if records == 0 && amount == 0 {
            return;
        }
        let Some(amount) = scored(self.metering, class.lack, amount) else {
            class.lack.inspect(|&lack| *reading.lacking.entry(lack).or_default() += records);
            return;
        };
        if class.lack.is_some() {
            reading.defaulted += records;
        }
        if let Some(group) = index.find(&class.meta) {
            let part = reading.parts.entry(group).or_default();
            part.amount += amount;
            part.records += records;
        } else if !amount.is_zero() {
            reading.unassigned += amount;
            let name = class.meta.get(GROUP_ID).map_or("(none)".to_owned(), |ids| ids.join("+"));
            reading.strangers.insert(printable(&name));
        }
    }

    fn add(&self, source: &Source, reading: &Reading, metered: &mut Metered) {
        let groups = self.policy.groups.iter().enumerate();
        let positions: HashMap<&str, usize> =
            groups.map(|(at, group)| (&*group.name, at)).collect();
        let nothing = Part::default();
        for (index, member) in self.rule.members.iter().enumerate() {
            let part = positions.get(&*member.group).and_then(|at| reading.parts.get(at));
            let Part { amount, records } = part.unwrap_or(&nothing);
            let weighted = amount * big(source.weight.millionths());
            let mut step = format!(
                "{} on {} in {}",
                metered.report.show(Decimal::from_millionths(small(amount))),
                source.name,
                count(records, "record")
            );
            if let Some(lookahead) = self.metering.lookahead {
                step += &format!(", with running ones counted {lookahead} ahead");
            }
            if source.weight != Decimal::ONE {
                let result = metered.report.show(ratio(&weighted, &big(SCALE)));
                step += &format!(", × weight {} = {result}", source.weight);
            }
            metered.steps[index].push(step);
            metered.sums[index] += weighted;
        }
        let lacking: u64 = reading.lacking.values().sum();
        metered.report.unmeasured_records += lacking;
        metered.report.last_seen.insert(source.name.clone(), reading.last_seen);
        let none_measured = lacking > 0 && reading.parts.is_empty() && reading.unassigned.is_zero();
        let unmeasurable = (none_measured && !reading.lacking.keys().eq([&Lack::Unfinished]))
            .then(|| format!("no record of {} can be measured", source.name));
        let stale = self.staleness(source, reading.last_seen);
        metered.doubt = metered.doubt.take().or(stale).or(unmeasurable);
    }

    fn staleness(&self, source: &Source, last_seen: Option<Time>) -> Option<String> {
        let limit = self.rule.guards.stale_after?;
        match last_seen {
            None => Some(format!("{} has never shown life (stale_after: {limit})", source.name)),
            Some(seen) if self.query.to - seen >= limit.delta() => Some(format!(
                "{} has shown no life for {}, since {} (stale_after: {limit})",
                source.name,
                Span::roughly(seen, self.query.to),
                stamp(seen)
            )),
            Some(_) => None,
        }
    }

    fn warn(
        &self,
        source: &Source,
        table: &UsageTable,
        reading: &Reading,
        report: &RuleUsage,
        warnings: &mut Vec<String>,
    ) {
        let cluster = &source.name;
        let mut warn = |text: String| warnings.push(format!("rule {}: {text}", self.rule.name));
        if reading.last_seen.is_none() {
            let classes =
                table.closed.iter().map(|r| &r.class).chain(table.open.iter().map(|r| &r.class));
            let sites: BTreeSet<_> =
                classes.filter_map(|c| c.meta.get(SITE_ID)).flatten().collect();
            let sites: Vec<String> = sites.into_iter().map(|site| printable(site)).collect();
            let known = if sites.is_empty() { "none".to_owned() } else { some_of(&sites) };
            warn(format!(
                "no record matches {cluster} ({}); site_id values seen: {known}",
                source.matcher
            ));
        }
        if !reading.strangers.is_empty() {
            let weighted = &reading.unassigned * big(source.weight.millionths());
            let amount = report.show(ratio(&weighted, &big(SCALE)));
            let names: Vec<&String> = reading.strangers.iter().collect();
            warn(format!("{amount} on {cluster} match no group (group_id {})", some_of(&names)));
        }
        for (&lack, records) in &reading.lacking {
            let records = count(records, "record");
            warn(format!("{records} on {cluster} left out: {}", self.describe(lack)));
        }
        if reading.defaulted > 0 {
            let records = count(reading.defaulted, "record");
            warn(format!("{records} on {cluster} counted with default_score"));
        }
        if !reading.expired.is_empty() {
            warn(format!(
                "{} on {cluster} open for longer than max_open ({}), and counted only that long: {}",
                count(reading.expired.len(), "record"),
                source.max_open,
                some_of(&reading.expired)
            ));
        }
    }

    fn describe(&self, lack: Lack) -> String {
        let factors = self.metering.measure.0.iter().enumerate();
        match lack {
            Lack::Scores(missing) => {
                let lacked = factors.filter(|(index, _)| missing >> index & 1 == 1);
                let names: Vec<_> =
                    lacked.filter_map(|(_, factor)| factor.score.as_ref()).collect();
                format!("missing the score {}; set default_score to count them", some_of(&names))
            }
            Lack::Component(index) => {
                let factor = self.metering.measure.0.get(usize::from(index));
                format!("missing the component {}", factor.map_or("", |factor| &factor.component))
            }
            Lack::Unfinished => {
                "a cumulative amount counts only once its record has stopped".into()
            }
            Lack::TooLarge => "the measure is above 10^15".to_owned(),
        }
    }
}
