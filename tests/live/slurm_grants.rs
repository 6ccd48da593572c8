//! One grant on two real Slurms.

use crate::own_slurm::OwnSlurm;
use crate::support::daemon::DIRECTORY;
use crate::support::*;

const JOB: &str = "sbatch --parsable -A hep -p atlher -o /dev/null -c 4";

#[test]
fn a_grant_spent_on_both_lowers_the_qos_or_blocks_on_both_until_a_refund() {
    let start = |name, port| OwnSlurm::named(name, port, "", "");
    let labs = std::thread::scope(|both| {
        let started = [("east", 27_720), ("west", 27_750)]
            .map(|(name, port)| both.spawn(move || start(name, port)));
        started.map(|lab| lab.join().unwrap())
    });
    let cluster = |lab: &OwnSlurm| {
        format!("{{slurm_conf: {}, allow: [accounts]}}", lab.0.path("slurm.conf").display())
    };
    let site = Site::host(
        DIRECTORY,
        &format!("clusters: {{east: {}, west: {}}}", cluster(&labs[0]), cluster(&labs[1])),
    );
    site.write("records", lent([1; 4]));
    site.operate("import records").exits(0);
    let apply = |grants: &str, when_spent: &str| {
        site.write("policy/lab.yaml", format!(
            "version: 1\nsite: lab\ngroups: {{hep: {{members: [root], qos: [normal, low], default_qos: normal, grants: [{grants}]}}}}
clusters: {{east: {{kind: slurm}}, west: {{kind: slurm}}}}
rules: [{{name: accounts, kind: accounts, target: [east, west]}}, {{name: bank, kind: grants, target: [east, west], when_spent: {when_spent}}}]"
        ));
        site.operate("apply").exits(0);
        site.operate("plan --detailed-exitcode").exits(0);
    };
    let spend = |lab: &OwnSlurm| {
        let job = lab.sh(&format!("{JOB} -W --wrap 'sleep 2'"));
        let dump = format!(
            "TZ=UTC sacct -X -P -j {} -o Cluster,JobID,JobIDRaw,Account,User,State,Start,End,AllocCPUS",
            job.trim()
        );
        eventually("the job is accounted", || lab.sh(&dump).contains("COMPLETED"));
        site.write("records", lab.sh(&dump));
        site.operate("import records").exits(0);
        site.operate("statement hep --offline --format json").json()["used"].as_f64().unwrap()
    };
    let all_get = |qos: &str| {
        let of_new_job =
            format!("job=$({JOB} -H --wrap true) || exit 0; squeue -h -j $job -o %q; scancel $job");
        labs.iter().for_each(|lab| eventually(qos, || lab.sh(&of_new_job).trim() == qos));
    };
    let grant = |hours: f64| format!("{{hours: {hours:.6}, from: 2026-01-01}}");
    labs.iter().for_each(|lab| drop(lab.sh("sacctmgr -i add qos low")));
    apply(&grant(1.0), "{qos: low}");
    all_get("normal");
    let barely = grant(spend(&labs[0]) + 0.000_5);
    apply(&barely, "{qos: low}");
    all_get("normal");
    spend(&labs[1]);
    apply(&barely, "{qos: low}");
    all_get("low");
    let refunded = format!("{barely}, {{hours: 1, from: 2026-01-01, reason: outage}}");
    apply(&refunded, "{qos: low}");
    all_get("normal");

    let submit = || labs[1].sh(&format!("{JOB} --wrap 'sleep 600'"));
    let state = |job: &str| labs[1].sh(&format!("squeue -h -j {} -o '%T %r'", job.trim()));
    let running = submit();
    eventually("it runs", || state(&running).starts_with("RUNNING"));
    apply(&barely, "block");
    eventually("the controller has the limit", || {
        labs[1].sh("scontrol show assoc_mgr accounts=hep flags=assoc").contains("GrpTRES=cpu=0")
    });
    let blocked = submit();
    eventually("it waits", || state(&blocked) == "PENDING AssocGrpCpuLimit\n");
    site.operate("statement hep").exits(0).says("which grants lower when they are spent");
    assert!(state(&running).starts_with("RUNNING"));
    apply(&refunded, "block");
    eventually("it starts", || state(&blocked).starts_with("RUNNING"));
}
