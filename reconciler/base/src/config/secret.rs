//! How the host config names a secret.

use fairsync_yaml::{Name, Path, Text};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Checker;
use crate::Secret;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend(
    "x-secret" = true,
    "x-expects" = "{file: PATH} or {env: NAME}",
    "x-hint" = "keep the secret out of this file: write {file: PATH} or {env: NAME}"
))]
pub struct SecretSpec {
    /// A file that holds the secret.
    pub file: Option<Text>,
    /// An environment variable that holds the secret.
    pub env: Option<Name>,
}

impl Checker {
    pub fn secret(&mut self, spec: &Option<SecretSpec>, path: &Path) -> Option<Secret> {
        let spec = spec.as_ref()?;
        if spec.file.is_some() == spec.env.is_some()
            && (spec.file.is_some() || self.document.keys(path).is_empty())
        {
            self.document.error(
                path,
                "a secret has one source",
                "write {file: PATH} or {env: NAME}",
            );
        }
        self.path(&spec.file)
            .map(Secret::File)
            .or_else(|| Some(Secret::Env(spec.env.as_ref()?.0.clone())))
    }
}
