//! HTCondor's jobs from their ads to a plan. Scripts stand in for its tools.

use serde_json::{Value, json};

use crate::support::*;

/// 2026-01-13T00:00:00Z
const START: i64 = 1_768_262_400;

fn ad(id: u32, submitter: &str, cores: u32, more: Value) -> String {
    let mut ad = json!({
        "GlobalJobId": format!("nemo#{id}.0#1"), "AccountingGroup": submitter, "RequestCpus": cores,
        "JobStatus": 4, "JobCurrentStartDate": START, "CompletionDate": START + 3_600,
        "RemoteWallClockTime": 3_600,
    });
    ad.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    format!("{ad}\n")
}

/// The core-hours of the four groups, which a plan, a published file and a report must agree on.
fn core_hours(site: &Site) -> [u64; 4] {
    let hours = |usage: Ran| {
        let groups = usage.exits(0).json()["rules"][0]["groups"].take();
        GROUPS.map(|group| groups[group].as_f64().unwrap_or(0.0) as u64 / 3_600)
    };
    let planned = hours(site.on_ledger("usage --format json"));
    let report = site
        .run("report --policy policy --ledger ledger.db --month 2026-01 --by group --format csv");
    let report = report.exits(0).stdout.replace('"', "");
    let mut rows = report.lines().map(|line| Vec::from_iter(line.split(',')));
    let column = rows.next().unwrap().iter().position(|name| *name == "core_hours").unwrap();
    let rows = Vec::from_iter(rows);
    let reported = |group| {
        rows.iter().find(|row| row.contains(&group)).map_or(0, |row| row[column].parse().unwrap())
    };
    assert_eq!(GROUPS.map(reported), planned);
    planned
}

#[test]
fn groups_are_matched_as_the_negotiator_does_and_stored_as_they_came() {
    let jobs = [
        ("ATLHER.al", 1),
        ("atlher.al", 2),
        ("AtlJak.unlisted.bo", 4),
        ("atlsch", 8),
        ("atlpr2.al", 16),
    ];
    let ads: String =
        jobs.iter().zip(1..).map(|((name, cores), id)| ad(id, name, *cores, json!({}))).collect();
    let site = Site::with(&policy(&[PRIORITIES]), &ads);
    assert_eq!(core_hours(&site), [3, 4, 0, 0]);
    assert_eq!(site.exported()[0]["meta"]["group_id"], json!(["ATLHER"]));
}

#[test]
fn case_counts_for_other_records_unless_their_cluster_is_a_pool() {
    let rows = "group_id,site_id,cores,start_time,stop_time\n\
        ATLHER,nemo,1,2026-01-13,2026-01-14\natljak.sub,nemo,2,2026-01-13,2026-01-14\n";
    for (kind, hours) in [("", [0; 4]), ("kind: slurm", [0; 4]), ("kind: htcondor", [24, 48, 0, 0])]
    {
        let policy = policy(&[PRIORITIES]).replace("nemo: {}", &format!("nemo: {{{kind}}}"));
        assert_eq!(core_hours(&Site::with(&policy, rows)), hours, "{kind}");
    }
}

#[test]
fn a_job_in_several_dumps_counts_once_in_any_order() {
    let unfinished = |status: u32, start: i64, wall: u32| {
        let changes = json!({
            "JobStatus": status, "CompletionDate": 0, "JobCurrentStartDate": start,
            "RemoteWallClockTime": wall, "EnteredCurrentStatus": start + 600,
        });
        ad(1, "atlher.al", 2, changes)
    };
    let (running, held) = (unfinished(2, START - 7_200, 0), unfinished(5, START - 7_200, 600));
    let (again, done) =
        (unfinished(2, START, 600), ad(1, "atlher.al", 2, json!({"RemoteWallClockTime": 4_200})));
    for dumps in [
        [&running, &held, &again, &done],
        [&done, &again, &held, &running],
        [&held, &done, &done, &held],
    ] {
        let site = Site::new();
        for dump in dumps {
            site.write("ads", dump);
            site.run("import ads --ledger ledger.db").exits(0).says("0 skipped");
        }
        assert_eq!(
            Vec::from_iter(site.exported().iter().map(|one| one["runtime"].clone())),
            [4_200]
        );
    }
}

fn collecting(keys: &str, history: &str) -> Site {
    let site = Site::collector("ledger.db", &format!("kind: htcondor, site_id: nemo, {keys}"));
    site.script("condor_q", "");
    site.script("condor_history", "echo \"$@\" > asked; cat history");
    site.write("history", history);
    site
}

#[test]
fn fields_are_found_in_nested_ads_and_picked_by_patterns() {
    let keys = r"meta: {
          vo: {field: X509UserProxyFirstFQAN, regex: '^/([^/]+)'},
          rack: MachineAttrApelSpecs0.Place.Rack,
          hall: [{value: north, only_if: {field: LastRemoteHost, regex: '@n'}}, {value: south}]},
        scores: [
          {name: HEPscore23, field: MachineAttrApelSpecs0.hepscore23},
          {name: HS06, field: MachineAttrApelSpecs0, regex: 'HEPSPEC = ([0-9.]+)'},
          {name: Cheap, value: 1, only_if: {field: LastRemoteHost, regex: '@s'}}]";
    let more = |specs: Value| json!({"X509UserProxyFirstFQAN": "/atlas/Role=pilot", "LastRemoteHost": "slot1@n1", "MachineAttrApelSpecs0": specs});
    let written = r#"[ HEPSPEC = 14.37; HEPscore23 = 12.5; Place = [ Rack = "r;]7" ] ]"#;
    let nested = json!({"HEPSPEC": 14.37, "HEPscore23": 12.5, "Place": {"Rack": "r;]7"}});
    let as_long = |ad: String| {
        let ad: Value = serde_json::from_str(&ad).unwrap();
        let lines =
            ad.as_object().unwrap().iter().map(|(name, value)| format!("{name} = {value}\n"));
        lines.collect::<String>().replace("null", &written.replace("; ", ";\n  "))
    };
    let [object, text, none] =
        [nested, json!(written), Value::Null].map(|specs| ad(1, "a.b", 1, more(specs)));
    for history in [object, text, as_long(none)] {
        let site = collecting(keys, &history);
        assert_eq!(site.operate("collect htcondor --once").exits(0).stderr, "");
        let record = &site.exported()[0];
        let meta = ["vo", "rack", "hall"].map(|key| record["meta"][key][0].clone());
        assert_eq!(meta, ["atlas", "r;]7", "north"], "{history}");
        let scores =
            json!([{"name": "HEPscore23", "value": 12.5}, {"name": "HS06", "value": 14.37}]);
        assert_eq!(record["components"][0]["scores"], scores, "{history}");
        assert!(site.read("asked").contains(",MachineAttrApelSpecs0,"));
        assert!(site.read("asked").contains("-scanlimit 2000000000"), "or it stops at 50,000 ads");
    }
}

#[test]
fn a_faulty_mapping_is_refused_at_its_key() {
    for (keys, fault) in [
        ("meta: {vo: {field: A, regex: '('}}", "not a valid regular expression"),
        (
            "meta: {vo: [{value: a, only_if: {field: A, regex: '('}}]}",
            "not a valid regular expression",
        ),
        ("meta: {vo: {}}", "the meta value has no source"),
        ("meta: {vo: {feild: A}}", "feild"),
        ("scores: [{name: S, value: 1, regex: x}]", "there is no field to look for this in"),
    ] {
        collecting(keys, "").operate("collect htcondor --once").exits(1).says(fault);
    }
}

#[test]
fn a_field_that_no_job_has_is_named_once() {
    let site = collecting(
        "meta: {vo: VoNmae, note: Note}, scores: [{name: S, field: Note, regex: '[0-9]+'}]",
        "",
    );
    let poll = |history: &str| {
        site.write("history", history);
        site.operate("collect htcondor --once").exits(0).stderr
    };
    assert_eq!(poll(""), "", "no job, so nothing is known");
    let first = ad(1, "a.b", 1, json!({"Note": "x"}));
    let said = poll(&first);
    assert!(said.contains("no job so far has the field VoNmae"), "{said}");
    assert!(
        said.contains("a field Note that matches `[0-9]+`") && said.lines().count() == 2,
        "{said}"
    );
    assert_eq!(poll(&(ad(2, "a.b", 1, json!({})) + &first)).matches("no job so far").count(), 0);
}

#[test]
fn doctor_shows_a_sample_job_and_changes_nothing() {
    let keys = "meta: {vo: VoNmae}, scores: [{name: HEPscore23, value: 12.5}]";
    let site = collecting(keys, &ad(1, "ATLHER.al", 8, json!({"RemoteUserCpu": 0})));
    site.write("policy/lab.yaml", policy(&[]));
    site.write("host.yaml", site.read("host.yaml") + "policy: {dir: policy}\n");
    let ran = site.operate("doctor").exits(0).says("collector htcondor nemo");
    let ran = ran
        .says("condor-nemo#1.0#1 has group_id ATLHER")
        .says("Cores 8 (HEPscore23 12.5), TotalCPU 0");
    ran.says("counts for atlher on nemo").says("no job so far has the field VoNmae");
    assert!(!site.path("state").exists() && !site.path("ledger.db").exists());
    site.write("history", ad(1, "nobody.al", 8, json!({})));
    site.operate("doctor").exits(0).says("counts for no group of the policy");
    site.write("history", "");
    site.operate("doctor").exits(0).says("shows no job of the last");
    site.script("condor_q", "echo no such schedd >&2; exit 1");
    site.operate("doctor").exits(1).says("no such schedd");
}
