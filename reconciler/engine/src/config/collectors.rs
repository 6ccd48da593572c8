//! The `collectors` section, and the servers that the host config names.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::{CORES, CollectorSetup, JobSource, ScoreRule};
use fairsync_policy::document::{Duration, Name, Named, Number, OneOrMany, Path, Text};
use fairsync_policy::hybrid_schema;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::syntax::SecretSpec;
use super::{Checker, Secret, secret};
use crate::remote::Endpoint;
use crate::web;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Clone)]
pub struct Collector {
    pub setup: CollectorSetup,
    pub kubernetes: Option<Endpoint>,
    pub prometheus: Option<Endpoint>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum LocationSpec {
    Plain(String),
    Server(ServerSpec),
}

hybrid_schema!(LocationSpec, ServerSpec, {"minLength": 1, "x-expects": "a location, or {url, token, ca_file, cert_file, key_file}"});

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["url"]))]
pub struct ServerSpec {
    /// The server's http(s) URL.
    url: Option<Text>,
    /// A bearer token.
    token: Option<SecretSpec>,
    /// The certificate authorities to trust, in place of the system's.
    ca_file: Option<Text>,
    /// A client certificate.
    cert_file: Option<Text>,
    /// Its key.
    key_file: Option<Text>,
    /// How long one request may take. Default: 60s.
    timeout: Option<Duration>,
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

impl LocationSpec {
    /// The path or database URL, if it is not a server's.
    pub fn local(&self) -> Option<&str> {
        match self {
            Self::Plain(location) if !web::is_url(location) => Some(location),
            _ => None,
        }
    }
}

impl Checker {
    pub(super) fn endpoint(&mut self, spec: &LocationSpec, path: &Path) -> Option<Endpoint> {
        let endpoint = match spec {
            LocationSpec::Plain(url) => Endpoint { url: url.clone(), ..Endpoint::default() },
            LocationSpec::Server(server) => {
                if server.cert_file.is_some() != server.key_file.is_some() {
                    self.document.error(
                        path,
                        "a client certificate has two parts",
                        "give both `cert_file` and `key_file`",
                    );
                }
                Endpoint {
                    token: self.secret(&server.token, &path.at("token")),
                    ca_file: self.path(&server.ca_file),
                    identity: self.path(&server.cert_file).zip(self.path(&server.key_file)),
                    time_limit: Duration::read(
                        server.timeout.as_ref(),
                        &mut self.document,
                        &path.at("timeout"),
                    )
                    .map(|span| span.duration()),
                    url: server.url.as_ref()?.0.clone(),
                }
            }
        };
        if !web::is_url(&endpoint.url) || secret::has_password(&endpoint.url) {
            self.document.error(
                &path.at("url"),
                "this must be an http(s) URL without a password",
                "write {url: https://…, token: {file: PATH}}",
            );
        }
        Some(endpoint)
    }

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

    /// Each schedd gets a collector of its own, so that one that is down holds up no other.
    fn collector(&mut self, spec: &CollectorSpec, path: &Path) -> Option<Vec<Collector>> {
        let (kind, slurm_conf) = (spec.kind?, self.path(&spec.slurm_conf));
        let (own, sources): (&[&str], Vec<(Option<String>, JobSource)>) = match kind {
            KindSpec::Slurm => (
                &["slurm_conf", "overlap"],
                vec![(
                    None,
                    JobSource::Slurm {
                        slurm_conf,
                        overlap: self.span(&spec.overlap, &path.at("overlap"), 3_600),
                    },
                )],
            ),
            KindSpec::SlurmEpilog => {
                (&["slurm_conf"], vec![(None, JobSource::SlurmEpilog { slurm_conf })])
            }
            KindSpec::Htcondor => {
                let schedds = spec.schedds.as_ref().map_or(vec![None], |names| {
                    names.0.iter().map(|name| Some(name.0.clone())).collect()
                });
                (
                    &["schedds", "pool"],
                    schedds
                        .into_iter()
                        .map(|schedd| {
                            (schedd.clone(), JobSource::Htcondor { schedd, pool: text(&spec.pool) })
                        })
                        .collect(),
                )
            }
            KindSpec::Kubernetes => {
                let source = JobSource::Kubernetes {
                    namespace: text(&spec.namespace),
                    selector: spec.selector.as_ref().map(|text| text.0.clone()),
                };
                (
                    &["api", "prometheus", "namespace", "selector"],
                    vec![(text(&spec.namespace), source)],
                )
            }
        };
        let particular = [
            "slurm_conf",
            "overlap",
            "schedds",
            "pool",
            "api",
            "prometheus",
            "namespace",
            "selector",
        ];
        self.forbid(
            path,
            &Vec::from_iter(particular.into_iter().filter(|key| !own.contains(key))),
            "for this kind of collector",
        );
        let scores: Vec<_> = spec
            .scores
            .iter()
            .enumerate()
            .filter_map(|(index, score)| self.score(score, &path.at("scores").at(index)))
            .collect();
        let in_pod = || Endpoint {
            url: "https://kubernetes.default.svc".to_owned(),
            token: Some(Secret::File(format!("{SERVICE_ACCOUNT}/token").into())),
            ca_file: Some(format!("{SERVICE_ACCOUNT}/ca.crt").into()),
            ..Endpoint::default()
        };
        let kubernetes = spec
            .api
            .as_ref()
            .and_then(|api| self.endpoint(api, &path.at("api")))
            .or((kind == KindSpec::Kubernetes).then(in_pod));
        let prometheus = spec
            .prometheus
            .as_ref()
            .and_then(|server| self.endpoint(server, &path.at("prometheus")));
        let (interval, backlog) = (
            self.span(&spec.interval, &path.at("interval"), 60),
            self.span(&spec.backlog, &path.at("backlog"), 14 * 86_400),
        );
        let fields = |map: &IndexMap<String, Name>| {
            map.iter()
                .map(|(key, field)| (key.clone(), field.0.clone()))
                .collect::<BTreeMap<_, _>>()
        };
        let site_id = text(&spec.site_id)?;
        let collector = |(part, source): (Option<String>, JobSource)| {
            let name = [source.kind().to_owned(), site_id.clone()]
                .into_iter()
                .chain(part)
                .collect::<Vec<_>>()
                .join(" ");
            let (site_id, meta, components, scores) =
                (site_id.clone(), fields(&spec.meta), fields(&spec.components), scores.clone());
            let setup = CollectorSetup {
                name,
                source,
                site_id,
                interval,
                backlog,
                meta,
                components,
                scores,
            };
            Collector { setup, kubernetes: kubernetes.clone(), prometheus: prometheus.clone() }
        };
        Some(sources.into_iter().map(collector).collect())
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
        let (component, value) = (
            text(&spec.component).unwrap_or(CORES.to_owned()),
            spec.value.map(|number| number.0.to_f64()),
        );
        Some(ScoreRule {
            name: text(&spec.name)?,
            component,
            field: text(&spec.field),
            value,
            nodes,
            partition: text(&spec.partition),
        })
    }
}
