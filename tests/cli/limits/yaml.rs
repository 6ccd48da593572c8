//! Policies, the host config, and other programs' YAML.

use super::numbered;
use crate::support::daemon::{GIT, weights};
use crate::support::*;

const HEAD: &str = "version: 1\nsite: lab\n";

/// Each level names the one before ten times.
fn alias_bomb(levels: usize, leaf: &str) -> String {
    let level = |n| format!("a{0}: &a{0} [{1}]\n", n + 1, format!("*a{n},").repeat(10));
    format!("a0: &a0 {leaf}\n{}", numbered(levels, level))
}

#[test]
fn every_reader_of_yaml_refuses_size_depth_and_alias_bombs() {
    let site = Site::on_files("dir: policy", "");
    site.write("policy/lab.yaml", weights([1; 4]));
    site.write(
        "host.yaml",
        site.read("host.yaml") + "    openstack: {cloud: c, clouds_file: bad.yaml}\n",
    );
    let commands = [
        "validate bad.yaml",
        "validate --config bad.yaml",
        "migrate config bad.yaml --site lab",
        "doctor --config host.yaml",
    ];
    site.write_huge("bad.yaml", "");
    commands.iter().for_each(|command| site.refuses(command, "larger than 2 MiB"));
    for (text, reason) in [
        ("- ".repeat(1_000_000), "nested more than 32 deep"),
        (numbered(1_000, |depth| " ".repeat(depth) + "a:\n"), "nested more than 32 deep"),
        ("[".repeat(2_000_000), "bad.yaml"),
        ("{a: ".repeat(500_000), "bad.yaml"),
        (alias_bomb(12, "x"), "more than 200000 values"),
        (alias_bomb(4, &"x".repeat(100_000)), "or 8 MiB"),
    ] {
        site.write("bad.yaml", &text);
        commands[..3].iter().for_each(|command| site.refuses(command, reason));
        site.refuses(commands[3], "has faulty YAML");
        site.write("bad.yaml", text + "\nsummary_fields:\n");
        site.refuses(commands[2], "line ");
    }
}

#[test]
fn anchors_within_anchors_are_not_copied() {
    let site = Site::new();
    let opening = numbered(24, |n| format!("&n{n} ["));
    site.write(
        "bad.yaml",
        format!("{}z: {opening}{}{}", alias_bomb(4, "x"), "*a4,".repeat(16), "]".repeat(24)),
    );
    site.refuses("validate bad.yaml", "unknown key `z`");
}

#[test]
fn files_that_are_each_within_the_limits_are_refused_together() {
    for (count, text, reason) in [
        (1_001, String::new(), "more than 1000 files"),
        (17, "\n".repeat(2 << 20), "or 32 MiB"),
        (100, alias_bomb(3, &"x".repeat(7_000)), "more than 64 MiB of text"),
        (100, alias_bomb(5, "~"), "more than 2,000,000 values"),
    ] {
        let site = Site::new();
        (0..count).for_each(|n| site.write(&format!("policy/{n}.yaml"), &text));
        site.refuses("validate policy", reason);
    }
}

#[test]
fn a_huge_file_in_git_is_refused() {
    let site = Site::on_files(GIT, "");
    site.push(&"#".repeat(3 << 20));
    site.refuses("plan --config host.yaml", "larger than 2 MiB");
}

#[test]
fn huge_host_ranges_and_rules_are_refused_before_they_are_expanded() {
    let site = Site::new();
    let sharing = |nodes: &str| {
        let rule = format!(
            "kind: sharing, set: node.shared_groups, owners: {{atlpr: {{nodes: '{nodes}'}}}}"
        );
        policy(&[&rule]).replace("slurm", "htcondor")
    };
    let groups = format!("{HEAD}groups:\n{}", numbered(2_000, |n| format!("  g{n}:\n")));
    let rules = numbered(2_000, |n| format!("- {{name: r{n}, kind: fixed, obs: c, set: s{n}}}\n"));
    let listing = format!(
        "{HEAD}groups: {{g: }}\nclusters: {{c: {{match: {{k: [{}]}}}}}}\n",
        numbered(2_000, |n| format!("v{n},"))
    );
    for (text, reason) in [
        (format!("{listing}rules:\n{rules}"), "more than 2,000,000 values"),
        (sharing("n[0-999999999999999999]"), "more than 100000 nodes"),
        (sharing(&"n[0-9]".repeat(100)), "more than 100000 nodes"),
        (sharing(&format!("{}[1-99999]", "n".repeat(4_000))), "is not a host name"),
        (sharing(&"n[1-99999] ".repeat(300)), "more than 1,000,000 node names"),
        (format!("{groups}rules:\n{rules}"), "more than 2,000,000 groups in rules"),
    ] {
        site.write("bad.yaml", text);
        site.refuses("validate bad.yaml", reason);
    }
}

#[test]
fn explosive_regular_expressions_are_refused() {
    let (site, explosive) = (Site::new(), "((a{999}){999}){999}");
    let groups = |count, pattern: &str| {
        let group = |n| format!("  g{n}: {{match: {{k{n}: {{regex: '{pattern}'}}}}}}\n");
        format!("{HEAD}rules: []\ngroups:\n{}", numbered(count, group))
    };
    let apel =
        |pattern: &str| format!("{HEAD}apel: {{fields: {{VO: {{meta: m, regex: '{pattern}'}}}}}}");
    for (text, reason) in [
        (groups(1, explosive), "exceeds size limit"),
        (groups(1, &("(".repeat(2_000) + &")".repeat(2_000))), "nested"),
        (groups(2_000, "a{5000}"), "more than 256 MiB of regular expressions"),
        (apel(explosive), "not a valid regular expression"),
        (apel(&r"(?=(?:\wa|b){10})".repeat(200)), "more than 256 MiB of regular expressions"),
    ] {
        site.write("bad.yaml", text);
        site.refuses("validate bad.yaml", reason);
    }
    let scores = format!("scores: [{{name: s, value: 1, nodes: '{explosive}'}}]");
    site.configure(
        "dir: policy",
        &format!("collectors: [{{kind: slurm, site_id: lab, {scores}}}]"),
    );
    site.refuses("validate --config host.yaml", "exceeds size limit");
}

#[test]
fn a_plugins_config_cannot_multiply() {
    let site = Site::new();
    let doubling = numbered(60, |n| format!("'{{{0}}}{{{0}}}',", n + 2));
    let groups = numbered(3_000, |n| format!("{}{n}: [p],", "g".repeat(100)));
    for (keys, reason) in [
        (format!("group_mapping: {{g: [{doubling}]}}"), "an object of more than 1024 bytes"),
        (
            format!(
                "group_mapping: {{{groups}}}\ncommands: [{}]",
                "'set {1} {priority}',".repeat(3_000)
            ),
            "its policy would be larger than 2 MiB",
        ),
    ] {
        site.write("plugin.yaml", format!("components: {{Cores: HEPSPEC}}\n{keys}"));
        site.refuses("migrate config plugin.yaml --site lab", reason);
    }
}
