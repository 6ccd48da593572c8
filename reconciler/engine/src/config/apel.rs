//! The `apel` section: what this host may report, and where to.

use fairsync_apel::{Layout, Queue};
use fairsync_model::Span;
use fairsync_policy::with_schema;
use fairsync_yaml::{Duration, Name, OneOrMany, Path, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use fairsync_base::config::Checker;

#[derive(Clone, Debug)]
pub struct Apel {
    /// GOCDB names.
    pub sites: Vec<String>,
    pub queue: Queue,
    pub interval: Span,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["sites", "queue"]))]
pub struct ApelSpec {
    /// The GOCDB sites that this host may report for.
    pub sites: Option<OneOrMany<Name>>,
    /// The directory that ssmsend delivers, such as /var/spool/apel/outgoing.
    pub queue: Option<Text>,
    /// As in SSM's own config. Default: dirq.
    #[schemars(with = "Option<LayoutSchema>")]
    pub path_type: Option<Layout>,
    /// How often the daemon publishes. Default: 1d.
    pub interval: Option<Duration>,
}

struct LayoutSchema;
with_schema!(LayoutSchema, {"type": "string", "enum": [Layout::Dirq, Layout::Directory]});

pub(super) fn apel(checker: &mut Checker, spec: &ApelSpec) -> Option<Apel> {
    let interval = checker.span(&spec.interval, &Path::root().at("apel").at("interval"), 86_400);
    Some(Apel {
        sites: spec.sites.as_ref()?.0.iter().map(|site| site.0.clone()).collect(),
        queue: Queue {
            path: checker.path(&spec.queue)?,
            layout: spec.path_type.unwrap_or_default(),
        },
        interval,
    })
}
