//! A command cluster's keys in the host config.

use std::sync::Arc;
use std::time::Duration;

use fairsync_base::config::Checker;
use fairsync_yaml::{Named, Path, Text};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::target::{Command, Programs};
use crate::section::HostKeys;
use crate::{Section, Target};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Keys {
    /// For a command cluster: the programs of each setting.
    #[schemars(with = "Named<ProgramSpec>")]
    settings: IndexMap<String, ProgramSpec>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["observe", "apply"]))]
struct ProgramSpec {
    /// A program and its arguments, which print `OBJECT VALUE` for every object.
    #[schemars(extend("minItems" = 1, "x-hint" = "there is no shell: write a list, such as [/usr/bin/tool, --list]"))]
    observe: Option<Vec<Text>>,
    /// A program and its arguments, with {object} and {value}, which set one object.
    #[schemars(extend("minItems" = 1, "x-hint" = "there is no shell: write a list, such as [/usr/bin/tool, \"{object}\", \"{value}\"]"))]
    apply: Option<Vec<Text>>,
}

impl HostKeys for Keys {
    fn build(
        self,
        Section { checker, path, time_limit, settings, .. }: Section,
    ) -> Arc<dyn Target> {
        let path = path.at("settings");
        settings.extend(checker.document.keys(&path));
        let all = self
            .settings
            .iter()
            .map(|(name, spec)| (name.clone(), programs(checker, &path.at(name), spec)));
        Arc::new(Command::new(all.collect(), time_limit))
    }

    fn without_config(_: Duration) -> Option<Arc<dyn Target>> {
        None
    }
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
