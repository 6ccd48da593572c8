//! The host config's part for the cluster that this shell's clients reach.

use fairsync_model::ClusterKind;
use fairsync_targets::htcondor::{Htcondor, Setup};
use fairsync_yaml::scalar;

use super::text::{entries, list, section};
use crate::clusters::DEFAULT_TIME_LIMIT;

/// Its `clusters` and `collectors`.
pub async fn sections(kind: ClusterKind, cluster: &str, settings: &[&str]) -> String {
    // A daemon will not have this shell's environment.
    let file_in = |variable| {
        let path = std::path::absolute(std::env::var_os(variable)?).ok()?;
        path.to_str().filter(|_| path.is_file()).map(str::to_owned)
    };
    let keys = if kind == ClusterKind::Slurm {
        [("cluster_name", Some(cluster.to_owned())), ("slurm_conf", file_in("SLURM_CONF"))]
    } else {
        let directory =
            Htcondor::new(Setup::default(), DEFAULT_TIME_LIMIT).config_directory().await;
        let directory =
            directory.as_deref().unwrap_or("/etc/condor/config.d").trim_end_matches('/');
        let drop_in = format!("{directory}/90-fairsync.conf");
        [("drop_in", Some(drop_in)), ("condor_config", file_in("CONDOR_CONFIG"))]
    };
    let keys = entries(keys.into_iter().filter_map(|(key, text)| Some((key, scalar(&text?)))));
    let own = format!("kind: {kind}\n{keys}{}", section("allow", &list(settings)));
    format!(
        "{}\ncollectors:\n  - kind: {kind}\n    site_id: {}\n",
        section("clusters", &section(cluster, &own)),
        scalar(cluster)
    )
}
