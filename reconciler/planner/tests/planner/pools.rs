//! `fairshare` in a closed loop with pools that hand out cores by quota, and pass on what is not
//! wanted. Nothing is evicted: cores change hands as jobs end.

use std::collections::BTreeMap;
use std::sync::Arc;

use fairsync_model::*;
use fairsync_planner::{Inputs, advance, plan, queries};
use fairsync_policy::Policy;

use crate::campus::{Campus, day};

const ALL: f64 = f64::INFINITY;
const STEP: i64 = 2 * 3_600;
const STEPS_A_DAY: usize = 12;
/// The part of all jobs that end in one step.
const TURNOVER: f64 = 0.25;

/// Its name, its cores, and the cores that each group wants of it.
type Pool<'a> = (&'a str, f64, &'a [(&'a str, f64)]);
/// By pool and group.
type Cores = Vec<Vec<f64>>;

struct Loop<'a> {
    policy: Policy,
    pools: &'a [Pool<'a>],
    history: Vec<Cores>,
    state: State,
    /// How many steps old the usage is that a plan sees.
    delay: usize,
    writes: usize,
}

impl<'a> Loop<'a> {
    fn new(groups: &str, pools: &'a [Pool<'a>]) -> Self {
        let names = pools.iter().map(|pool| pool.0).collect::<Vec<_>>().join(", ");
        let mut text = format!("groups: {{{groups}}}\nclusters:\n");
        pools.iter().for_each(|pool| text += &format!("  {}: {{kind: htcondor}}\n", pool.0));
        text += "rules:\n";
        for (name, cores, _) in pools {
            text += &format!(
                "  - {{name: {name}, kind: fairshare, target: {name}, set: group.quota, total: {cores}, consumed_on: [{names}], half_life: 14d}}\n"
            );
        }
        Self {
            policy: Campus::new(&text).policy,
            pools,
            history: Vec::new(),
            state: State::default(),
            delay: 0,
            writes: 0,
        }
    }

    fn wanted(&self, pool: &Pool, group: usize) -> f64 {
        let own = pool.2.iter().find(|(name, _)| *name == self.policy.groups[group].name);
        own.map_or(0.0, |own| own.1)
            + self.below(Some(group)).map(|child| self.wanted(pool, child)).sum::<f64>()
    }

    fn below(&self, parent: Option<usize>) -> impl Iterator<Item = usize> {
        (0..self.policy.groups.len())
            .filter(move |&group| self.policy.groups[group].parent == parent)
    }

    fn hand_out(
        &self,
        pool: &Pool,
        quotas: &[f64],
        parent: Option<usize>,
        mut cores: f64,
        given: &mut [f64],
    ) {
        if let Some(leaf) = parent.filter(|_| self.below(parent).next().is_none()) {
            given[leaf] = cores;
        }
        let mut wanting: Vec<_> = self
            .below(parent)
            .map(|group| (group, self.wanted(pool, group), quotas[group] + 1e-9))
            .collect();
        wanting.sort_by(|a, b| (a.1 / a.2).total_cmp(&(b.1 / b.2)));
        for (place, &(group, wanted, quota)) in wanting.iter().enumerate() {
            let part =
                wanted.min(cores * quota / wanting[place..].iter().map(|rest| rest.2).sum::<f64>());
            self.hand_out(pool, quotas, Some(group), part, given);
            cores -= part;
        }
    }

    fn table(&self, query: &UsageQuery) -> UsageTable {
        let seen = &self.history[..self.history.len().saturating_sub(self.delay)];
        let (mut sums, start) = (BTreeMap::new(), day("2027-01-01").timestamp());
        let first = ((query.from.timestamp() - start) / STEP).max(0);
        for (step, cores) in (0..).zip(seen).skip(first as usize) {
            let seconds =
                query.accrued(MILLION, start + step * STEP, start + (step + 1) * STEP) as f64;
            for (pool, cores) in cores.iter().enumerate() {
                for (group, cores) in cores.iter().enumerate().filter(|(_, cores)| **cores > 0.0) {
                    *sums.entry((pool, group)).or_insert(0.0) += cores * seconds;
                }
            }
        }
        let row = |((pool, group), sum): ((usize, usize), f64)| {
            let meta = [(SITE_ID, self.pools[pool].0), (GROUP_ID, &self.policy.groups[group].name)];
            let class = Class {
                meta: meta.map(|(key, value)| (key.into(), vec![value.into()])).into(),
                lack: None,
            };
            ClassUsage {
                class,
                amount: Decimal::from_millionths(sum as i128),
                records: 1,
                last_seen: query.to,
            }
        };
        UsageTable { closed: sums.into_iter().map(row).collect(), ..UsageTable::default() }
    }

    fn step(&mut self) {
        let at =
            day("2027-01-01") + Span::from_seconds(STEP as u32).delta() * self.history.len() as i32;
        let mut answers = BTreeMap::new();
        let tables = queries(&self.policy, at).into_iter().map(|(cluster, query)| {
            let table = answers
                .entry(query.clone())
                .or_insert_with(|| Arc::new(self.table(&query)))
                .clone();
            ((cluster, query), Ok(table))
        });
        let usage = Usage { at, tables: tables.collect() };
        let plan = plan(Inputs {
            policy: &self.policy,
            usage: &usage,
            snapshot: None,
            state: &self.state,
            at,
            ignore_guards: false,
        });
        self.writes += plan.summary().update;
        let count = self.policy.groups.len();
        let next = self.pools.iter().zip(plan.settings.chunks(count)).enumerate().map(
            |(index, (pool, settings))| {
                let quotas: Vec<_> = settings
                    .iter()
                    .map(|s| s.desired.as_ref().unwrap().number().unwrap().to_f64())
                    .collect();
                let mut goal = vec![0.0; count];
                self.hand_out(pool, &quotas, None, pool.1, &mut goal);
                let now = self.history.last().map_or(&goal, |last| &last[index]);
                now.iter().zip(&goal).map(|(now, goal)| now + (goal - now) * TURNOVER).collect()
            },
        );
        let next = next.collect();
        self.history.push(next);
        self.state = advance(std::mem::take(&mut self.state), None, plan).0;
    }

    fn run(&mut self, days: usize) -> &mut Self {
        (0..days * STEPS_A_DAY).for_each(|_| self.step());
        self
    }

    /// A group's percentage of all cores, at each step of the last days.
    fn percentages(&self, group: &str, days: usize) -> Vec<f64> {
        let group = self.policy.groups.iter().position(|known| known.name == group).unwrap();
        let part = |cores: &Cores| {
            100.0 * cores.iter().map(|pool| pool[group]).sum::<f64>()
                / cores.iter().flatten().sum::<f64>()
        };
        self.history[self.history.len() - days * STEPS_A_DAY..].iter().map(part).collect()
    }

    /// Each fair percentage is the max-min allocation, worked out on paper.
    fn delivers(&self, fair: &[(&str, f64)]) {
        let miss = |&(group, fair): &(&str, f64)| {
            let got = self.percentages(group, 14);
            (got.iter().sum::<f64>() / got.len() as f64 - fair).abs()
        };
        let largest = fair.iter().map(miss).fold(0.0, f64::max);
        println!("{fair:?}: {largest:.2} points off");
        assert!(largest <= 1.5, "{largest} points off {fair:?}");
    }
}

const BOTH_POOLS: [Pool; 2] =
    [("x", 1000.0, &[("a", ALL)]), ("y", 1000.0, &[("a", ALL), ("b", ALL)])];

#[test]
fn a_group_that_can_use_both_pools_leaves_one_to_the_other() {
    Loop::new("a: {}, b: {}", &BOTH_POOLS).run(42).delivers(&[("a", 50.0), ("b", 50.0)]);
}

#[test]
fn what_an_idle_and_a_modest_group_leave_goes_by_share() {
    let pools: [Pool; 3] = [
        ("x", 1000.0, &[("a", ALL), ("c", ALL)]),
        ("y", 2000.0, &[("a", ALL), ("b", ALL), ("e", 400.0)]),
        ("z", 1000.0, &[("a", ALL)]),
    ];
    let groups = "a: {share: 30}, b: {share: 20}, c: {share: 10}, d: {share: 25}, e: {share: 15}";
    Loop::new(groups, &pools).run(42).delivers(&[
        ("a", 45.0),
        ("b", 30.0),
        ("c", 15.0),
        ("e", 10.0),
    ]);
}

#[test]
fn two_faculties_get_their_shares_at_both_levels() {
    let pools: [Pool; 2] = [
        ("x", 1200.0, &[("hep", ALL), ("astro", ALL)]),
        ("y", 1800.0, &[("hep", ALL), ("bio", ALL)]),
    ];
    let groups = "sci: {share: 60, subgroups: {hep: {share: 2}, astro: {}}}, med: {share: 40, subgroups: {bio: {}, onco: {}}}";
    Loop::new(groups, &pools).run(42).delivers(&[("hep", 40.0), ("astro", 20.0), ("bio", 40.0)]);
}

#[test]
fn parents_that_are_even_trade_pools_for_a_subgroup() {
    let pools: [Pool; 2] = [
        ("x", 1500.0, &[("hep", ALL), ("med", ALL)]),
        ("y", 500.0, &[("hep", ALL), ("astro", ALL), ("med", ALL)]),
    ];
    let groups = "sci: {subgroups: {hep: {}, astro: {}}}, med: {}";
    Loop::new(groups, &pools).run(42).delivers(&[("hep", 25.0), ("astro", 25.0), ("med", 50.0)]);
}

#[test]
fn a_pledge_comes_first_whoever_is_idle_or_has_a_pool_to_itself() {
    let pools: [Pool; 2] = [("x", 1000.0, &[("a", ALL), ("c", ALL)]), ("y", 3000.0, &[("d", ALL)])];
    let groups = "a: {pledge: 400}, b: {pledge: 400}, c: {}, d: {}";
    Loop::new(groups, &pools).run(42).delivers(&[("a", 10.0), ("c", 15.0), ("d", 75.0)]);
}

#[test]
fn old_figures_cause_no_swing_and_a_steady_site_few_writes() {
    let pools: [Pool; 2] =
        [("x", 1000.0, &[("a", ALL), ("c", ALL)]), ("y", 1000.0, &[("a", ALL), ("b", ALL)])];
    let mut site =
        Loop { delay: 1, ..Loop::new("a: {pledge: 50}, b: {pledge: 35}, c: {pledge: 15}", &pools) };
    let before = site.run(28).writes;
    site.run(14).delivers(&[("a", 50.0), ("b", 35.0), ("c", 15.0)]);
    assert!(site.percentages("a", 14).iter().all(|part| (part - 50.0).abs() < 2.0));
    assert!(
        site.writes - before <= 100,
        "{} writes in 168 plans of 6 settings",
        site.writes - before
    );
}

#[test]
fn a_group_that_returns_gets_its_due_within_a_day_and_starves_nobody() {
    let without: [Pool; 1] = [("x", 1000.0, &[("a", ALL)])];
    let with: [Pool; 1] = [("x", 1000.0, &[("a", ALL), ("b", ALL)])];
    let mut site = Loop::new("a: {share: 4}, b: {}", &without);
    site.run(30).pools = &with;
    assert!(*site.run(1).percentages("b", 1).last().unwrap() >= 20.0);
    let least = site.run(13).percentages("a", 14).into_iter().fold(100.0, f64::min);
    assert!(least > 10.0, "{least}");
}
