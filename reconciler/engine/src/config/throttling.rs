//! The `throttling` section: whose scores follow which Prometheus query.

use fairsync_model::{Decimal, Span};
use fairsync_yaml::{Duration, Name, Number, OneOrMany, Path, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ledger::throttled::SUFFIX;
use crate::remote::Endpoint;
use fairsync_base::config::Checker;
use fairsync_base::config::LocationSpec;

#[derive(Clone)]
pub struct Throttle {
    pub site_id: String,
    pub prometheus: Endpoint,
    pub query: String,
    /// The raw scores.
    pub scores: Vec<String>,
    pub step: Span,
    pub max_factor: Decimal,
    pub interval: Span,
    pub delay: Span,
    pub backlog: Span,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["site_id", "prometheus", "query", "score"]))]
pub struct ThrottleSpec {
    /// The site_id of the cluster's records.
    site_id: Option<Name>,
    /// The server to ask.
    prometheus: Option<LocationSpec>,
    /// PromQL that gives one series: the speed of a core, where 1 is that of its benchmark.
    query: Option<Text>,
    /// The raw scores. Each gets a scaled one beside it, named NAME_throttled.
    score: Option<OneOrMany<Name>>,
    /// How finely the series is read, from 10s to 1h. Default: 1m.
    step: Option<Duration>,
    /// The highest value of the series that is believed, from 1 to 10. Default: 1.5.
    max_factor: Option<Number>,
    /// How often the daemon looks for finished records. Default: 5m.
    interval: Option<Duration>,
    /// How long samples may take to reach Prometheus. Default: 1m.
    delay: Option<Duration>,
    /// How long after its stop a record is still tried. Default: 14d.
    backlog: Option<Duration>,
}

pub(super) fn throttling(
    checker: &mut Checker,
    specs: &[ThrottleSpec],
    ledger: Option<&LocationSpec>,
) -> Vec<Throttle> {
    let mut all: Vec<Throttle> = Vec::new();
    for (index, spec) in specs.iter().enumerate() {
        let path = Path::root().at("throttling").at(index);
        if ledger.is_some_and(|ledger| ledger.local().is_none()) {
            let hint = "move this to the host config of that server";
            checker.document.error(&path, "this host's records are on a server", hint);
        }
        let Some(throttle) = throttle(checker, spec, &path) else { continue };
        if all.iter().any(|other| other.site_id == throttle.site_id) {
            checker.document.error(&path.at("site_id"), "this site_id is there twice", "keep one");
        }
        all.push(throttle);
    }
    all
}

fn throttle(checker: &mut Checker, spec: &ThrottleSpec, path: &Path) -> Option<Throttle> {
    let step = checker.span(&spec.step, &path.at("step"), 60);
    if !(10..=3_600).contains(&step.seconds()) {
        let hint = "use Prometheus's scrape interval";
        checker.document.error(&path.at("step"), "the step must be from 10s to 1h", hint);
    }
    let max_factor = spec.max_factor.map_or(Decimal::from_millionths(1_500_000), |max| max.0);
    if !(Decimal::ONE..=Decimal::whole(10)).contains(&max_factor) {
        let hint = "make the query give 1 at full speed";
        checker.document.error(&path.at("max_factor"), "this must be from 1 to 10", hint);
    }
    let scores: Vec<_> = spec.score.as_ref()?.0.iter().map(|name| name.0.clone()).collect();
    if scores.iter().any(|name| name.ends_with(SUFFIX)) {
        let hint = format!("name the raw score, without `{SUFFIX}`");
        checker.document.error(&path.at("score"), "this score is already scaled", hint);
    }
    Some(Throttle {
        interval: checker.span(&spec.interval, &path.at("interval"), 300),
        delay: checker.span(&spec.delay, &path.at("delay"), 60),
        backlog: checker.span(&spec.backlog, &path.at("backlog"), 14 * 86_400),
        prometheus: checker.endpoint(spec.prometheus.as_ref()?, &path.at("prometheus"))?.into(),
        site_id: spec.site_id.as_ref()?.0.clone(),
        query: spec.query.as_ref()?.0.clone(),
        scores,
        step,
        max_factor,
    })
}
