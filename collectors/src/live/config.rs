//! The host config's `collectors` section, and the list of its kinds.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_base::config::Checker;
use fairsync_base::web::Endpoint;
use fairsync_model::CollectorSetup;
use fairsync_yaml::{Duration, KeySet, Kinds, Name, Named, OwnKeys, Path, with_schema};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::{KindKeys, Source};
use super::mapping_keys::{self, MetaSpec, ScoreSpec};
use super::{Service, htcondor, kubernetes, openstack, slurm};

static KINDS: [Kind; 5] = [
    Kind::of::<slurm::Keys>(),
    Kind::of::<slurm::EpilogKeys>(),
    Kind::of::<htcondor::Keys>(),
    Kind::of::<kubernetes::Keys>(),
    Kind::of::<openstack::Keys>(),
];

struct Kind {
    name: &'static str,
    keys: KeySet,
    sources: fn(&OwnKeys<Kind>, &mut Checker, &Path) -> Option<Vec<Source>>,
}

impl Kind {
    const fn of<K: KindKeys>() -> Self {
        Self {
            name: K::KIND,
            keys: KeySet::of::<K>(),
            sources: |own, checker, path| {
                Some(own.read::<K>(&mut checker.document, path)?.sources(checker, path))
            },
        }
    }
}

impl Kinds for Kind {
    fn key_sets() -> impl Iterator<Item = &'static KeySet> {
        KINDS.iter().map(|kind| &kind.keys)
    }
}

with_schema!(Kind, {"type": "string", "enum": Vec::from_iter(kinds())});

/// The names of the kinds of collector.
pub fn kinds() -> impl Iterator<Item = &'static str> {
    KINDS.iter().map(|kind| kind.name)
}

/// A collector as the host config describes it.
pub struct Configured {
    pub setup: CollectorSetup,
    pub servers: Vec<(Service, Endpoint)>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["kind", "site_id"]))]
pub struct CollectorSpec {
    /// The source: slurm, slurm-epilog, htcondor, kubernetes or openstack.
    #[schemars(with = "Option<Kind>")]
    kind: Option<String>,
    /// The site_id of its records.
    site_id: Option<Name>,
    /// How often to poll. Default: 1m.
    interval: Option<Duration>,
    /// How far back the very first poll reads. Default: 14d.
    backlog: Option<Duration>,
    /// Further meta: by key, the source's field, or how to get the value.
    #[schemars(with = "Named<MetaSpec>")]
    meta: IndexMap<String, MetaSpec>,
    /// Further components: by name, the source's field.
    #[schemars(with = "Named<Name>")]
    components: IndexMap<String, Name>,
    /// Scores. Of the entries with one name, the first that applies counts.
    scores: Vec<ScoreSpec>,
    #[serde(flatten)]
    own: OwnKeys<Kind>,
}

fn fields(map: &IndexMap<String, Name>) -> BTreeMap<String, String> {
    map.iter().map(|(key, field)| (key.clone(), field.0.clone())).collect()
}

/// Checks the section.
pub fn configure(checker: &mut Checker, specs: &[CollectorSpec]) -> Vec<Configured> {
    let (mut all, mut names) = (Vec::new(), BTreeSet::new());
    for (index, spec) in specs.iter().enumerate() {
        let path = Path::root().at("collectors").at(index);
        for collector in collectors(checker, spec, &path).unwrap_or_default() {
            if !names.insert(collector.setup.name.clone()) {
                let message = format!("the collector {} is there twice", collector.setup.name);
                checker.document.error(&path, message, "keep one");
            }
            all.push(collector);
        }
    }
    all
}

fn collectors(checker: &mut Checker, spec: &CollectorSpec, path: &Path) -> Option<Vec<Configured>> {
    let kind = KINDS.iter().find(|kind| spec.kind.as_deref() == Some(kind.name))?;
    let sources = (kind.sources)(&spec.own, checker, path);
    spec.own.forbid_others(&kind.keys, &mut checker.document, path, "for this kind of collector");
    let scores: Vec<_> = (spec.scores.iter().enumerate())
        .filter_map(|(index, spec)| spec.check(checker, &path.at("scores").at(index)))
        .collect();
    let (meta, meta_rules) = mapping_keys::meta(checker, &spec.meta, &path.at("meta"));
    let interval = checker.span(&spec.interval, &path.at("interval"), 60);
    let backlog = checker.span(&spec.backlog, &path.at("backlog"), 14 * 86_400);
    let site_id = spec.site_id.clone()?.0;
    let collector = |Source { jobs, part, servers }| {
        let words = [Some(jobs.kind()), Some(&site_id), part.as_deref()];
        let setup = CollectorSetup {
            name: Vec::from_iter(words.into_iter().flatten()).join(" "),
            source: jobs,
            site_id: site_id.clone(),
            interval,
            backlog,
            meta: meta.clone(),
            meta_rules: meta_rules.clone(),
            components: fields(&spec.components),
            scores: scores.clone(),
        };
        Configured { setup, servers }
    };
    Some(sources?.into_iter().map(collector).collect())
}
