//! Finds clouds.yaml and secure.yaml, and one cloud's keys in them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fairsync_base::small_file;
use fairsync_yaml::{decode, did_you_mean, read_plain};
use serde_json::Value;

/// Where a cloud is described.
pub struct CloudEntry {
    pub name: String,
    pub file: Option<PathBuf>,
    /// Searched where OpenStack's clients search the working directory. That may be a checkout of
    /// the policy, whose authors must not choose where a password is sent.
    pub first_directory: PathBuf,
}

/// A cloud's keys, with those under `auth`, each with the file that gave it.
pub struct Keys {
    pub file: PathBuf,
    values: BTreeMap<String, (String, PathBuf)>,
}

impl Keys {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(|(text, _)| text.as_str())
    }

    pub fn file_of(&self, key: &str) -> Option<&Path> {
        self.values.get(key).map(|(_, file)| file.as_path())
    }

    pub fn path(&self, key: &str) -> Option<PathBuf> {
        let text = self.get(key)?;
        match text.strip_prefix("~/").zip(variable("HOME")) {
            Some((rest, home)) => Some(home.join(rest)),
            None => Some(self.file_of(key)?.parent()?.join(text)),
        }
    }

    fn add(&mut self, cloud: &Value, file: &Path) {
        for (key, value) in [cloud, &cloud["auth"]].into_iter().flat_map(Value::as_object).flatten()
        {
            if let Some(text) = value.as_str().filter(|text| !text.is_empty()) {
                let key = key.replace('-', "_").replace("tenant_", "project_");
                self.values.insert(key, (text.to_owned(), file.to_owned()));
            }
        }
    }
}

impl CloudEntry {
    pub fn read(&self) -> Result<Keys, String> {
        let (file, secure) = self.files()?;
        let mut keys = Keys { file: file.clone(), values: BTreeMap::new() };
        let mut names = Vec::new();
        for file in [Some(&file), secure.as_ref()].into_iter().flatten() {
            let content =
                parse(file).map_err(|cause| format!("cannot read {}: {cause}", file.display()))?;
            let clouds = &content["clouds"];
            names.extend(clouds.as_object().into_iter().flat_map(|all| all.keys().cloned()));
            keys.add(&clouds[&self.name], file);
        }
        if !names.contains(&self.name) {
            let hint = did_you_mean(&self.name, names.iter().map(String::as_str));
            return Err(format!("{} has no cloud `{}`; {hint}", file.display(), self.name));
        }
        Ok(keys)
    }

    fn files(&self) -> Result<(PathBuf, Option<PathBuf>), String> {
        let beside = |file: &Path| find("secure", file.parent());
        if let Some(file) = &self.file {
            return Ok((file.clone(), beside(file)));
        }
        let home = |below: &str| variable("HOME").map(|home| home.join(below));
        let places = [
            Some(self.first_directory.clone()),
            variable("XDG_CONFIG_HOME").map(|directory| directory.join("openstack")),
            home(".config/openstack"),
            home(".openstack"),
            Some("/etc/openstack".into()),
        ];
        let search = |stem| find(stem, places.iter().flatten().map(PathBuf::as_path));
        let file = variable("OS_CLIENT_CONFIG_FILE").or_else(|| search("clouds")).ok_or(
            "there is no clouds.yaml beside the host config, in ~/.config/openstack or in \
             /etc/openstack; give `clouds_file`",
        )?;
        let secure = variable("OS_CLIENT_SECURE_FILE")
            .or_else(|| beside(&file))
            .or_else(|| search("secure"));
        Ok((file, secure))
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn find<'a>(stem: &str, directories: impl IntoIterator<Item = &'a Path>) -> Option<PathBuf> {
    let within = |directory: &Path| {
        ["yaml", "yml", "json"].map(|ending| directory.join(format!("{stem}.{ending}")))
    };
    directories.into_iter().flat_map(within).find(|file| file.exists())
}

fn parse(file: &Path) -> Result<Value, String> {
    let bytes = small_file::read_regular(file).map_err(|cause| cause.to_string())?;
    read_plain(&decode("", &bytes).map_err(|_| "it is not UTF-8")?)
}
