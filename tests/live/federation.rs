//! Two further clusters beside the lab's, in a federation whose clients show both.

use std::process::{Command, Stdio};

use crate::lab::Lab;
use crate::support::*;

/// Before 23.02, sinfo lists a cloud node that is powered down only under `PrivateData=cloud`.
const FEDERATED_WITH_A_CLOUD: &str = "FederationParameters=fed_display\nPrivateData=cloud
SuspendProgram=/bin/true\nResumeProgram=/bin/true
NodeName=cloud1 NodeAddr=127.0.0.1 Port=1 CPUs=64 State=CLOUD
PartitionName=burst Nodes=cloud1 SuspendTime=600\n";

/// A controller and a node of its own, with the lab's slurmdbd.
struct Member {
    name: &'static str,
    slurm_conf: String,
    daemons: Vec<Process>,
}

impl Member {
    /// It takes the lab's spare ports from `offset` on.
    fn start(site: &Site, name: &'static str, offset: u16) -> Self {
        let lab = std::fs::read_to_string(std::env::var("SLURM_CONF").unwrap()).unwrap();
        let home = site.path(name).display().to_string();
        let line = |line: &str| match line.split_once('=').unwrap() {
            ("ClusterName", _) => format!("ClusterName={name}\n"),
            (key @ ("SlurmctldPort" | "SlurmdPort"), port) => {
                format!("{key}={}\n", port.parse::<u16>().unwrap() + offset)
            }
            (key, _) if ["Location", "SpoolDir", "File"].iter().any(|end| key.ends_with(end)) => {
                format!("{key}={home}/{key}\n")
            }
            _ => line.replace("node1", name) + "\n",
        };
        let text = lab.lines().filter(|line| !line.is_empty()).map(line).collect::<String>()
            + FEDERATED_WITH_A_CLOUD;
        site.write(&format!("{name}/slurm.conf"), text);
        sh(&format!("mkdir {home}/StateSaveLocation {home}/SlurmdSpoolDir"));
        let mut member =
            Self { name, slurm_conf: format!("{home}/slurm.conf"), daemons: Vec::new() };
        sh(&format!("sacctmgr -i add cluster {name}"));
        for arguments in
            [&["/usr/sbin/slurmctld", "-D"][..], &["/usr/sbin/slurmd", "-D", "-N", name]]
        {
            let mut daemon = Command::new(arguments[0]);
            daemon.args(&arguments[1..]).env("SLURM_CONF", &member.slurm_conf);
            member
                .daemons
                .push(Process(daemon.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()));
        }
        let state = || member.says("sinfo --local -h -p atlher -o %T");
        eventually("its node is up", || state().trim() == "idle");
        member
    }

    fn says(&self, line: &str) -> String {
        let mut client = Command::new("env");
        Ran::from(
            client.args(line.split(' ')).env("SLURM_CONF", &self.slurm_conf).output().unwrap(),
        )
        .stdout
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.says("sacctmgr -i delete federation both");
        self.says("scontrol shutdown");
        eventually("its daemons have ended", || {
            self.daemons.iter_mut().all(|daemon| daemon.0.try_wait().unwrap().is_some())
        });
        sh(&format!("sacctmgr -i delete cluster {}", self.name));
    }
}

#[test]
fn a_siblings_jobs_and_nodes_are_not_ours_nor_is_an_absent_cloud_node() {
    let (_lab, homes) = (Lab::take(), Site::new());
    let (ours, sibling) = (Member::start(&homes, "left", 4), Member::start(&homes, "right", 6));
    sh("sacctmgr -i add federation both clusters=left,right");
    // sacct shows a sibling's job only if it was submitted within the federation.
    for member in [&ours, &sibling] {
        eventually("sinfo shows both", || {
            let nodes = member.says("sinfo -h -N");
            nodes.contains("left") && nodes.contains("right")
        });
        member
            .says(&format!("sbatch -M {} -p atlher -A root -o /dev/null --wrap true", member.name));
    }
    let ended = || ours.says("sacct -aXnP -S now-1hour -E now -s CD -o Cluster");
    eventually("sacct shows both", || ended().lines().count() == 2);

    let keys = format!("kind: slurm, site_id: bfg, backlog: 1h, slurm_conf: {}", ours.slurm_conf);
    let site = Site::collector("ledger.db", &keys);
    site.operate("collect slurm --once").exits(0).says("1 record sent");
    assert!(site.exported()[0]["record_id"].as_str().unwrap().starts_with("slurm-left-"));

    let rule = "kind: fixed, set: account.max_cores, total: pool, shares: {atlher: 1, atljak: 1, atlsch: 1, atlpr: 1}";
    site.write("policy/lab.yaml", policy(&[rule]));
    let snapshot =
        site.command("snapshot --policy policy").env("SLURM_CONF", &ours.slurm_conf).output();
    assert_eq!(ours.says("sinfo --local -h -p burst -o %C").trim(), "0/64/0/64");
    let own: u32 = ours.says("sinfo --local -h -p atlher -o %c").trim().parse().unwrap();
    assert_eq!(
        Ran::from(snapshot.unwrap()).exits(0).json()["snapshot"]["clusters"]["bfg"]["pool_cores"],
        own
    );
}
