//! The live collectors, on a host where every program and server answers with the input.

use async_trait::async_trait;
use fairsync_collectors::live::{self, Cursor, Host, Service};
use fairsync_model::{CORES, CollectorSetup, JobSource, MetaRule, ScoreRule, Span};
use futures_util::FutureExt;
use serde_json::Value;

use super::{Target, assert_sound, assert_survives_json, at, import, text};
use crate::seeds::Seed::Text;

pub const TARGETS: &[Target] = &[
    Target {
        name: "live_slurm",
        run: |input| poll(input, JobSource::Slurm { slurm_conf: None, overlap: Span::HOUR }),
        seeds: &[Text(
            "lab|7|a|u|p|normal|COMPLETED|1768435000|1768435100|100|4|cpu=4,mem=1G|01:02.500|n[01-03,7],r[1-2]g1|||12.5|x\n\
             lab|7.0|a||||COMPLETED|1768435000|1768435100|100|4|cpu=4|00:01|n01|2048K|2||\n\
             lab|8|a|u|p|normal|RUNNING|1768435000|Unknown|100|1|cpu=1|00:00|n2||||\n",
        )],
        sources: &["collectors/src/sacct", "collectors/src/live/slurm"],
    },
    Target {
        name: "live_epilog",
        run: epilog,
        seeds: &[Text(
            "7|a|u|p|normal|COMPLETING|1768435000|1768435100|1:40|4|n[1-2]|1768434000|5:00|cpu=4,mem=1G,gres/gpu:a=1|6|1|N/A|N/A\n",
        )],
        sources: &["collectors/src/sacct", "collectors/src/live/slurm"],
    },
    Target {
        name: "live_htcondor",
        run: |input| poll(input, JobSource::Htcondor { schedd: None, pool: None }),
        seeds: &[import::CONDOR],
        sources: &["collectors/src/condor"],
    },
    Target {
        name: "live_kubernetes",
        run: |input| poll(input, JobSource::Kubernetes { namespace: None, selector: None }),
        seeds: &[Text(include_str!("../seeds/pods.json"))],
        sources: &["collectors/src/live/kubernetes"],
    },
];

struct Echo<'a>(&'a str);

#[async_trait]
impl Host for Echo<'_> {
    async fn run(&self, _: &str, _: &[String]) -> Result<String, String> {
        Ok(self.0.to_owned())
    }

    async fn get(
        &self,
        _: Service,
        _: &str,
        _: &[(&str, &str)],
    ) -> Option<Result<(u16, Value), String>> {
        Some(Ok((200, serde_json::from_str(self.0).unwrap_or_default())))
    }
}

fn setup(source: JobSource) -> CollectorSetup {
    let score = |nodes: Option<&str>, value| ScoreRule {
        name: "HEPscore23".to_owned(),
        component: CORES.to_owned(),
        field: Some("Score".to_owned()),
        regex: None,
        value: Some(value),
        only_if: None,
        nodes: nodes.map(str::to_owned),
        partition: None,
    };
    CollectorSetup {
        name: "fuzz".to_owned(),
        source,
        site_id: "lab".to_owned(),
        interval: Span::HOUR,
        backlog: Span::HOUR,
        meta: [("note".to_owned(), "Score".to_owned())].into(),
        meta_rules: vec![MetaRule {
            key: "part".to_owned(),
            field: Some("Score.Inner".to_owned()),
            regex: Some("^(.)".to_owned()),
            value: None,
            only_if: None,
        }],
        components: [("Extra".to_owned(), "Score".to_owned())].into(),
        scores: vec![score(Some("^n"), 10.0), score(None, 18.2)],
    }
}

/// A second poll that sees the same has no news.
fn poll(input: &[u8], source: JobSource) -> Option<()> {
    let (setup, host) = (setup(source), Echo(text(input)?));
    let poll = |cursor| live::poll(&setup, &host, cursor, at()).now_or_never().unwrap();
    let start = Cursor::default();
    let first = poll(&start).ok()?;
    first.records.iter().for_each(assert_sound);
    assert_survives_json(&first.cursor);
    assert_eq!(poll(&first.cursor).unwrap().records, []);
    first.records.first().map(drop)
}

fn epilog(input: &[u8]) -> Option<()> {
    let (setup, host) = (setup(JobSource::SlurmEpilog { slurm_conf: None }), Echo(text(input)?));
    let record = live::ended_job(&setup, &host, "lab", 7).now_or_never().unwrap().ok()?.ok()?;
    assert_sound(&record);
    Some(())
}
