//! Usage over random trees, prices, dates and decay, against an hour-by-hour reckoning that shares no
//! code with the product.

use std::collections::BTreeMap;

use fairsync_model::{Time, parse_time, stamp};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::daemon::{FILE_CLUSTER, HTTP, file_policy, with_policy};
use crate::support::web::Server;
use crate::support::*;

const COMPONENTS: [&str; 4] = ["Cores", "Memory", "GPUs", "GPUs:a100"];

/// All times are hours from [`AT`].
fn time(hour: i64) -> Time {
    parse_time(AT).unwrap() + chrono::TimeDelta::hours(hour)
}

/// A number by the hour from which it holds.
type Dated = BTreeMap<i64, f64>;
type Prices = BTreeMap<&'static str, Dated>;

fn any_dated(random: &mut Rng) -> Dated {
    let dates = 1 + random.usize(..4) / 2 * random.usize(1..3);
    (0..dates).map(|_| (random.i64(-300..30), f64::from(random.u8(1..40)) / 4.0)).collect()
}

fn any_prices(random: &mut Rng) -> Prices {
    let mut prices = Prices::from(COMPONENTS.map(|component| (component, any_dated(random))));
    prices.retain(|&component, _| component == "Cores" || random.u8(..3) > 0);
    prices
}

fn in_force(dated: &Dated, hour: i64) -> f64 {
    *dated.range(..=hour).next_back().or(dated.first_key_value()).unwrap().1
}

fn written(prices: &Prices) -> Value {
    let dated =
        |dated: &Dated| Value::from_iter(dated.iter().map(|(&hour, &n)| (stamp(time(hour)), n)));
    prices.iter().map(|(&name, price)| (name, dated(price))).collect()
}

struct Job {
    group: usize,
    is_fat: bool,
    is_low: bool,
    /// Cores, GiB, GPUs, and how many of these are A100s.
    held: [u32; 4],
    start: i64,
    stop: Option<i64>,
}

impl Job {
    fn any(random: &mut Rng, groups: usize) -> Self {
        let (start, gpus) = (random.i64(-400..5), random.u32(..6).saturating_sub(2));
        Self {
            group: random.usize(..groups),
            is_fat: random.bool(),
            is_low: random.bool(),
            held: [random.u32(1..32), random.u32(..3) * 24, gpus, random.u32(..=gpus)],
            start,
            stop: (random.u8(..8) > 0).then(|| start + random.i64(0..90)),
        }
    }

    fn line(&self, id: usize) -> String {
        let held = COMPONENTS.iter().zip(self.held).filter(|&(_, amount)| amount > 0);
        let component = |(&name, amount): (&&str, u32)| json!({"name": name, "amount": amount * if name == "Memory" { 1024 } else { 1 }, "scores": []});
        let record = json!({
            "record_id": id.to_string(),
            "meta": {
                "site_id": ["nemo"],
                "group_id": [format!("g{}", self.group)],
                "partition": [if self.is_fat { "fat" } else { "thin" }],
                "qos": [if self.is_low { "low" } else { "normal" }],
            },
            "components": Value::from_iter(held.map(component)),
            "start_time": stamp(time(self.start)),
            "stop_time": self.stop.map(|stop| stamp(time(stop))),
        });
        format!("{record}\n")
    }
}

struct Centre {
    parents: Vec<Option<usize>>,
    prices: Prices,
    fat_prices: Option<Prices>,
    low_factor: Option<Dated>,
    takes_max: bool,
    /// Else it is a window.
    decays: bool,
    hours: i64,
    jobs: Vec<Job>,
}

impl Centre {
    fn any(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let (groups, decays) = (random.usize(2..9), seed & 6 != 6);
        let parent = |group| (group > 1 && random.u8(..4) > 0).then(|| random.usize(..group));
        Self {
            parents: (0..groups).map(parent).collect(),
            prices: any_prices(random),
            fat_prices: random.bool().then(|| any_prices(random)),
            low_factor: random.bool().then(|| any_dated(random)),
            takes_max: seed & 1 == 1,
            decays,
            hours: if decays { random.i64(5..50) } else { random.i64(50..400) },
            jobs: (0..40).map(|_| Job::any(random, groups)).collect(),
        }
    }

    fn tree(&self, parent: Option<usize>) -> Value {
        let children = (0..self.parents.len()).filter(|&group| self.parents[group] == parent);
        let entry = |group| match self.parents.contains(&Some(group)) {
            true => json!({"subgroups": self.tree(Some(group))}),
            false => json!({}),
        };
        children.map(|group| (format!("g{group}"), entry(group))).collect()
    }

    fn policy(&self) -> String {
        let charge = if self.takes_max { "max" } else { "sum" };
        let mut nemo = json!({"prices": written(&self.prices), "charge": charge});
        if let Some(prices) = &self.fat_prices {
            nemo["partition_prices"] = json!({"fat": written(prices)});
        }
        if let Some(factor) = &self.low_factor {
            nemo["qos_factors"] = written(&[("low", factor.clone())].into());
        }
        let memory = if self.decays { "half_life" } else { "window" };
        format!(
            "version: 1\nsite: lab\ngroups: {}\nclusters: {{nemo: {nemo}, bfg: {{kind: command}}}}
rules: [{{name: r, kind: contribution, contributed_on: nemo, measure: charge, {memory}: {}h,
  target: bfg, set: queue.weight, total: 1000}}]\n",
            self.tree(None),
            self.hours
        )
    }

    fn site(&self) -> Site {
        let site = with_policy(&self.policy(), HTTP);
        (0..self.parents.len()).for_each(|group| site.write(&format!("queues/g{group}"), "1"));
        let lines = self.jobs.iter().enumerate().map(|(id, job)| job.line(id));
        site.write("records", lines.collect::<String>());
        site.operate("import records").exits(0);
        site
    }

    fn cost(&self, job: &Job, hour: i64) -> f64 {
        let prices = self.fat_prices.as_ref().filter(|_| job.is_fat).unwrap_or(&self.prices);
        let [core, gib, gpu, a100] =
            COMPONENTS.map(|name| prices.get(name).map(|price| in_force(price, hour)));
        let [cores, gibs, gpus, a100s] = job.held.map(f64::from);
        let gpus = (gpus - a100s) * gpu.unwrap_or(0.0) + a100s * a100.or(gpu).unwrap_or(0.0);
        let costs = [cores * core.unwrap_or(0.0), gibs * gib.unwrap_or(0.0), gpus].into_iter();
        let cost = if self.takes_max { costs.fold(0.0, f64::max) } else { costs.sum() };
        cost * self.low_factor.as_ref().filter(|_| job.is_low).map_or(1.0, |by| in_force(by, hour))
    }

    /// Each group's charge in seconds, with that of all below it.
    fn usage(&self, at: i64) -> Vec<f64> {
        let left = |hour: i64| 0.5_f64.powf((at - hour) as f64 / self.hours as f64);
        let weight = |hour| match self.decays {
            true => (left(hour + 1) - left(hour)) * self.hours as f64 / 2_f64.ln(),
            false => 1.0,
        };
        let from = at - self.hours * if self.decays { 10 } else { 1 };
        let mut usage = vec![0.0; self.parents.len()];
        for job in &self.jobs {
            let hours = job.start.max(from)..job.stop.unwrap_or(at).min(at);
            let charge: f64 = hours.map(|hour| 3_600.0 * weight(hour) * self.cost(job, hour)).sum();
            let line = std::iter::successors(Some(job.group), |&group| self.parents[group]);
            line.for_each(|group| usage[group] += charge);
        }
        usage
    }

    /// `found` gives a group's usage by its name.
    #[track_caller]
    fn agrees(&self, at: i64, found: impl Fn(&str) -> Value) {
        for (group, expected) in self.usage(at).into_iter().enumerate() {
            let found = found(&format!("g{group}"));
            let is_close =
                found.as_f64().is_some_and(|n| (n - expected).abs() <= 0.01 + 1e-7 * expected);
            assert!(
                is_close,
                "g{group} has {found}, not {expected}, at {at} under\n{}",
                self.policy()
            );
        }
    }

    #[track_caller]
    fn agrees_with(&self, plan: Ran) {
        let plan = plan.json();
        self.agrees(0, |group| plan["rules"][0]["contributed"]["groups"][group].clone());
    }
}

fn preview(site: &Site, policy: &str) -> Ran {
    site.write("changed/lab.yaml", policy);
    site.run(&format!("plan --policy changed --snapshot published.json --at {AT} --format json"))
}

fn publish(site: &Site) {
    site.operate(&format!("snapshot --at {AT} --out published.json")).exits(0);
}

#[test]
fn the_ledger_the_published_file_and_a_backtest_charge_what_each_hour_cost() {
    for centre in (0..8).map(Centre::any) {
        let site = centre.site();
        centre.agrees_with(site.on_ledger("plan --offline --format json"));
        publish(&site);
        centre.agrees_with(preview(&site, &centre.policy()));
        let steps = format!("--from {} --to {AT} --step 37h", stamp(time(-4 * 37)));
        let replay =
            site.run(&format!("backtest --policy policy --ledger ledger.db {steps} --format json"));
        let replay = replay.exits(0).json();
        let groups = replay["head"]["rules"][0]["groups"].as_array().unwrap();
        for step in 0..5 {
            centre.agrees(37 * (step as i64 - 4), |name| {
                let group = groups.iter().find(|group| group["group"] == name).unwrap();
                group["standings"][step]["contributed"].clone()
            });
        }
    }
}

#[test]
fn the_published_file_previews_a_new_price_under_sum_and_asks_for_records_otherwise() {
    for mut centre in [0, 1, 6].map(Centre::any) {
        let site = centre.site();
        publish(&site);
        // Since a midnight that no price had.
        centre.prices.get_mut("Cores").unwrap().insert(-48, 77.0);
        match centre.takes_max {
            true => drop(preview(&site, &centre.policy()).says("this preview needs the records")),
            false => centre.agrees_with(preview(&site, &centre.policy())),
        }
        (centre.decays, centre.hours) = (true, 51);
        preview(&site, &centre.policy()).says("this preview needs the records");
    }
}

/// Plans `policy` with the records of `nemo` at another site.
fn plan_with_peer(policy: &str, address: &str) -> Ran {
    let site = Site::host(
        "dir: policy",
        &format!("{FILE_CLUSTER}\n  nemo: {{ledger: 'http://{address}'}}"),
    );
    site.write("policy/lab.yaml", policy);
    site.write("records", lent([1; 4]));
    site.operate("import records").exits(0);
    site.operate(&format!("plan --offline --at {AT} --format json"))
}

#[test]
fn a_peer_charges_the_same() {
    for centre in [2, 3].map(Centre::any) {
        let site = centre.site();
        site.write("host.yaml", site.read("host.yaml") + "mode: dry-run\n");
        let daemon = site.start();
        centre.agrees_with(plan_with_peer(&centre.policy(), &daemon.address()));
    }
}

#[test]
fn a_peer_that_ignores_decay_and_prices_is_trusted_with_neither() {
    let class = json!({"meta": {"group_id": ["atlher"], "site_id": ["nemo"]}, "lack": null});
    let row = json!({"class": class, "amount": 60, "records": 1, "last_seen": AT});
    let answer = json!({"origin": "", "closed": [row], "open": []}).to_string();
    let peer = Server::start(move |_| Some(("200 OK".to_owned(), answer.clone())));
    let rule =
        "kind: contribution, ubs: nemo, measure: charge, window: 1d, set: queue.weight, total: 9";
    let plain = file_policy(&[rule]).replace("nemo: {}", "nemo: {prices: {Cores: 2}}");
    let plan = plan_with_peer(&plain, &peer.address).exits(0).json();
    assert_eq!(plan["rules"][0]["contributed"]["groups"]["atlher"], 120);
    for (old, new, unknown) in
        [("window", "half_life", "`half_life`"), ("prices", "charge: max, prices", "the `prices`")]
    {
        let plan = plan_with_peer(&plain.replace(old, new), &peer.address);
        let plan = plan.says(&format!("runs an older fairsync, which does not know {unknown}"));
        assert_eq!(plan.json()["rules"][0]["contributed"], Value::Null);
    }
}
