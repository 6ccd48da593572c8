//! Policies and published files. What is accepted is also planned.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use fairsync_apel::{Mapper, message};
use fairsync_engine::SavedSnapshot;
use fairsync_model::*;
use fairsync_planner::{Inputs, plan, queries};
use fairsync_policy::apel::check_text;
use fairsync_policy::{Condition, Matcher, Policy, PolicySet, changes};

use super::{Target, at, text};
use crate::seeds::Seed::{self, Files, Manual, Text};

const APEL_SITE: &str = "version: 1\nsite: s\nclusters: {atlas-bfg: {}}\nrules: []\n";

pub const TARGETS: &[Target] = &[
    Target {
        name: "policy",
        run: policy,
        seeds: &[
            Files("examples", ".yaml"),
            Manual { start: "version:", after: "" },
            Manual { start: "apel:\n", after: APEL_SITE },
            Text(include_str!("../seeds/policy.yaml")),
        ],
        sources: &["schemas/policy.schema.json", "reconciler/model/src/setting.rs"],
    },
    Target {
        name: "snapshot",
        run: snapshot,
        seeds: &[Files("examples", "snapshot.json"), Text(include_str!("../seeds/published.json"))],
        sources: &["fuzz/seeds/published.json", "examples/ihep/snapshot.json"],
    },
    Target {
        name: "apel_fields",
        run: apel_fields,
        seeds: &[
            Text("(?<=/)Role=[^/]+\n%2Fatlas%2FRole=pilot"),
            Text("^/([^/]+)\n/atlas/de\n/DC=org/CN=J%C3%BC%25%25"),
            Text("x\nhttps://auth.example/,1234"),
        ],
        sources: &["reconciler/apel/src/pick.rs", "reconciler/policy/src/apel/field.rs"],
    },
];

pub fn check(text: &str) -> PolicySet {
    let files = [("site.yaml".to_owned(), text.to_owned())].into();
    PolicySet::new(&Revision { id: "1".into(), author: None, subject: None, files }, Vec::new())
}

fn policy(input: &[u8]) -> Option<()> {
    let set = check(text(input)?);
    for diagnostic in set.diagnostics() {
        assert!(!diagnostic.one_line().contains(char::is_control));
        diagnostic.render();
    }
    assert_eq!(set.site(None).is_ok(), set.is_valid());
    let policy = set.site(None).ok()?;
    assert_eq!(changes(policy, policy), [""; 0]);
    plan_within_bounds(policy, &usage_for(policy), &snapshot_for(policy), &State::default());
    Some(())
}

fn snapshot(input: &[u8]) -> Option<()> {
    static EXAMPLES: LazyLock<Vec<Policy>> = LazyLock::new(|| {
        let files = Seed::Files("examples", ".yaml").inputs();
        files.iter().filter_map(|file| check(text(file)?).site(None).ok().cloned()).collect()
    });
    let saved = SavedSnapshot::parse("input", input).ok()?;
    let written = serde_json::to_vec(&saved).unwrap();
    let again = SavedSnapshot::parse("output", &written).unwrap();
    assert_eq!(serde_json::to_vec(&again).unwrap(), written);
    let policy = EXAMPLES.iter().find(|policy| policy.site == saved.site)?;
    let published = saved.usage.map(|usage| usage.answer(policy));
    let (policy, usage) = published.unwrap_or_else(|| (policy.clone(), usage_for(policy)));
    plan_within_bounds(&policy, &usage, &saved.snapshot, &saved.state.unwrap_or_default());
    Some(())
}

/// No rule's own number may be one that its scheduler would misread.
fn plan_within_bounds(policy: &Policy, usage: &Usage, snapshot: &Snapshot, state: &State) {
    let snapshot = Some(snapshot);
    let plan = plan(Inputs { policy, usage, snapshot, state, at: at(), ignore_guards: false });
    fairsync_reports::plan::planned(&plan);
    for setting in plan.settings.iter().filter(|setting| setting.last_applied.is_none()) {
        let spec =
            policy.targets.get(&setting.cluster).and_then(|kind| kind.spec(&setting.setting));
        let Some((spec, number)) = spec.zip(setting.write().and_then(Value::number)) else {
            continue;
        };
        let is_on_a_step = number.millionths() % spec.step == 0;
        assert!(
            (Decimal::ZERO..=spec.max).contains(&number) && is_on_a_step,
            "{number} of {spec:?}"
        );
    }
}

/// Meta that meets the conditions which name their values.
fn meeting(matcher: &Matcher) -> impl Iterator<Item = (String, Vec<String>)> {
    matcher.0.iter().filter_map(|(key, condition)| match condition {
        Condition::AnyOf(values) => Some((key.clone(), values.iter().take(1).cloned().collect())),
        Condition::Pattern(_) => None,
    })
}

fn usage_for(policy: &Policy) -> Usage {
    let mut table = UsageTable::default();
    for cluster in &policy.clusters {
        for (group, amount) in policy.groups.iter().zip([3_600_000, 7, 0, 1 << 50].iter().cycle()) {
            let own = meeting(group.matcher_for(&cluster.source.name));
            let class =
                Class { meta: meeting(&cluster.source.matcher).chain(own).collect(), lack: None };
            let amount = Decimal::whole(*amount);
            table.closed.push(ClassUsage { class, amount, records: 1, last_seen: at() });
        }
    }
    let table = Arc::new(table);
    let tables = queries(policy, at()).into_iter().map(|query| (query, Ok(table.clone())));
    Usage { at: at(), tables: tables.collect() }
}

fn snapshot_for(policy: &Policy) -> Snapshot {
    let mut clusters = BTreeMap::<String, ClusterSnapshot>::new();
    for rule in &policy.rules {
        let cluster = clusters.entry(rule.cluster.clone()).or_default();
        cluster.pool_cores = Some(1_000);
        cluster.nodes.insert("bws001".to_owned(), Node { cores: 8, ..Node::default() });
        cluster.properties.extend(rule.property().map(|name| (name.to_owned(), Value::whole(900))));
        for member in &rule.members {
            let demand = Demand { running: 120, idle: 240 };
            cluster.demand.get_or_insert_default().insert(member.object.clone(), demand);
            let reading = cluster.settings.entry(rule.key(member).setting).or_default();
            reading.values.insert(member.object.clone(), Value::whole(1));
        }
    }
    Snapshot { taken_at: at(), clusters }
}

/// The first line is a pattern, and the rest a job's id and meta value.
fn apel_fields(input: &[u8]) -> Option<()> {
    use fairsync_policy::apel::{Apel, Field, Origin, Pattern, Pick};
    static MAPPING: LazyLock<Apel> = LazyLock::new(|| {
        let section = "apel:
  sites: {LAB: [atlas-bfg]}
  messages: jobs
  publish_since: 2026-01-01
  benchmark: {type: HEPscore23, score: HEPscore23}
  cpu_time: {component: Cores, unit: seconds}
  fields:
    GlobalUserName: {meta: voms}
    VO: [{meta: voms, issuers: {'https://auth.example/': cms}}, {meta: voms, prefixes: {/atl: atlas}}, {value: ops}]
    SubmitHost: {value: ce}";
        check(&format!("{APEL_SITE}{section}")).site(None).unwrap().apel.clone().unwrap()
    });
    let (pattern, value) = text(input)?.split_once('\n')?;
    let mut mapping = MAPPING.clone();
    let origin =
        |pattern| Origin::Meta { key: "voms".into(), pick: Pick::Pattern(pattern), decodes: true };
    mapping
        .fields
        .insert(Field::VoRole, Vec::from_iter(Pattern::new(pattern, 8 << 10).map(origin)));
    let scores = vec![Score { name: "HEPscore23".into(), value: 12.5 }];
    let record = Record {
        record_id: value.to_owned(),
        meta: [(SITE_ID, "atlas-bfg"), ("voms", value)]
            .map(|(k, v)| (k.into(), vec![v.into()]))
            .into(),
        components: vec![Component { scores, ..Component::unscored(CORES, 8) }],
        start_time: at(),
        stop_time: Some(at()),
    };
    let job = Mapper::new(&mapping, at()).map(&record, &mut None)?.1.ok()?;
    // No value may end its line or its record.
    let (message, mut keys) = (message::job("LAB", &job), std::collections::HashSet::new());
    for line in message.strip_suffix("\n%%\n").unwrap().split('\n') {
        let (key, value) = line.split_once(": ").unwrap();
        assert!(keys.insert(key) && check_text(value).is_ok(), "{line}");
    }
    Some(())
}
