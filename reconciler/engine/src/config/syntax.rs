//! The host config as it is written. The schema comes from these types.

use fairsync_collectors::live::CollectorSpec;
use fairsync_model::Mode;
use fairsync_policy::{hybrid_schema, with_schema};
use fairsync_sources::config::PolicySpec;
use fairsync_yaml::{Duration, Name, Named, OneOrMany, Text};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::alerts::AlertSpec;
use super::clusters::ClusterSpec;
use fairsync_base::config::{LocationSpec, SecretSpec};

/// One host's connections, credentials, and what it lets a policy touch.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "fairsync host config", deny_unknown_fields, extend("required" = ["site", "ledger"]))]
pub struct HostFile {
    /// The site whose policy this host applies.
    pub site: Option<Name>,
    /// The path of a SQLite file, a postgres:// URL, or the URL of a fairsync or AUDITOR server.
    pub ledger: Option<LocationSpec>,
    /// Where the daemon keeps its git clone and its lock. Default: the ledger's directory.
    pub state_dir: Option<Text>,
    /// Where the policy comes from: `git` or `dir`.
    pub policy: Option<PolicySpec>,
    /// How often usage is taken in. Default: 1h.
    pub interval: Option<Duration>,
    /// How often the clusters are observed and drift is repaired. Default: 1m.
    pub drift_interval: Option<Duration>,
    /// With dry-run, changes are reported and never written. Default: apply.
    #[schemars(with = "Option<ModeSchema>")]
    pub mode: Option<Mode>,
    /// The daemon's HTTP server. Default: none.
    pub http: Option<HttpSpec>,
    /// By their names in the policy, the clusters that may be written to.
    #[schemars(with = "Named<ClusterSpec>")]
    pub clusters: IndexMap<String, ClusterSpec>,
    /// Who is told when a problem starts or ends.
    pub alerts: AlertSpec,
    /// The file from which merge requests are previewed.
    pub publish: Option<PublishSpec>,
    /// The weekly utilization report. Default: none.
    pub report: Option<super::report::ReportSpec>,
    /// What the daemon may report to APEL, and where to. Default: nothing.
    pub apel: Option<super::apel::ApelSpec>,
    /// Where records come from.
    pub collectors: Vec<CollectorSpec>,
    /// The clusters whose scores follow a Prometheus query.
    pub throttling: Vec<super::throttling::ThrottleSpec>,
    /// Moves old records from the ledger to files. Default: all are kept.
    pub retention: Option<RetentionSpec>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["keep", "archive"]))]
pub struct RetentionSpec {
    /// How long after its stop a record stays in the ledger. It must be longer than every window.
    pub keep: Option<Duration>,
    /// The directory that takes the files.
    pub archive: Option<Text>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["file"]))]
pub struct PublishSpec {
    /// Where the daemon keeps it, such as a web server's directory.
    pub file: Option<Text>,
    /// Further meta keys to publish usage by, with their values in the clear.
    pub keys: Vec<Name>,
}

struct ModeSchema;
with_schema!(ModeSchema, {"type": "string", "enum": [Mode::Apply, Mode::DryRun]});

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["listen", "auth"]))]
pub struct HttpSpec {
    /// The address and port, such as 127.0.0.1:8000.
    pub listen: Option<Text>,
    /// Who may use the server: `none` for anyone, or `tokens` and `certificates`. It has no default.
    pub auth: Option<AuthSpec>,
    /// Shows each group's totals to anyone, at /public. Off by default.
    pub public: Option<bool>,
    /// With it, the port speaks TLS alone.
    pub tls: Option<TlsSpec>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["cert_file", "key_file"]))]
pub struct TlsSpec {
    /// The server's certificate chain.
    pub cert_file: Option<Text>,
    /// Its key.
    pub key_file: Option<Text>,
    /// The authorities that sign client certificates.
    pub client_ca_file: Option<Text>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum AuthSpec {
    None(#[expect(dead_code, reason = "the schema allows one word only")] String),
    Some(Credentials),
}

hybrid_schema!(AuthSpec, Credentials, {
    "pattern": "^none$", "x-secret": true, "x-expects": "`none`, or a map with `tokens` or `certificates`"
});

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("minProperties" = 1))]
pub struct Credentials {
    /// The bearer tokens that are accepted.
    #[schemars(extend("minItems" = 1, "x-secret" = true))]
    pub tokens: Vec<CallerSpec>,
    /// The client certificates that are accepted.
    #[schemars(extend("minItems" = 1))]
    pub certificates: Vec<CallerSpec>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Read,
    Write,
    Report,
    Node,
    Usage,
    Metrics,
    Preview,
    View,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["name"], "x-secret" = true))]
pub struct CallerSpec {
    /// Whose token it is, or the certificate's common name.
    pub name: Option<Name>,
    /// The token.
    pub token: Option<SecretSpec>,
    /// What it may do: read (all), view (the pages of some groups), node (orders), usage (sums), metrics, preview (the published file), write (records), report (what a pool enforces), or several. Default: read.
    #[schemars(with = "Option<Vec<Role>>", extend("type" = ["string", "array"], "pattern" = "^(read|write|report|node|usage|metrics|preview|view)$", "x-expects" = "read, write, report, node, usage, metrics, preview, view, or a list of them"))]
    pub role: Option<OneOrMany<Role>>,
    /// The only site_ids that it may write. Default: all.
    pub sites: Option<OneOrMany<Name>>,
    /// With the role usage: the meta keys by which it may ask for sums. Default: group_id, site_id, partition and qos.
    pub keys: Option<OneOrMany<Name>>,
    /// With the role view: the groups whose pages, explanations and statements it may see, with their subgroups.
    pub groups: Option<OneOrMany<Name>>,
    /// With the role view, for a proxy that signs viewers in: the header in which it names them.
    #[schemars(extend("pattern" = "^[A-Za-z][A-Za-z0-9_-]{0,99}$", "x-expects" = "the name of a header, such as X-Remote-User"))]
    pub header: Option<String>,
    /// With header: by the name that the proxy gives, each viewer's groups.
    #[schemars(with = "Named<OneOrMany<Name>>")]
    pub viewers: IndexMap<String, OneOrMany<Name>>,
}
