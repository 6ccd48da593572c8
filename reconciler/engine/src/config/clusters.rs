//! The `clusters` section: the keys that all kinds share. Each system has its own in `targets`.

use fairsync_base::Secret;
use fairsync_base::config::{Checker, LocationSpec};
use fairsync_model::accounts::{ACCOUNTS, AccountPermit};
use fairsync_model::{ClusterKind, OnRemove, Permission, Permit};
use fairsync_targets::Section;
use fairsync_targets::openstack::OpenstackSpec;
use fairsync_targets::systems::{self, SystemKeys};
use fairsync_yaml::{
    Duration, Name, Number, OnRemoveSchema, Path, did_you_mean, hybrid_schema, with_schema,
};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::clusters::{Clusters, Connection, DEFAULT_KIND, DEFAULT_TIME_LIMIT};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct ClusterSpec {
    /// The system that runs it. Default: the one that its other keys belong to, else slurm.
    #[schemars(with = "Option<KindSchema>")]
    kind: Option<ClusterKind>,
    /// The URL of the ledger that has this cluster's records, if that is not the host's own.
    pub ledger: Option<LocationSpec>,
    /// The settings that a policy may write here, and `accounts`. Nothing else is ever written.
    allow: Vec<PermissionSpec>,
    /// What becomes of a setting that leaves the policy, unless its rule says. Default: keep.
    #[schemars(with = "Option<OnRemoveSchema>")]
    on_remove: Option<OnRemove>,
    /// How long one call to the cluster may take. Default: 30s.
    timeout: Option<Duration>,
    /// The cloud of an openstack cluster, and the project whose properties rules may read.
    openstack: Option<OpenstackSpec>,
    #[serde(flatten)]
    own: SystemKeys,
}

struct KindSchema;
with_schema!(KindSchema, {
    "type": "string", "enum": ClusterKind::ALL
});

#[derive(Deserialize)]
#[serde(untagged)]
enum PermissionSpec {
    Setting(String),
    Bounded(serde_json::Value),
}

hybrid_schema!(PermissionSpec, BoundedPermission, {"x-expects": "a setting, {set, objects, min, max} or {manage: accounts, …}"});

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
struct BoundedPermission {
    /// The setting.
    set: Option<Name>,
    /// The objects, where * stands for any text. Default: all.
    #[schemars(extend("minItems" = 1))]
    objects: Option<Vec<Name>>,
    /// The lowest value that may be written.
    min: Option<Number>,
    /// The highest value that may be written.
    max: Option<Number>,
    /// In place of `set`: lets an accounts rule make, move and close accounts and members, and set shares.
    #[schemars(extend("enum" = [ACCOUNTS]))]
    manage: Option<Name>,
    /// With manage: only accounts below this one are touched, and the tree hangs from it. Default: root.
    under: Option<Name>,
    /// With manage: whether what is closed may be deleted. Default: false.
    delete: Option<bool>,
    /// With manage: how long an account or a member stays closed before it is deleted. Default: one cycle.
    delete_after: Option<Duration>,
    /// With manage: the most accounts and members that may be due for deletion without an approval. Default: 10.
    max_deletes: Option<u32>,
    /// With manage: whether a rule's `strangers: remove` is obeyed. Default: false.
    strangers: Option<bool>,
}

const SETTING_KEYS: [&str; 4] = ["set", "objects", "min", "max"];
const ACCOUNT_KEYS: [&str; 5] = ["under", "delete", "delete_after", "max_deletes", "strangers"];

impl PermissionSpec {
    fn setting(&self) -> &str {
        match self {
            Self::Setting(name) => name,
            Self::Bounded(value) => {
                value["set"].as_str().or(value["manage"].as_str()).unwrap_or_default()
            }
        }
    }

    fn bounds(&self) -> Option<BoundedPermission> {
        match self {
            Self::Setting(_) => Some(BoundedPermission::default()),
            Self::Bounded(value) => serde_json::from_value(value.clone()).ok(),
        }
    }
}

pub(super) fn clusters(
    checker: &mut Checker,
    specs: &IndexMap<String, ClusterSpec>,
    secrets: &mut Vec<(String, Secret)>,
) -> Clusters {
    let connect = |(name, spec): (&String, _)| {
        (name.clone(), cluster(checker, name, &Path::root().at("clusters").at(name), spec, secrets))
    };
    Clusters::Configured(specs.iter().map(connect).collect())
}

fn cluster(
    checker: &mut Checker,
    name: &str,
    path: &Path,
    spec: &ClusterSpec,
    secrets: &mut Vec<(String, Secret)>,
) -> Connection {
    if !["allow", "ledger"].iter().any(|key| checker.document.mentions(&path.at(key))) {
        checker.document.key_error(
            path,
            "`allow` is missing",
            "list the settings that a policy may write here",
        );
    }
    let time_limit = checker
        .span(&spec.timeout, &path.at("timeout"), DEFAULT_TIME_LIMIT.as_secs() as u32)
        .duration();
    let allowed: Vec<&str> = spec.allow.iter().map(PermissionSpec::setting).collect();
    let kind = (spec.kind)
        .or_else(|| systems::kind_by_keys(&checker.document, path))
        .or_else(|| ClusterKind::with_built_in(allowed.first()?))
        .unwrap_or(DEFAULT_KIND);
    let mut known: Vec<_> = kind.settings().iter().map(|(name, _)| name.to_string()).collect();
    let openstack = spec.openstack.as_ref().and_then(|spec| spec.project(checker, time_limit));
    let section = Section {
        openstack: openstack.clone(),
        checker,
        name,
        path,
        time_limit,
        allowed: &allowed,
        settings: &mut known,
        secrets,
    };
    let target = systems::build(kind, &spec.own, section);
    let mut permit = Permit { on_remove: spec.on_remove.unwrap_or_default(), ..Permit::default() };
    for (index, allowed) in spec.allow.iter().enumerate() {
        let path = path.at("allow").at(index);
        let is_managed = checker.document.mentions(&path.at("manage"));
        if kind != ClusterKind::Slurm
            || !(is_managed || matches!(allowed, PermissionSpec::Setting(name) if name == ACCOUNTS))
        {
            permit.allow.extend(permission(checker, &path, allowed, kind, &known));
        } else if permit.accounts.replace(accounts(checker, &path, allowed)).is_some() {
            checker.document.error(&path, "accounts are allowed twice", "keep one entry");
        }
    }
    Connection { kind, target, permit: Some(permit), openstack }
}

fn accounts(checker: &mut Checker, path: &Path, spec: &PermissionSpec) -> AccountPermit {
    checker.document.forbid(path, &SETTING_KEYS, "beside `manage`");
    let (given, plain) = (spec.bounds().unwrap_or_default(), AccountPermit::plain());
    AccountPermit {
        under: given.under.map_or(plain.under, |name| name.to_lowercase()),
        delete: given.delete.unwrap_or(plain.delete),
        delete_after: Duration::read(
            given.delete_after.as_ref(),
            &mut checker.document,
            &path.at("delete_after"),
        ),
        max_deletes: given.max_deletes.map_or(plain.max_deletes, |most| most as usize),
        strangers: given.strangers.unwrap_or(plain.strangers),
    }
}

fn permission(
    checker: &mut Checker,
    path: &Path,
    spec: &PermissionSpec,
    kind: ClusterKind,
    known: &[String],
) -> Option<Permission> {
    let (set, bounds) = (spec.setting().to_owned(), spec.bounds()?);
    if set.is_empty() {
        if !["set", "manage"].iter().any(|key| checker.document.mentions(&path.at(key))) {
            checker.document.key_error(path, "`set` is missing", "add `set`. The setting.");
        }
        return None;
    }
    checker.document.forbid(path, &ACCOUNT_KEYS, "without `manage: accounts` on a Slurm cluster");
    if !known.contains(&set) {
        let hint = did_you_mean(&set, known.iter().map(String::as_str));
        checker.document.error(
            &path.at("set"),
            format!("this {kind} cluster has no setting `{set}`"),
            hint,
        );
    }
    let (min, max) = (bounds.min.map(|number| number.0), bounds.max.map(|number| number.0));
    if min.zip(max).is_some_and(|(min, max)| min > max) {
        checker.document.error(&path.at("min"), "`min` is above `max`", "swap them");
    }
    let folds_case = kind.spec(&set).is_some_and(|spec| spec.folds_case);
    let objects = bounds.objects.map_or(vec!["*".to_owned()], |names| {
        names
            .into_iter()
            .map(|name| if folds_case { name.to_lowercase() } else { name.0 })
            .collect()
    });
    Some(Permission { set, objects, min, max })
}
