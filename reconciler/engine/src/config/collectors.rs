//! The `collectors` section.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::{CORES, CollectorSetup, JobSource, ScoreRule};
use fairsync_policy::document::{Duration, Name, Named, Number, OneOrMany, Path, Text};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::server::LocationSpec;
use super::{Checker, Secret};
use crate::remote::Endpoint;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// The keys that only some kinds of collector have.
const OWN_KEYS: [(KindSpec, &[&str]); 4] = [
    (KindSpec::Slurm, &["slurm_conf", "overlap"]),
    (KindSpec::SlurmEpilog, &["slurm_conf"]),
    (KindSpec::Htcondor, &["schedds", "pool"]),
    (KindSpec::Kubernetes, &["api", "prometheus", "namespace", "selector"]),
];

#[derive(Clone)]
pub struct Collector {
    pub setup: CollectorSetup,
    pub kubernetes: Option<Endpoint>,
    pub prometheus: Option<Endpoint>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum KindSpec {
    Slurm,
    SlurmEpilog,
    Htcondor,
    Kubernetes,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["kind", "site_id"]))]
pub struct CollectorSpec {
    /// The source: slurm, slurm-epilog, htcondor or kubernetes.
    kind: Option<KindSpec>,
    /// The site_id of its records.
    site_id: Option<Name>,
    /// How often to poll. Default: 1m.
    interval: Option<Duration>,
    /// How far back the very first poll reads. Default: 14d.
    backlog: Option<Duration>,
    /// Further meta: by key, the source's field.
    #[schemars(with = "Named<Name>")]
    meta: IndexMap<String, Name>,
    /// Further components: by name, the source's field.
    #[schemars(with = "Named<Name>")]
    components: IndexMap<String, Name>,
    /// Scores. Of the entries with one name, the first that applies counts.
    scores: Vec<ScoreSpec>,
    /// For Slurm: its slurm.conf.
    slurm_conf: Option<Text>,
    /// For slurm: how much of the past each poll reads again, for rows that come late. Default: 1h.
    overlap: Option<Duration>,
    /// For htcondor: the schedds. Default: this host's.
    schedds: Option<OneOrMany<Name>>,
    /// For htcondor: the pool that knows them.
    pool: Option<Name>,
    /// For kubernetes: the API server. Default: that of the pod that fairsync runs in.
    api: Option<LocationSpec>,
    /// For kubernetes: where CPU time and memory come from.
    prometheus: Option<LocationSpec>,
    /// For kubernetes: only this namespace.
    namespace: Option<Name>,
    /// For kubernetes: only pods with these labels.
    selector: Option<Text>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["name"]))]
struct ScoreSpec {
    /// The score's name, such as HEPscore23.
    name: Option<Name>,
    /// The component that it belongs to. Default: Cores.
    component: Option<Name>,
    /// The source's field that holds it.
    field: Option<Name>,
    /// Its value, where there is no field.
    value: Option<Number>,
    /// Only on nodes whose names match this regular expression.
    nodes: Option<Text>,
    /// Only in this partition.
    partition: Option<Name>,
}

fn text(name: &Option<Name>) -> Option<String> {
    name.as_ref().map(|name| name.0.clone())
}

fn fields(map: &IndexMap<String, Name>) -> BTreeMap<String, String> {
    map.iter().map(|(key, field)| (key.clone(), field.0.clone())).collect()
}

fn foreign_keys(kind: KindSpec) -> Vec<&'static str> {
    let is_own = |key: &&str| OWN_KEYS.iter().any(|(of, keys)| *of == kind && keys.contains(key));
    let all = OWN_KEYS.iter().flat_map(|(_, keys)| keys.iter().copied());
    all.filter(|key| !is_own(key)).collect()
}

fn collector_name(source: &JobSource, site_id: &str) -> String {
    match source {
        JobSource::Htcondor { schedd: Some(part), .. }
        | JobSource::Kubernetes { namespace: Some(part), .. } => {
            format!("{} {site_id} {part}", source.kind())
        }
        _ => format!("{} {site_id}", source.kind()),
    }
}

/// The API server of the pod that fairsync runs in.
fn own_api_server() -> Endpoint {
    Endpoint {
        url: "https://kubernetes.default.svc".to_owned(),
        token: Some(Secret::File(format!("{SERVICE_ACCOUNT}/token").into())),
        ca_file: Some(format!("{SERVICE_ACCOUNT}/ca.crt").into()),
        ..Endpoint::default()
    }
}

impl Checker {
    pub(super) fn collectors(&mut self, specs: &[CollectorSpec]) -> Vec<Collector> {
        let (mut all, mut names) = (Vec::new(), BTreeSet::new());
        for (index, spec) in specs.iter().enumerate() {
            let path = Path::root().at("collectors").at(index);
            for collector in self.collector(spec, &path).unwrap_or_default() {
                if !names.insert(collector.setup.name.clone()) {
                    self.document.error(
                        &path,
                        format!("the collector {} is there twice", collector.setup.name),
                        "keep one",
                    );
                }
                all.push(collector);
            }
        }
        all
    }

    fn collector(&mut self, spec: &CollectorSpec, path: &Path) -> Option<Vec<Collector>> {
        let kind = spec.kind?;
        let sources = self.job_sources(kind, spec, path);
        self.forbid(path, &foreign_keys(kind), "for this kind of collector");
        let scores: Vec<_> = (spec.scores.iter().enumerate())
            .filter_map(|(index, score)| self.score(score, &path.at("scores").at(index)))
            .collect();
        let mut server =
            |spec: &Option<LocationSpec>, key: &str| self.endpoint(spec.as_ref()?, &path.at(key));
        let kubernetes =
            server(&spec.api, "api").or((kind == KindSpec::Kubernetes).then(own_api_server));
        let prometheus = server(&spec.prometheus, "prometheus");
        let interval = self.span(&spec.interval, &path.at("interval"), 60);
        let backlog = self.span(&spec.backlog, &path.at("backlog"), 14 * 86_400);
        let site_id = text(&spec.site_id)?;
        let collector = |source| {
            let setup = CollectorSetup {
                name: collector_name(&source, &site_id),
                source,
                site_id: site_id.clone(),
                interval,
                backlog,
                meta: fields(&spec.meta),
                components: fields(&spec.components),
                scores: scores.clone(),
            };
            Collector { setup, kubernetes: kubernetes.clone(), prometheus: prometheus.clone() }
        };
        Some(sources.into_iter().map(collector).collect())
    }

    /// Each schedd gets a collector of its own, so that one that is down holds up no other.
    fn job_sources(&mut self, kind: KindSpec, spec: &CollectorSpec, path: &Path) -> Vec<JobSource> {
        let slurm_conf = self.path(&spec.slurm_conf);
        match kind {
            KindSpec::Slurm => {
                let overlap = self.span(&spec.overlap, &path.at("overlap"), 3_600);
                vec![JobSource::Slurm { slurm_conf, overlap }]
            }
            KindSpec::SlurmEpilog => vec![JobSource::SlurmEpilog { slurm_conf }],
            KindSpec::Htcondor => {
                let source = |schedd| JobSource::Htcondor { schedd, pool: text(&spec.pool) };
                match &spec.schedds {
                    Some(names) => {
                        names.0.iter().map(|name| source(Some(name.0.clone()))).collect()
                    }
                    None => vec![source(None)],
                }
            }
            KindSpec::Kubernetes => vec![JobSource::Kubernetes {
                namespace: text(&spec.namespace),
                selector: spec.selector.as_ref().map(|text| text.0.clone()),
            }],
        }
    }

    fn score(&mut self, spec: &ScoreSpec, path: &Path) -> Option<ScoreRule> {
        if !self.document.mentions(&path.at("field")) && !self.document.mentions(&path.at("value"))
        {
            self.document.error(path, "the score has no source", "add `field` or `value`");
        }
        let nodes = spec.nodes.as_ref().map(|text| text.0.clone());
        if let Some(pattern) = &nodes {
            self.document.regex(&path.at("nodes"), pattern);
        }
        Some(ScoreRule {
            name: text(&spec.name)?,
            component: text(&spec.component).unwrap_or(CORES.to_owned()),
            field: text(&spec.field),
            value: spec.value.map(|number| number.0.to_f64()),
            nodes,
            partition: text(&spec.partition),
        })
    }
}
