//! Prometheus metrics, made anew from the board at each scrape so that none outlives its setting.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};

use fairsync_engine::Standings;
use fairsync_model::{Mode, Plan, Problem, RuleState, Status, Time, Value};
use prometheus::{GaugeVec, IntCounterVec, Opts, Registry, Result, TextEncoder};

use crate::board::Board;

struct Scrape(Registry);

impl Scrape {
    fn gauge(&self, name: &str, help: &str, labels: &[&str]) -> Result<GaugeVec> {
        let gauge = GaugeVec::new(Opts::new(name, help), labels)?;
        self.0.register(Box::new(gauge.clone())).map(|()| gauge)
    }

    fn counter(&self, name: &str, help: &str, labels: &[&str]) -> Result<IntCounterVec> {
        let counter = IntCounterVec::new(Opts::new(name, help), labels)?;
        self.0.register(Box::new(counter.clone())).map(|()| counter)
    }

    fn single(&self, name: &str, help: &str, value: f64) -> Result<()> {
        self.gauge(name, help, &[])?.with_label_values::<&str>(&[]).set(value);
        Ok(())
    }

    /// 0 stands for never, so that an alert on the age fires then too.
    fn time(&self, name: &str, help: &str, time: Option<Time>) -> Result<()> {
        self.single(name, help, time.map_or(0.0, |time| time.timestamp() as f64))
    }
}

pub fn render(board: &Board, spooled: usize) -> Result<String> {
    let site = HashMap::from([("site".to_owned(), board.status.site.clone())]);
    let scrape = Scrape(Registry::new_custom(Some("fairsync".to_owned()), Some(site))?);
    let build = scrape.gauge("build_info", "The running release.", &["version"])?;
    build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1.0);
    scrape.single(
        "leader",
        "1 if this daemon reconciles, 0 if it stands by.",
        (!board.standby).into(),
    )?;
    scrape.single(
        "spooled_files",
        "Files of records that wait on this host for the ledger.",
        spooled as f64,
    )?;
    if !board.standby {
        status(&scrape, &board.status)?;
        counters(&scrape, board)?;
        if let Some(plan) = &board.plan {
            values(&scrape, plan)?;
            figures(&scrape, plan)?;
            usage(&scrape, plan)?;
            grants(&scrape, plan)?;
            let mut standings = board.standings.iter().filter(|of| of.revision == plan.revision);
            standings.try_for_each(|standings| shares(&scrape, standings))?;
        }
    }
    TextEncoder::new().encode_to_string(&scrape.0.gather())
}

fn status(scrape: &Scrape, status: &Status) -> Result<()> {
    scrape.single(
        "dry_run",
        "1 if changes are only reported.",
        (status.mode == Mode::DryRun).into(),
    )?;
    scrape.time(
        "last_success_timestamp_seconds",
        "When a cycle last ended with no failure.",
        status.last_success,
    )?;
    scrape.time(
        "last_fetch_timestamp_seconds",
        "When the policy source was last read.",
        status.source.last_read,
    )?;
    scrape.time("usage_timestamp_seconds", "When usage was last taken in.", status.usage_at)?;
    let revisions = scrape.gauge(
        "revision_info",
        "The policy revisions: wanted, in_force and applied.",
        &["role", "revision"],
    )?;
    for (role, revision) in [
        ("wanted", &status.source.wanted),
        ("in_force", &status.in_force),
        ("applied", &status.applied),
    ] {
        revision
            .iter()
            .for_each(|revision| revisions.with_label_values(&[role, &revision.id]).set(1.0));
    }
    let (open, problems) =
        (status.problems(), scrape.gauge("problems", "Open problems, by kind.", &["kind"])?);
    for kind in Problem::KINDS {
        problems
            .with_label_values(&[kind])
            .set(open.iter().filter(|problem| problem.kind == kind).count() as f64);
    }
    let states =
        scrape.gauge("rule_state", "1 for the state that a rule is in.", &["rule", "state"])?;
    for (rule, state) in
        status.rules.iter().flat_map(|rule| RuleState::ALL.map(|state| (rule, state)))
    {
        states.with_label_values(&[&*rule.rule, state.name()]).set((rule.state == state).into());
    }
    Ok(())
}

fn counters(scrape: &Scrape, board: &Board) -> Result<()> {
    let writes = scrape.counter(
        "writes_total",
        "Writes to clusters, by what the read-back showed.",
        &["outcome"],
    )?;
    board
        .writes
        .iter()
        .for_each(|(outcome, &count)| writes.with_label_values(&[outcome]).inc_by(count));
    let help = "Values put back after something else changed them.";
    let repairs = scrape.counter("drift_repairs_total", help, &["cluster", "setting", "object"])?;
    for (key, &count) in &board.drift_repairs {
        repairs.with_label_values(&[&key.cluster, &key.setting, &key.object]).inc_by(count);
    }
    Ok(())
}

fn values(scrape: &Scrape, plan: &Plan) -> Result<()> {
    let labels = ["rule", "group", "cluster", "setting", "object"];
    let desired =
        scrape.gauge("desired_value", "The value that a setting should have.", &labels)?;
    let observed = scrape.gauge(
        "observed_value",
        "The value that a setting was last seen to have.",
        &labels,
    )?;
    for s in plan.settings.iter().filter(|setting| !setting.is_released()) {
        for (gauge, value) in [(&desired, s.desired.as_ref()), (&observed, s.standing())] {
            if let Some(number) = value.and_then(Value::number) {
                gauge
                    .with_label_values(&[&s.rule, &s.group, &s.cluster, &s.setting, &s.object])
                    .set(number.to_f64());
            }
        }
    }
    Ok(())
}

fn figures(scrape: &Scrape, plan: &Plan) -> Result<()> {
    let labels = ["rule", "group", "cluster"];
    let lagging =
        scrape.gauge("lagging", "Nodes or pools that do not show their value yet.", &labels)?;
    let mut gauges = BTreeMap::new();
    for setting in plan.settings.iter().filter(|setting| !setting.is_released()) {
        let of = [&setting.rule, &setting.group, &setting.cluster];
        if setting.typed().is_pulled() {
            lagging.with_label_values(&of).set(setting.lagging.len() as f64);
        }
        for (figure, value) in &setting.figures {
            let (name, help) = figure.describe();
            let gauge = match gauges.entry(name) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(scrape.gauge(name, help, &labels)?),
            };
            gauge.with_label_values(&of).set(value.to_f64());
        }
    }
    Ok(())
}

fn grants(scrape: &Scrape, plan: &Plan) -> Result<()> {
    let labels = ["rule", "group"];
    let granted = scrape.gauge("granted_hours", "Of a group's grants in force.", &labels)?;
    let used =
        scrape.gauge("granted_hours_used", "What it has used of them, and beyond.", &labels)?;
    let left = scrape.gauge("granted_hours_left", "What is left of them.", &labels)?;
    for balance in &plan.balances {
        let Some(amounts) = &balance.amounts else { continue };
        for (gauge, hours) in
            [(&granted, amounts.granted), (&used, amounts.used), (&left, amounts.left)]
        {
            gauge.with_label_values(&[&balance.rule, &balance.group]).set(hours.to_f64());
        }
    }
    Ok(())
}

fn shares(scrape: &Scrape, standings: &Standings) -> Result<()> {
    let labels = ["rule", "group"];
    let help = "A group's part of all contributions to a rule, or of its declared shares.";
    let contributed = scrape.gauge("contributed_share", help, &labels)?;
    let help = "A group's part of all that the rule's groups consumed.";
    let consumed = scrape.gauge("consumed_share", help, &labels)?;
    for ((rule, group), standing) in &standings.groups {
        for (gauge, share) in
            [(&contributed, standing.contributed_share), (&consumed, standing.consumed_share)]
        {
            share.inspect(|share| gauge.with_label_values(&[rule, group]).set(share.to_f64()));
        }
    }
    Ok(())
}

fn usage(scrape: &Scrape, plan: &Plan) -> Result<()> {
    let amounts = scrape.gauge(
        "usage_seconds",
        "A group's weighted amount-seconds in a rule's window.",
        &["rule", "side", "group"],
    )?;
    let unassigned = scrape.gauge(
        "unassigned_usage_seconds",
        "Weighted amount-seconds that match no group.",
        &["rule", "side"],
    )?;
    let help =
        "How long a cluster had shown no life when usage was taken in; +Inf if it never has.";
    let ages = scrape.gauge("data_age_seconds", help, &["cluster"])?;
    let help = "1 for a group and the one above it in a rule, whose usage includes its own.";
    let parents = scrape.gauge("group_parent", help, &["rule", "group", "parent"])?;
    for rule in plan.rules_by_usage() {
        let title = rule.title();
        for (group, parent) in &rule.parents {
            parents.with_label_values(&[&title, group, parent]).set(1.0);
        }
        for (side, usage) in rule.usages() {
            usage.groups.iter().for_each(|(group, amount)| {
                amounts.with_label_values(&[&*title, side, group]).set(amount.to_f64())
            });
            unassigned.with_label_values(&[&*title, side]).set(usage.unassigned.to_f64());
            for (cluster, seen) in &usage.last_seen {
                ages.with_label_values(&[cluster])
                    .set(seen.map_or(f64::INFINITY, |seen| (usage.to - seen).num_seconds() as f64));
            }
        }
    }
    Ok(())
}
