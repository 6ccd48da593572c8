//! An administrator's files, ours and those of other programs.

use std::path::Path;

use fairsync_engine::config::HostConfig;
use fairsync_engine::openstack::{CloudEntry, Login};
use fairsync_engine::source::git::trusted_keys;
use fairsync_engine::{Error, convert, web};
use fairsync_policy::document::read_plain;

use super::{Target, scratch, text};
use crate::seeds::Seed::{Files, Manual, Text};

const HOST: &str = "site: s\nledger: ledger.db\n";

pub const TARGETS: &[Target] = &[
    Target {
        name: "host_config",
        run: host_config,
        seeds: &[
            Files("packaging", "fairsync.yaml"),
            Manual { start: "site:", after: "" },
            Manual { start: "throttling:", after: HOST },
            Manual { start: "report:", after: HOST },
            Manual { start: "apel: {", after: HOST },
        ],
        sources: &["schemas/host.schema.json", "reconciler/engine/src/config"],
    },
    Target {
        name: "clouds",
        run: clouds,
        seeds: &[
            Text(
                "clouds:\n  c:\n    cacert: ca.pem\n    verify: true\n    auth: {auth_url: 'https://k.example:5000/v3', username: u, password: p, project_name: n}\n",
            ),
            Text(
                "clouds: {c: {auth_url: 'http://[::1]/', application_credential_id: i, application_credential_secret: s}}",
            ),
        ],
        sources: &["reconciler/targets/src/openstack"],
    },
    Target {
        name: "allowed_signers",
        run: allowed_signers,
        seeds: &[Text(
            "# keys\nops@example.org namespaces=\"git\" ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA note\n",
        )],
        sources: &["reconciler/sources/src/git/signature.rs"],
    },
    Target {
        name: "plugin_config",
        run: plugin_config,
        seeds: &[
            Files("tests/support/apel-plugin.yaml", ""),
            Text(
                "auditor: {addr: a.example, port: 8000}\nduration: 1209600\nfrequency: 3600\nmin_priority: 1\nmax_priority: 65533\n\
                 components: {Cores: HEPSPEC}\ngroup_mapping: {g1: [part1, x], g2: [part2, y]}\ncomputation_mode: FullSpread\n\
                 tls_config: {use_tls: true, ca_cert_path: ca.pem}\n\
                 commands: ['scontrol update PartitionName={1} PriorityJobFactor={priority}', 'set {2} {priority}']\n",
            ),
        ],
        sources: &["reconciler/convert/src"],
    },
];

fn host_config(input: &[u8]) -> Option<()> {
    match HostConfig::parse(Path::new("/host/fairsync.yaml"), input) {
        Ok(config) => {
            assert!(!config.site.is_empty() && config.state_dir.is_absolute());
            assert!(config.warnings.iter().all(|warning| !warning.is_error()));
            Some(())
        }
        Err(Error::Config(problems)) => {
            assert!(problems.iter().any(|problem| problem.is_error()));
            problems.iter().for_each(|problem| drop(problem.render()));
            None
        }
        Err(other) => panic!("an error without a place: {other}"),
    }
}

fn clouds(input: &[u8]) -> Option<()> {
    let file = scratch().join("clouds.yaml");
    std::fs::write(&file, input).unwrap();
    let entry = CloudEntry { name: "c".to_owned(), file: Some(file), first_directory: scratch() };
    let login = Login::new(&entry.read().ok()?).ok()?;
    assert!(web::is_protected(&login.keystone.url), "{}", login.keystone.url);
    Some(())
}

fn allowed_signers(input: &[u8]) -> Option<()> {
    let keys = trusted_keys(text(input)?).ok()?;
    let lines: Vec<String> = keys.iter().map(|key| key.to_openssh().unwrap()).collect();
    assert_eq!(trusted_keys(&lines.join("\n")), Ok(keys));
    Some(())
}

/// No text of the plugin's may break out of its place in the YAML that is written.
fn plugin_config(input: &[u8]) -> Option<()> {
    let file = scratch().join("plugin.yaml");
    std::fs::write(&file, input).unwrap();
    let converted = convert::plugin(&file, "lab").ok()?;
    for written in [converted.policy, converted.host] {
        assert_eq!(read_plain(&written).unwrap()["site"], "lab");
    }
    Some(())
}
