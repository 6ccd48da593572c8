//! The `clusters` section.

use std::collections::BTreeMap;
use std::sync::Arc;

use fairsync_model::{ClusterKind, Grant, Permit};
use fairsync_policy::did_you_mean;
use fairsync_policy::document::{Path, Text};
use fairsync_targets::Target;
use fairsync_targets::command::{Command, Programs};
use fairsync_targets::slurm::Slurm;
use indexmap::IndexMap;

use super::Checker;
use super::syntax::{BoundedGrant, ClusterSpec, GrantSpec, ProgramSpec};
use crate::Clusters;
use crate::clusters::{Connection, DEFAULT_TIME_LIMIT};

impl Checker {
    pub(super) fn clusters(&mut self, specs: &IndexMap<String, ClusterSpec>) -> Clusters {
        let connect = |(name, spec): (&String, _)| {
            (name.clone(), self.cluster(&Path::root().at("clusters").at(name), spec))
        };
        Clusters::Configured(specs.iter().map(connect).collect())
    }

    /// The keys tell the kind: a cluster with `settings` is driven by commands.
    fn cluster(&mut self, path: &Path, spec: &ClusterSpec) -> Connection {
        if !["allow", "ledger"].iter().any(|key| self.document.mentions(&path.at(key))) {
            self.document.key_error(
                path,
                "`allow` is missing",
                "list the settings that a policy may write here",
            );
        }
        let limit = self
            .span(&spec.timeout, &path.at("timeout"), DEFAULT_TIME_LIMIT.as_secs() as u32)
            .duration();
        let (kind, known, target): (_, Vec<String>, Arc<dyn Target>) =
            if self.document.mentions(&path.at("settings")) {
                self.forbid(path, &["slurm_conf", "cluster_name"], "beside `settings`");
                let section = path.at("settings");
                let programs = spec
                    .settings
                    .iter()
                    .map(|(name, spec)| (name.clone(), self.programs(&section.at(name), spec)));
                let programs: BTreeMap<_, _> = programs.collect();
                (
                    ClusterKind::Command,
                    self.document.keys(&section),
                    Arc::new(Command::new(programs, limit)),
                )
            } else {
                let name = spec.cluster_name.as_ref().map(|name| name.0.clone());
                let known = ClusterKind::Slurm.settings().iter().map(|(name, _)| name.to_string());
                (
                    ClusterKind::Slurm,
                    known.collect(),
                    Arc::new(Slurm::new(self.path(&spec.slurm_conf).as_deref(), name, limit)),
                )
            };
        let grants = spec.allow.iter().enumerate().filter_map(|(index, grant)| {
            self.grant(&path.at("allow").at(index), grant, kind, &known)
        });
        let permit =
            Permit { allow: grants.collect(), on_remove: spec.on_remove.unwrap_or_default() };
        Connection { kind, target, permit: Some(permit) }
    }

    fn grant(
        &mut self,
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
            self.document.error(
                &path.at("set"),
                format!("this {kind} cluster has no setting `{set}`"),
                hint,
            );
        }
        let (min, max) = (bounds.min.map(|number| number.0), bounds.max.map(|number| number.0));
        if min.zip(max).is_some_and(|(min, max)| min > max) {
            self.document.error(&path.at("min"), "`min` is above `max`", "swap them");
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

    fn programs(&mut self, path: &Path, spec: &ProgramSpec) -> Programs {
        let mut words = |key, list: &Option<Vec<Text>>, placeholders: &[&str]| {
            let mut words: Vec<String> = list.iter().flatten().map(|word| word.0.clone()).collect();
            let Some((program, arguments)) = words.split_first_mut() else { return words };
            for placeholder in ["{object}", "{value}"] {
                let (message, hint) = match (
                    placeholders.contains(&placeholder),
                    arguments.iter().any(|a| a.contains(placeholder)),
                ) {
                    _ if program.contains(placeholder) => (
                        format!("a policy may not choose the program by {placeholder}"),
                        "name one program",
                    ),
                    (true, false) => {
                        (format!("no argument holds {placeholder}"), "add it, in quotes")
                    }
                    (false, true) => (
                        format!("{placeholder} is not filled in here"),
                        "let one call print `OBJECT VALUE` for every object",
                    ),
                    _ => continue,
                };
                self.document.error(&path.at(key), message, hint);
            }
            if program.contains('/') {
                *program = self.base.join(&*program).display().to_string();
            }
            words
        };
        Programs {
            observe: words("observe", &spec.observe, &[]),
            apply: words("apply", &spec.apply, &["{object}", "{value}"]),
        }
    }
}
