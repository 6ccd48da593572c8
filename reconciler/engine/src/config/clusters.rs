//! The `clusters` section.

use std::sync::Arc;

use fairsync_model::{ClusterKind, Grant, Permit, SHARED_GROUPS};
use fairsync_policy::did_you_mean;
use fairsync_targets::Target;
use fairsync_targets::cobald::Cobald;
use fairsync_targets::command::{Command, Programs};
use fairsync_targets::htcondor::{Htcondor, NodeAttributes, Setup};
use fairsync_targets::slurm::Slurm;
use fairsync_yaml::{Name, Path, Text};
use indexmap::IndexMap;

use super::syntax::{BoundedGrant, ClusterSpec, GrantSpec, ProgramSpec};
use crate::Clusters;
use crate::clusters::{Connection, DEFAULT_TIME_LIMIT};
use fairsync_base::Secret;
use fairsync_base::config::Checker;

/// The keys that only one kind of cluster has.
const OWN_KEYS: [(ClusterKind, &[&str]); 4] = [
    (ClusterKind::Command, &["settings"]),
    (ClusterKind::Csv2, &["csv2"]),
    (ClusterKind::Htcondor, &["drop_in", "condor_config", "node_attributes"]),
    (ClusterKind::Slurm, &["slurm_conf", "cluster_name"]),
];

impl GrantSpec {
    fn setting(&self) -> &str {
        match self {
            Self::Setting(name) => name,
            Self::Bounded(value) => value["set"].as_str().unwrap_or_default(),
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

/// Without `kind` the keys tell it, or else the settings that are allowed.
fn kind(checker: &mut Checker, path: &Path, spec: &ClusterSpec) -> ClusterKind {
    let has = |key: &&str| checker.document.mentions(&path.at(*key));
    let by_keys = OWN_KEYS.iter().find(|(_, keys)| keys.iter().any(has)).map(|&(kind, _)| kind);
    let first = spec.allow.first().map_or("", GrantSpec::setting);
    let by_setting = [ClusterKind::Htcondor, ClusterKind::Csv2, ClusterKind::Cobald]
        .into_iter()
        .find(|kind| kind.spec(first).is_some());
    let kind = spec.kind.or(by_keys).or(by_setting).unwrap_or(ClusterKind::Slurm);
    for (_, keys) in OWN_KEYS.iter().filter(|(other, _)| *other != kind) {
        checker.document.forbid(path, keys, &format!("on a {kind} cluster"));
    }
    kind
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
    let limit = checker
        .span(&spec.timeout, &path.at("timeout"), DEFAULT_TIME_LIMIT.as_secs() as u32)
        .duration();
    let kind = kind(checker, path, spec);
    let mut known: Vec<_> = kind.settings().iter().map(|(name, _)| name.to_string()).collect();
    let target: Arc<dyn Target> = match kind {
        ClusterKind::Command => {
            let section = path.at("settings");
            known = checker.document.keys(&section);
            let programs = spec
                .settings
                .iter()
                .map(|(name, spec)| (name.clone(), programs(checker, &section.at(name), spec)));
            Arc::new(Command::new(programs.collect(), limit))
        }
        ClusterKind::Cobald => Arc::new(Cobald),
        ClusterKind::Csv2 => {
            Arc::new(super::csv2::csv2(checker, name, path, spec.csv2.as_ref(), limit, secrets))
        }
        ClusterKind::Htcondor => Arc::new(Htcondor::new(htcondor(checker, path, spec), limit)),
        _ => {
            let name = spec.cluster_name.as_ref().map(|name| name.0.clone());
            Arc::new(Slurm::new(checker.path(&spec.slurm_conf).as_deref(), name, limit))
        }
    };
    let grants = spec.allow.iter().enumerate().filter_map(|(index, allowed)| {
        grant(checker, &path.at("allow").at(index), allowed, kind, &known)
    });
    let permit = Permit { allow: grants.collect(), on_remove: spec.on_remove.unwrap_or_default() };
    let openstack = super::openstack::openstack(checker, spec.openstack.as_ref(), limit);
    Connection { kind, target, permit: Some(permit), openstack }
}

fn htcondor(checker: &mut Checker, path: &Path, spec: &ClusterSpec) -> Setup {
    let needs_file = |set: &str| set != SHARED_GROUPS && ClusterKind::Htcondor.spec(set).is_some();
    if spec.allow.iter().map(GrantSpec::setting).any(needs_file)
        && !checker.document.mentions(&path.at("drop_in"))
    {
        let hint = "name a file for fairsync to own, such as /etc/condor/config.d/90-fairsync.conf";
        checker.document.key_error(path, "quotas need `drop_in`", hint);
    }
    let mut attribute = |key, given: &Option<Name>, usual| {
        let Some(Name(name)) = given else { return usual };
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_plain || name.starts_with(|c: char| c.is_ascii_digit()) {
            checker.document.error(
                &path.at("node_attributes").at(key),
                format!("`{name}` cannot name an attribute"),
                "use letters, digits and `_`, and start with a letter",
            );
        }
        name.clone()
    };
    let (given, usual) = (&spec.node_attributes, NodeAttributes::default());
    let node_attributes = NodeAttributes {
        owning: attribute("owning", &given.owning, usual.owning),
        shared: attribute("shared", &given.shared, usual.shared),
    };
    let (drop_in, condor_config) = (checker.path(&spec.drop_in), checker.path(&spec.condor_config));
    Setup { drop_in, condor_config, node_attributes }
}

fn grant(
    checker: &mut Checker,
    path: &Path,
    spec: &GrantSpec,
    kind: ClusterKind,
    known: &[String],
) -> Option<Grant> {
    let (set, bounds) = match spec {
        GrantSpec::Setting(name) => (name.clone(), BoundedGrant::default()),
        GrantSpec::Bounded(value) => {
            let bounds: BoundedGrant = serde_json::from_value(value.clone()).ok()?;
            (bounds.set.as_ref()?.0.clone(), bounds)
        }
    };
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
    Some(Grant { set, objects, min, max })
}

fn programs(checker: &mut Checker, path: &Path, spec: &ProgramSpec) -> Programs {
    let mut words = |key, list: &Option<Vec<Text>>, placeholders: &[&str]| {
        let mut words: Vec<String> = list.iter().flatten().map(|word| word.0.clone()).collect();
        let Some((program, arguments)) = words.split_first_mut() else { return words };
        for placeholder in ["{object}", "{value}"] {
            let is_needed = placeholders.contains(&placeholder);
            let is_there = arguments.iter().any(|argument| argument.contains(placeholder));
            let (message, hint) = match (is_needed, is_there) {
                _ if program.contains(placeholder) => (
                    format!("a policy may not choose the program by {placeholder}"),
                    "name one program",
                ),
                (true, false) => (format!("no argument holds {placeholder}"), "add it, in quotes"),
                (false, true) => (
                    format!("{placeholder} is not filled in here"),
                    "let one call print `OBJECT VALUE` for every object",
                ),
                _ => continue,
            };
            checker.document.error(&path.at(key), message, hint);
        }
        if program.contains('/') {
            *program = checker.base.join(&*program).display().to_string();
        }
        words
    };
    Programs {
        observe: words("observe", &spec.observe, &[]),
        apply: words("apply", &spec.apply, &["{object}", "{value}"]),
    }
}
