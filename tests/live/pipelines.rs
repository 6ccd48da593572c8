//! The shipped pipelines, played step by step with their own commands. The forge is a test double.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::daemon::{SLURM, shows};
use crate::lab::Lab;
use crate::support::daemon::*;
use crate::support::forge::{Forge, Kind};
use crate::support::web::Server;
use crate::support::*;
use crate::tools::tool;

/// Runs a script as a runner would: in `checkout`, with fairsync, and with no way to Slurm.
fn run_step(site: &Site, script: &str, variables: &[(&str, String)]) -> Ran {
    ["scontrol", "sacctmgr"].iter().for_each(|client| {
        site.script(&format!("runner/{client}"), "echo no cluster here >&2; exit 1")
    });
    let binary = Path::new(env!("CARGO_BIN_EXE_fairsync")).parent().unwrap();
    let path = format!(
        "{}:{}:{}",
        site.path("bin/runner").display(),
        binary.display(),
        std::env::var("PATH").unwrap()
    );
    let mut shell = Command::new("bash");
    shell
        .args(["-eo", "pipefail", "-c", script])
        .current_dir(site.path("checkout"))
        .env_clear()
        .env("PATH", path)
        .env("HOME", site.path(""));
    shell.envs(variables.iter().cloned()).output().unwrap().into()
}

fn template(site: &Site, name: &str) -> Value {
    serde_saphyr::from_str(&site.read(&format!("checkout/{name}"))).unwrap()
}

/// Runs every job of the pipeline on the branch `change`, and gives their exit codes.
fn pipeline(site: &Site, forge: &Forge, settings: &[(&'static str, String)]) -> Vec<i32> {
    let _ = std::fs::remove_dir_all(site.path("checkout"));
    let clone = |flags: &str| {
        site.git(&format!(
            "clone -q {flags} file://{} ../checkout",
            site.path("remote.git").display()
        ))
    };
    let mut variables = forge.variables();
    let has_ledger = settings.iter().any(|(name, _)| *name == "FAIRSYNC_LEDGER");
    let shown = |ran: Ran| {
        eprintln!("{}{}", ran.stdout, ran.stderr);
        ran.code
    };
    if forge.kind == Kind::Gitlab {
        clone("--depth=1 --branch change");
        variables.push(("CI_MERGE_REQUEST_DIFF_BASE_SHA", site.git("rev-parse main")));
        variables.extend_from_slice(settings);
        let file = template(site, ".gitlab-ci.yml");
        let lines = |list: &Value| {
            list.as_array()
                .unwrap()
                .iter()
                .map(|line| line.as_str().unwrap().to_owned() + "\n")
                .collect::<String>()
        };
        let job = |name: &str| {
            shown(run_step(
                site,
                &(lines(&file["default"]["before_script"]) + &lines(&file[name]["script"])),
                &variables,
            ))
        };
        let codes = vec![job("validate"), job("preview")];
        if has_ledger {
            job("backtest");
        }
        return codes;
    }
    for line in [
        "checkout -q -B merge main",
        "merge -q --no-ff -m merge change",
        "push -q --force origin merge",
        "checkout -q change",
    ] {
        site.git(line);
    }
    clone("--depth=2 --branch merge");
    variables.retain(|(name, _)| *name != "GITHUB_TOKEN");
    variables.push(("GITHUB_STEP_SUMMARY", site.path("summary").display().to_string()));
    let file = template(site, ".github/workflows/fairsync.yml");
    let steps = file["jobs"]["review"]["steps"].as_array().unwrap();
    let step = |step: &Value| {
        let declared = [&file, step].into_iter().filter_map(|part| part["env"].as_object());
        let declared = declared.flatten().map(|(name, expression)| {
            let expression = expression.as_str().unwrap();
            let set = settings.iter().find(|(key, _)| expression.contains(&format!(".{key} ")));
            let unset = if expression.contains("github.token") { "t0k" } else { "" };
            (name.as_str(), set.map_or(unset, |(_, value)| value).to_owned())
        });
        shown(run_step(
            site,
            step["run"].as_str().unwrap(),
            &variables.iter().cloned().chain(declared).collect::<Vec<_>>(),
        ))
    };
    let runs = |step: &&Value| step["run"].is_string() && (has_ledger || step["id"] != "backtest");
    let codes: Vec<i32> = steps.iter().filter(runs).map(step).collect();
    assert_eq!(codes[0], 0, "the step that installs");
    // A backtest that fails stops nothing.
    codes[1..3].to_vec()
}

fn from_branch_to_cluster(kind: Kind) {
    let (lab, forge) = (Lab::take(), Forge::start(kind));
    let site = Site::host(
        "git: remote.git, branch: main, poll: 1s",
        &format!(
            "publish: {{file: published.json}}\nhttp: {{listen: '127.0.0.1:0', auth: {{tokens: [{{name: ci, token: {{file: token}}}}]}}}}\n{SLURM}"
        ),
    );
    site.write("token", "the-readers-token-0123456789");
    site.git("status");
    site.run("init work --site lab").exits(0);
    let before = policy(&[&PRIORITIES.replace("65535", "10000")]);
    site.write("work/lab.yaml", &before);
    let long_ago = fairsync_model::now().timestamp() - 10 * 86_400;
    site.write(
        "records",
        lent_lately([1, 2, 3, 4]) + &format!("atlher,nemo,10,{long_ago},{}\n", long_ago + 86_400),
    );
    site.operate("import records").exits(0);
    site.push_all("");
    let daemon = site.start();
    shows(&lab, [5500, 1001, 1501, 2001]);
    eventually("the site has published", || {
        site.read("published.json").contains("\"atlher\":5500")
    });
    let file = site.path("published.json");
    let web =
        Server::start(move |_| Some(("200 OK".into(), std::fs::read_to_string(&file).unwrap())));
    let snapshots = [
        ("FAIRSYNC_SNAPSHOTS", format!("http://{}/lab.json", web.address)),
        ("FAIRSYNC_FAIL_ON", "release".to_owned()),
    ];

    site.git("checkout -q -b change");
    site.write("work/lab.yaml", before.replace("14d", "7"));
    site.push_all("");
    assert_eq!(pipeline(&site, &forge, &snapshots), [1, 1]);
    assert!(forge.ours()[0].contains("takes a duration with a unit"));
    site.write("work/lab.yaml", before.replace("14d", "7d"));
    site.push_all("");
    assert_eq!(pipeline(&site, &forge, &snapshots), [0, 0]);
    let [comment] = &forge.ours()[..] else { panic!("not one comment: {:?}", forge.ours()) };
    assert!(
        comment.contains("window 14d → 7d") && comment.contains("The order changes"),
        "{comment}"
    );
    let column = |comment: &str| {
        GROUPS.map(|group| {
            let row =
                comment.lines().find(|line| line.starts_with(&format!("| `{group}` |"))).unwrap();
            row.split('|').nth(4).unwrap().trim().parse().unwrap()
        })
    };
    let promised: [u32; 4] = column(comment);
    assert_eq!((lab.factors(), promised), ([5500, 1001, 1501, 2001], [1001, 2001, 3001, 4001]));

    // The same from the daemon itself, with no published file.
    let mut served = vec![("FAIRSYNC_LEDGER", format!("http://{}", daemon.address()))];
    assert_eq!(pipeline(&site, &forge, &served), [0, 1]);
    served.push(("FAIRSYNC_TOKEN", site.read("token")));
    assert_eq!(pipeline(&site, &forge, &served), [0, 0]);
    assert!(forge.ours()[0].contains("3001"), "{}", forge.ours()[0]);
    // These records have no submit times.
    for (page, words) in [("backtest", "atlher"), ("forecast", "there is no forecast")] {
        assert!(site.read(&format!("checkout/{page}.html")).contains(words), "{page}");
    }
    assert!(forge.ours()[0].contains("Simulated: "), "{}", forge.ours()[0]);
    served.push(("FAIRSYNC_SNAPSHOTS", format!("{}/api/v1/snapshot", served[0].1)));
    assert_eq!(pipeline(&site, &forge, &served), [0, 0]);
    assert_eq!(column(&forge.ours()[0]), promised);

    for line in ["checkout -q main", "merge -q --no-ff -m merge change", "push -q origin main"] {
        site.git(line);
    }
    site.has_applied(&site.git("rev-parse HEAD"));
    assert_eq!(lab.factors(), promised);
}

#[test]
fn slurm_gets_what_the_gitlab_comment_showed() {
    from_branch_to_cluster(Kind::Gitlab);
}

#[test]
fn slurm_gets_what_the_github_comment_showed() {
    from_branch_to_cluster(Kind::Github);
}

#[test]
fn a_fork_installs_from_the_address_in_the_pipelines_own_file() {
    let site = Site::new();
    site.run("init checkout").exits(0);
    site.write("download", "#!/bin/sh\necho downloaded\n");
    let (github, gitlab) =
        (template(&site, ".github/workflows/fairsync.yml"), template(&site, ".gitlab-ci.yml"));
    assert!(!github["jobs"].to_string().contains("vars."), "a step would miss it in a fork");
    for (settings, install) in [
        (&github["env"], &github["jobs"]["review"]["steps"][1]["run"]),
        (&gitlab["variables"], &gitlab["default"]["before_script"][0]),
    ] {
        let place = settings["FAIRSYNC_URL"].as_str().unwrap();
        assert!(["", "${{ vars.FAIRSYNC_URL || '' }}"].contains(&place), "{place}");
        let script = format!("PATH=/usr/bin:/bin\n{}\n$bin/fairsync", install.as_str().unwrap());
        let run = |url: String| {
            let home = site.path("").display().to_string();
            let paths = [("GITHUB_PATH", format!("{home}/path")), ("TMPDIR", home)];
            run_step(&site, &script, &[&paths[..], &[("FAIRSYNC_URL", url)]].concat())
        };
        run(String::new()).says("write where the fairsync binary is at the top of");
        run(format!("file://{}", site.path("download").display())).exits(0).says("downloaded");
    }
}

#[test]
fn actionlint_accepts_the_workflow_and_pre_commit_runs_the_hook() {
    let site = Site::new();
    site.run("init checkout --owner @org/admins").exits(0);
    assert!(site.read("checkout/CODEOWNERS").ends_with("\n* @org/admins\n"));
    let actionlint = tool("bin/actionlint");
    run_step(
        &site,
        &format!("git init -q; git add -A; {}; pre-commit run", actionlint.display()),
        &[],
    )
    .exits(0)
    .says("Passed");
    run_step(&site, "echo 'oops: 1' >> example.yaml; git add -A; pre-commit run", &[])
        .exits(1)
        .says("unknown key `oops`");
}

#[test]
fn the_first_plan_after_init_from_slurm_is_empty() {
    let (_lab, site) = (Lab::take(), Site::new());
    sh("scontrol update PartitionName=atljak PriorityJobFactor=321 PriorityTier=3");
    sh("sacctmgr -i modify account where name=atlsch cluster=lab set fairshare=12 GrpTRES=cpu=99");
    sh("sacctmgr -i modify account where name=atlpr cluster=lab set fairshare=parent");
    site.run("init repo --from-slurm").exits(0).says("qos.priority of normal (0) is left out");
    site.run("validate repo --strict").exits(0);
    let plan = site.run("plan --policy repo --detailed-exitcode --format json").exits(0);
    assert!(plan.column("desired").as_array().unwrap().contains(&"parent".into()));
    assert!(
        [321, 3, 12, 99].iter().all(|value| plan
            .column("desired")
            .as_array()
            .unwrap()
            .contains(&(*value).into()))
    );
}
