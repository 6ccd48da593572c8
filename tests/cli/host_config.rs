use crate::support::*;

const VALID: &str = "\
site: lab
ledger: ledger.db
policy: {git: 'https://git.example.org/policy.git', branch: main}
interval: 1h
mode: apply
http: {listen: '127.0.0.1:8000', auth: none}
clusters:
  bfg: {allow: [partition.priority_job_factor]}
";

fn validate(text: &str, flags: &str) -> Ran {
    let site = Site::new();
    site.write("host.yaml", text);
    site.run(&format!("validate --config host.yaml {flags}"))
}

#[test]
fn one_mistake_gives_one_error_at_its_line() {
    validate(VALID, "--strict").exits(0);
    let allow = "allow: [partition.priority_job_factor]";
    for (old, new, line, message) in [
        ("interval", "intervall", 4, "unknown key `intervall`, did you mean `interval`?"),
        ("1h", "3600", 4, "takes a duration with a unit"),
        ("apply", "dryrun", 5, "`mode` cannot be `dryrun`"),
        (", auth: none", "", 6, "`auth` is missing"),
        ("auth: none", "auth: basic", 6, "`auth` takes `none`, or a map"),
        ("127.0.0.1:8000", "8000", 6, "`8000` is not an address"),
        ("branch: main", "branch: main, tag: v1", 3, "`branch` has no meaning beside `tag`"),
        ("branch: main", "commit: 9f2c", 3, "this cannot name a commit"),
        ("branch: main", "branch: 'a*'", 3, "this cannot name a branch"),
        ("branch: main", "ssh_key: key", 3, "`ssh_key` has no meaning for an HTTPS remote"),
        ("branch: main", "dir: policy", 3, "`dir` has no meaning beside `git`"),
        ("branch: main", "token: {file: a, env: B}", 3, "a secret has one source"),
        ("job_factor", "jobfactor", 8, "has no setting `partition.priority_jobfactor`"),
        (allow, "allow: [{set: qos.priority, min: 9, max: 1}]", 8, "`min` is above `max`"),
        (allow, "allow: [{set: qos.priority, object: [a]}]", 8, "did you mean `objects`?"),
        (allow, "timeout: 5s", 8, "`allow` is missing"),
        (
            allow,
            "allow: [], settings: {a: {observe: 'show -a', apply: [set, '{object}={value}']}}",
            8,
            "`observe` takes a list",
        ),
        (
            allow,
            "allow: [], settings: {a: {observe: [show], apply: [set, '{object}']}}",
            8,
            "no argument holds {value}",
        ),
    ] {
        let found =
            validate(&VALID.replacen(old, new, 1), "--format json").exits(1).json()["diagnostics"]
                .clone();
        let is_it =
            found[0]["line"] == line && found[0]["message"].as_str().unwrap().contains(message);
        assert!(is_it && found[1].is_null(), "{new}: {found:#}");
    }
}

#[test]
fn a_secret_written_into_the_file_is_refused_and_not_repeated() {
    for (old, new) in [
        ("branch: main", "token: hunter2"),
        ("branch: main", "webhook_secret: hunter2"),
        ("branch: main", "password: hunter2"),
        ("https://", "https://user:hunter2@"),
        ("auth: none", "auth: {tokens: [hunter2]}"),
        ("auth: none", "auth: {tokens: hunter2}"),
        ("mode: apply", "alerts: {webhook: 'https://chat.example.org/hunter2'}"),
    ] {
        let ran = validate(&VALID.replacen(old, new, 1), "").exits(1);
        assert!(!ran.stderr.contains("hunter2"), "{}", ran.stderr);
    }
}

#[test]
fn the_shipped_configs_are_valid_also_with_every_example_turned_on() {
    for name in ["fairsync.yaml", "collector.yaml"] {
        let shipped = std::fs::read_to_string(repository().join("packaging").join(name)).unwrap();
        validate(&shipped, "--strict").exits(0);
        // `git` takes the place of `dir`.
        let lines = shipped.lines().filter(|line| !line.starts_with("  dir: /etc"));
        let all: String = lines.map(|line| line.replacen("#> ", "", 1) + "\n").collect();
        validate(&all, "--strict").exits(0);
    }
}
