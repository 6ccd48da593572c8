use serde_json::json;

use crate::support::*;

const SACCT: &str = "Cluster|JobID|Account|NCPUS|Start|End|Elapsed|TotalCPU|State\n";
const RUNNING: &str = "nemo|1|atlher|4|2026-01-10T00:00:00|Unknown|00:10:00|00:00:00|RUNNING\n";
const ENDED: &str =
    "nemo|1|atlher|4|2026-01-10T00:00:00|2026-01-11T00:00:00|1-00:00:00|30:00.500|COMPLETED\n";

fn used(site: &Site) -> serde_json::Value {
    site.on_ledger("usage --format json").exits(0).json()["rules"][0]["groups"]["atlher"].clone()
}

#[test]
fn a_job_seen_in_several_polls_counts_once() {
    let site = Site::with(&policy(&[PRIORITIES]), &format!("{SACCT}{RUNNING}"));
    assert_eq!(used(&site), 5 * 345_600);
    site.write("later", format!("{SACCT}{ENDED}{}", ENDED.replace("|1|", "|1.batch|")));
    site.run("import later --ledger ledger.db")
        .exits(0)
        .says("a job step")
        .says("later:3")
        .says("0 new, 0 repeated, 1 skipped, 1 updated");
    site.run("import later records --ledger ledger.db")
        .exits(0)
        .says("0 new, 2 repeated, 1 skipped");
    assert_eq!(used(&site), 345_600);
}

#[test]
fn the_policy_says_whether_allocated_or_cpu_time_counts() {
    let cpu_time = format!("{PRIORITIES}, measure: {{component: TotalCPUms, cumulative: true}}");
    let site = Site::with(
        &policy(&[&cpu_time]).replace("nemo: {}", "nemo: {weight: 0.001}"),
        &format!("{SACCT}{ENDED}"),
    );
    assert_eq!(used(&site), 1_800.5);
}

#[test]
fn a_malformed_file_changes_nothing() {
    let site = Site::with(&policy(&[PRIORITIES]), &lent([1; 4]));
    site.write("good", lent([2; 4]));
    site.write(
        "bad",
        lent([3; 4])
            + &"atlher,nemo,1,2026-01-13,2026-01-14\n".repeat(3_000)
            + "atlher,nemo,many,2026-01-13,\n",
    );
    site.run("import good bad --ledger ledger.db").exits(1).says("bad, line 3006: cores `many`");
    assert_eq!(used(&site), 86_400);
}

#[test]
fn other_content_under_a_known_id_is_skipped_unless_replaced() {
    let site = Site::with(&policy(&[PRIORITIES]), &format!("{SACCT}{ENDED}"));
    site.write("mended", format!("{SACCT}{}", ENDED.replace("|4|", "|2|")));
    assert_eq!(site.run("import mended --ledger ledger.db --json").json()["skipped"], 1);
    assert_eq!(used(&site), 345_600);
    site.run("import mended --ledger ledger.db --replace").exits(0);
    assert_eq!(used(&site), 172_800);
}

#[test]
fn gzip_on_standard_input_serves_as_records() {
    let site = Site::new();
    site.write("policy/lab.yaml", policy(&[PRIORITIES]));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut gzip, lent([1, 2, 0, 0]).as_bytes()).unwrap();
    site.write("packed", gzip.finish().unwrap());
    let mut command =
        site.command(&format!("usage --policy policy --records - --at {AT} --format json"));
    let ran = Ran::from(
        command.stdin(std::fs::File::open(site.path("packed")).unwrap()).output().unwrap(),
    );
    assert_eq!(
        ran.json()["rules"][0]["groups"],
        json!({"atlher": 86_400, "atljak": 172_800, "atlpr": 0, "atlsch": 0})
    );
}
