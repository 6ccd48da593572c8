//! What the governed systems print and answer.

use async_trait::async_trait;
use fairsync_model::{Decimal, Value};
use fairsync_targets::csv2::{Answer, Csv2, Request, Server};
use fairsync_targets::htcondor::{self, DropIn, Knob, Slots};
use fairsync_targets::slurm::{self, parse};
use fairsync_targets::{Scope, Target as _, Write, command};
use futures_util::FutureExt;

use super::{Target, assert_survives_json, text};
use crate::seeds::Seed::{Files, Text};

const FIXTURES: &str = "reconciler/targets/fixtures";

pub const TARGETS: &[Target] = &[
    Target {
        name: "slurm",
        run: slurm,
        seeds: &[
            Files(FIXTURES, "assoc.txt"),
            Files(FIXTURES, "scontrol-config.txt"),
            Files(FIXTURES, "oneline.txt"),
            Text("normal|2K\n"),
            Text("n1|1/3/0/4\n"),
        ],
        sources: &["reconciler/targets/src/slurm"],
    },
    Target {
        name: "htcondor_config",
        run: htcondor_config,
        seeds: &[Files(FIXTURES, "-23.txt"), Files(FIXTURES, "-25.txt")],
        sources: &[
            "reconciler/targets/src/htcondor/config.rs",
            "reconciler/targets/src/htcondor/knob.rs",
        ],
    },
    Target {
        name: "htcondor_pool",
        run: htcondor_pool,
        seeds: &[
            Text(
                "wn1\tbes\tjuno, dyw\tundefined\tUnclaimed\tPartitionable\t14\t20\nwn1\tbes\t\tJuno.al@lab\tClaimed\tDynamic\t4\t4\n",
            ),
            Text("2\t4\t3\tBES.sim.al\n1\tundefined\t2\tbes.bob\n"),
        ],
        sources: &["reconciler/targets/src/htcondor/pool.rs"],
    },
    Target {
        name: "htcondor_users",
        run: htcondor_users,
        seeds: &[Text("Atlas\t0.0\t4\ncms\t0\tundefined\nal@lab\t1.5\t0\n")],
        sources: &["reconciler/targets/src/htcondor/clients.rs"],
    },
    Target {
        name: "drop_in",
        run: drop_in,
        seeds: &[Text(
            "# ours\nGROUP_NAMES = $(GROUP_NAMES), Atlas, atlas.prod\nGROUP_QUOTA_atlas = 15\n\
             GROUP_QUOTA_DYNAMIC_atlas.prod = 0.25\nGROUP_ACCEPT_SURPLUS_atlas.prod = true\n",
        )],
        sources: &[
            "reconciler/targets/src/htcondor/drop_in.rs",
            "reconciler/targets/src/htcondor/knob.rs",
        ],
    },
    Target {
        name: "command",
        run: |input| command::parse(text(input)?).ok().map(|values| assert_survives_json(&values)),
        seeds: &[Text("# quota\na 1k\nb=0.33333333\nc\t1.5Ki\nd 1e3\ne none\n")],
        sources: &["reconciler/targets/src/command/target.rs"],
    },
    Target {
        name: "csv2",
        run: csv2,
        seeds: &[Text(
            r#"csrftoken=t; Path=/
{"response_code":0,"message":"ok","active_group":"g","user_groups":["g"],
"cloud_status_list":[{"group_name":"g","cloud_name":"c","cores_soft_quota":"32.0","cores_ctl":-1,"cores_quota":64,"enabled":1}],
"job_totals_list":[{"group_name":"g","request_cpus":8,"js_idle":"3","js_running":null}]}"#,
        )],
        sources: &["reconciler/targets/src/csv2"],
    },
];

fn slurm(input: &[u8]) -> Option<()> {
    let text = text(input)?;
    let readings = [
        parse::partitions(text, "PriorityTier"),
        parse::fairshares(text, "lab"),
        parse::core_limits(text, "lab"),
        parse::qos_priorities(text),
    ];
    for values in readings.iter().flatten() {
        assert!(values.values().filter_map(Value::number).all(Decimal::is_whole));
        assert_survives_json(values);
    }
    assert!(parse::usable_cores(text).unwrap_or(0) >= 0);
    if let Ok(config) = slurm::Config::parse(text) {
        assert!(!config.cluster.is_empty() && !config.slurm_user().contains('('));
    }
    readings.iter().flatten().next().map(drop)
}

fn htcondor_config(input: &[u8]) -> Option<()> {
    let config = htcondor::Config::parse(text(input)?).ok()?;
    config.fatal_value();
    for knob in Knob::ALL {
        let values = config.values(knob);
        assert!(values.keys().all(|own| config.groups().any(|name| name.to_lowercase() == *own)));
        assert_survives_json(&values);
    }
    Some(())
}

fn htcondor_pool(input: &[u8]) -> Option<()> {
    let mut demand = Default::default();
    htcondor::add_jobs(text(input)?, &mut demand);
    assert!(demand.values().all(|cores| cores.idle >= 0 && cores.running >= 0));
    let slots = Slots::parse(text(input)?).ok()?;
    assert!(slots.nodes.values().all(|node| node.cores >= 0));
    assert_survives_json(&slots.nodes);
    slots.cores().map(drop)
}

/// No row hides a later busy group, or makes an idle one busy.
fn htcondor_users(input: &[u8]) -> Option<()> {
    let rows = format!("{}\n", text(input)?);
    let mut busy = htcondor::busy_groups(&rows);
    let any = busy.first().map(drop);
    busy.insert("busy".to_owned());
    assert_eq!(htcondor::busy_groups(&format!("{rows}Idle\t0.0\t0\nBusy\t0\t2\n")), busy);
    any
}

/// Whatever was read, what is written from it reads back the same, and holds only safe values.
fn drop_in(input: &[u8]) -> Option<()> {
    let file = DropIn::parse(text(input)?);
    for ((group, knob), &number) in &file.values {
        assert_eq!(knob.check(group, number), Ok(()));
    }
    let again = DropIn::parse(&file.render());
    assert_eq!((&again.groups, &again.values), (&file.groups, &file.values));
    assert!(file.is_damaged || !again.is_damaged);
    (!file.is_damaged).then_some(())
}

struct Canned {
    cookie: String,
    body: String,
}

#[async_trait]
impl Server for Canned {
    fn url(&self) -> &str {
        "https://csv2.example"
    }

    async fn exchange(&self, _: Request) -> Result<Answer, String> {
        let (cookies, body) = (vec![self.cookie.clone()], self.body.clone().into());
        Ok(Answer { status: 200, location: None, cookies, body })
    }
}

/// The first line is a cookie, and the rest the body of every answer.
fn csv2(input: &[u8]) -> Option<()> {
    let (cookie, body) = text(input)?.split_once('\n')?;
    let cloud = Csv2::new(Canned { cookie: cookie.into(), body: body.into() }, "c".to_owned());
    let setting = "cloud.cores_softmax".to_owned();
    let scope =
        Scope { settings: [setting.clone()].into(), pool: true, demand: true, ..Scope::default() };
    let seen = cloud.observe(&scope).now_or_never().unwrap();
    assert_survives_json(&seen);
    let mut demand = seen.demand.iter().flatten();
    assert!(demand.all(|(_, cores)| cores.idle >= 0 && cores.running >= 0));
    let writes = [Write { setting, object: "g".to_owned(), value: Value::whole(8) }];
    let outcomes = cloud.write(&seen, &writes).now_or_never().unwrap();
    (seen.error.is_none() && outcomes == [Ok(())]).then_some(())
}
