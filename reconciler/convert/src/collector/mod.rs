//! From the config of one of AUDITOR's collectors to a host config.

mod draft;
mod htcondor;
mod kubernetes;
mod slurm;

use fairsync_yaml::scalar;
use serde_json::Value;

use crate::server::{number, server};
use crate::{Converted, Result, check_size};
use draft::Draft;

/// Keys that every collector has, and that are converted here or explained in a note.
const COMMON_KEYS: &str = "addr port tls_config record_prefix earliest_datetime components meta";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Slurm,
    Epilog,
    Htcondor,
    Kubernetes,
}

impl Kind {
    /// No config names its program, so its keys have to tell.
    pub fn of(config: &Value) -> Option<Self> {
        let has = |keys: &str| keys.split(' ').any(|key| config.get(key).is_some());
        let reads_scontrol =
            draft::list(&config["components"]).iter().any(|one| one["key"] == "NumCPUs");
        if has("group_mapping") {
            None
        } else if has("auditor_addr prometheus_addr") {
            Some(Self::Kubernetes)
        } else if has("schedd_names state_db") {
            Some(Self::Htcondor)
        } else if has("sites sacct_frequency sender_frequency database_path job_filter") {
            Some(Self::Slurm)
        } else if has("site_id") || reads_scontrol {
            Some(Self::Epilog)
        } else {
            (has("addr record_prefix") || config["components"].is_array()).then_some(Self::Slurm)
        }
    }
}

pub fn convert(kind: Kind, config: &Value, site: &str) -> Result<Converted> {
    let (mut draft, own_keys, address) = match kind {
        Kind::Slurm | Kind::Epilog => {
            (slurm::draft(config, site, kind == Kind::Epilog)?, slurm::KEYS, ["addr", "port"])
        }
        Kind::Htcondor => (htcondor::draft(config, site)?, htcondor::KEYS, ["addr", "port"]),
        Kind::Kubernetes => {
            (kubernetes::draft(config, site)?, kubernetes::KEYS, ["auditor_addr", "auditor_port"])
        }
    };
    let [host, port] = address;
    let ledger = server(&config[host], number(config, port, 8_000)?, &config["tls_config"]);
    draft.note("`ledger` is the address of your AUDITOR, but only a fairsync takes these records: run one there, or name another ledger");
    if matches!(kind, Kind::Slurm | Kind::Htcondor) {
        draft.keys.push(("backlog", "1m".to_owned()));
        draft.note("record ids differ from AUDITOR's, so a job that both collectors read may count twice: stop the old one first. For that reason `backlog` is 1m, whatever `earliest_datetime` was; fill a gap with `fairsync collect --from`");
    }
    let is_known =
        |key: &&str| COMMON_KEYS.split(' ').chain(own_keys.split(' ')).any(|own| own == *key);
    let keys = config.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    let rest = Vec::from_iter(keys.filter(|key| !is_known(key)));
    if !rest.is_empty() {
        draft.note(&format!("these have no counterpart, and are left out: {}", rest.join(", ")));
    }
    files(draft, &scalar(site), &ledger)
}

fn files(draft: Draft, site: &str, ledger: &str) -> Result<Converted> {
    let clusters: String =
        draft.site_ids.iter().map(|id| format!("  {}: {{}}\n", scalar(id))).collect();
    let collectors = draft.yaml();
    check_size(&collectors)?;
    Ok(Converted {
        policy: format!(
            "version: 1\nsite: {site}\n\n# Name your groups here, to report on them or to give them rules.\ngroups: {{}}\n\nclusters:\n{clusters}\nrules: []\n"
        ),
        host: format!(
            "site: {site}\nledger: {ledger}\nstate_dir: state\ncollectors:\n{collectors}"
        ),
        notes: draft.notes,
        next: "doctor".to_owned(),
    })
}
