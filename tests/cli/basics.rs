use crate::support::*;

#[test]
fn the_committed_schemas_are_current() {
    for name in ["policy", "host"] {
        let committed =
            std::fs::read_to_string(repository().join(format!("schemas/{name}.schema.json")))
                .unwrap();
        let printed = Site::new().run(&format!("schema {name}")).exits(0).stdout;
        assert!(
            printed == committed,
            "run: cargo run -- schema {name} > schemas/{name}.schema.json"
        );
    }
}

#[test]
fn init_writes_a_working_policy_and_overwrites_nothing() {
    let site = Site::new();
    site.write("repo/README.md", "mine");
    site.run("init repo --site uni").exits(0);
    site.run("validate repo --strict").exits(0).says("1 site (uni)");
    assert_eq!(
        site.run("plan --policy repo --offline --format json").column("desired"),
        serde_json::json!([600, 400])
    );
    site.run("init repo --site uni").exits(1).says("exists");
    assert_eq!(site.read("repo/README.md"), "mine");

    let (head, commented) = site
        .read("repo/uni.yaml")
        .split_once("  #\n")
        .map(|(a, b)| (a.to_owned(), b.replace("  # ", "  ")))
        .unwrap();
    site.write("repo/uni.yaml", head + &commented);
    site.run("validate repo --strict").exits(0);
}

#[test]
fn validate_quotes_the_line_and_gives_a_hint() {
    let site = Site::new();
    let example =
        std::fs::read_to_string(repository().join("examples/freiburg/freiburg.yaml")).unwrap();
    site.write(
        "policy/freiburg.yaml",
        example.replace("p_max", "p_mxa").replace("14d", "14").replace("atlpr: {}", "atlsch: {}"),
    );
    insta::assert_snapshot!(site.run("validate policy").exits(1).stderr);
    assert_eq!(
        site.run("validate policy --format json").exits(1).json()["diagnostics"][1]["line"],
        20
    );
}

#[test]
fn a_policy_saved_in_another_encoding_is_read_or_named() {
    let site = Site::new();
    let text = format!("\u{feff}{}# Grüße\n", policy(&[PRIORITIES]));
    site.write("lab.yaml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    site.run("validate").exits(0);
    site.write("lab.yaml", b"version: 1\n# Gr\xfc\xdfe\n");
    site.run("validate").exits(1).says("lab.yaml:2:5").says("not UTF-8");
}

#[test]
fn every_failure_exits_with_1() {
    let site = Site::with(&policy(&[PRIORITIES]), &lent([1; 4]));
    site.run("plan --no-such-flag").exits(1);
    site.run("").exits(1);
    site.run("plan --help").exits(0).says("--detailed-exitcode");
    site.run("validate").exits(1).says("the policy is empty");
    site.run("plan --policy policy --offline")
        .exits(1)
        .says("give --config, --ledger or --records");
    site.run("plan --policy policy --ledger ledgr.db --offline")
        .exits(1)
        .says("there is no ledger at ledgr.db");
    site.on_ledger("explain atlhre --offline").exits(1).says("did you mean `atlher`?");
    site.on_ledger("usage --rule other").exits(1).says("unknown rule");
    site.on_ledger("plan --snapshot records").exits(1).says("is not a snapshot");
    site.on_ledger("plan --offline --detailed-exitcode").exits(2);
}

#[test]
fn completions_know_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        Site::new().run(&format!("completions {shell}")).exits(0).says("detailed-exitcode");
    }
}

#[test]
fn every_command_has_a_man_page_with_its_flags() {
    let site = Site::new();
    site.run("man-pages man").exits(0);
    let help = site.run("--help").exits(0).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = listed.take_while(|line| !line.is_empty()).filter_map(|line| {
        line.strip_prefix("  ")?.split(' ').next().filter(|name| !["", "help"].contains(name))
    });
    let index = site.read("man/fairsync.1").replace("\\-", "-");
    let mut pages = 0;
    for command in commands {
        assert!(index.contains(&format!("fairsync-{command}(1)")), "{command}");
        assert!(site.read(&format!("man/fairsync-{command}.1")).contains("verbose"), "{command}");
        pages += 1;
    }
    assert!(pages > 20, "{help}");
    assert!(site.read("man/fairsync-migrate-records.1").contains("ledger"));
    site.run("man-pages man/fairsync.1").exits(1).says("cannot write in man/fairsync.1");
}
