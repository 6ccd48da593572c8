//! Every fenced block names its check, and passes it.

use std::process::Command;

use crate::page::{Block, Page, assert_none, pages, read, repository};
use crate::session::follow;

const UNMARKED: &str = "say after the fence how this block is checked:
    sh run              is run, after tests/manual/setup/PAGE.sh if there is one; exit=N, until=WORD
    sh live             is run on the Slurm lab
    sh needs=WHAT       cannot be run here; its fairsync lines go through the argument parser
    text output         is what the `sh run` or `sh live` block before it prints
    yaml policy         is validated; sections that it lacks come from of=EXAMPLE, or are empty
    yaml host           is validated as a host config
    json record         is imported
    LANGUAGE from=FILE  has only lines of that file
    LANGUAGE by=TEST    is read by that test
    text sketch         is a diagram or a form, and is not checked";

const EMPTY_POLICY: &str =
    "version: 1\nsite: example\ngroups: {physics: {}}\nclusters: {}\nrules: []";
const EMPTY_HOST: &str = "site: example\nledger: ledger.db\npolicy: {dir: policy}";

fn faults(page: &Page) -> Vec<String> {
    let checked = page.blocks.iter().enumerate().filter_map(|(index, block)| {
        let before = page.blocks[..index].last().map(|before| &*before.kind);
        check(page, block, before).err().map(|fault| format!("{}: {fault}", block.place))
    });
    checked.chain(follow(page, "sh run").err()).collect()
}

fn check(page: &Page, block: &Block, before: Option<&str>) -> Result<(), String> {
    let options: Vec<_> = block.options.iter().map(|(name, value)| (&**name, &**value)).collect();
    match (&*block.kind, &options[..]) {
        ("sh run", [] | [("exit" | "until", _)]) | ("text sketch", []) => Ok(()),
        ("text output", []) if matches!(before, Some("sh run" | "sh live")) => Ok(()),
        ("sh live", []) | ("sh", [("needs", _)]) => shell(&block.text),
        ("yaml policy", []) => policy(&block.text, EMPTY_POLICY),
        ("yaml policy", [("of", name)]) => {
            policy(&block.text, &read(&format!("examples/{name}/{name}.yaml"))?)
        }
        ("yaml host", []) => {
            fairsync("validate --strict --config block.yaml", &completed(&block.text, EMPTY_HOST))
        }
        ("json record", []) => fairsync("import block.yaml --ledger ledger.db", &block.text),
        (_, [("from", file)]) => {
            let source = read(file)?;
            let is_there = |line: &&str| source.lines().any(|other| other.trim() == line.trim());
            let mut lines = block.text.lines().filter(|line| !line.is_empty());
            lines
                .find(|line| !is_there(line))
                .map_or(Ok(()), |line| Err(format!("{file} lacks `{line}`")))
        }
        (_, [("by", test)]) if read(test)?.contains(&page.path) => Ok(()),
        (_, [("by", test)]) => Err(format!("{test} does not read {}", page.path)),
        _ => Err(UNMARKED.to_owned()),
    }
}

/// It parses, and the files of this repository that it names are there.
fn shell(text: &str) -> Result<(), String> {
    succeeds(Command::new("bash").args(["-n", "-c", text]))?;
    let words: Vec<_> = text.split_whitespace().collect();
    let benches = words.windows(2).filter(|pair| pair[0] == "--bench");
    let benches = benches.map(|pair| format!("reconciler/cli/benches/{}", pair[1]));
    let is_ours =
        |word: &&&str| ["ci/", "examples/", "packaging/"].iter().any(|top| word.starts_with(top));
    let mut paths = words.iter().filter(is_ours).map(|word| word.to_string()).chain(benches);
    let exists = |path: &String| {
        ["", ".rs"].iter().any(|end| repository().join(path.clone() + end).exists())
    };
    paths.find(|path| !exists(path)).map_or(Ok(()), |path| Err(format!("there is no {path}")))
}

/// A block that is a list holds rules.
fn policy(text: &str, whole: &str) -> Result<(), String> {
    let head = if text.starts_with('-') { "rules:\n" } else { "" };
    fairsync("validate --strict", &completed(&format!("{head}{text}"), whole))
}

/// The block as it stands, and then each top-level section of `whole` that it lacks.
fn completed(block: &str, whole: &str) -> String {
    let key = |line: &str| {
        let (key, _) = line.split_once(':').filter(|_| line.starts_with(char::is_alphabetic))?;
        Some(key.to_owned())
    };
    let present: Vec<_> = block.lines().filter_map(key).collect();
    let mut is_lacking = false;
    let rest = whole.lines().filter(|line| {
        is_lacking = key(line).map_or(is_lacking, |key| !present.contains(&key));
        is_lacking
    });
    rest.fold(block.to_owned(), |text, line| text + line + "\n")
}

fn fairsync(line: &str, block: &str) -> Result<(), String> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("block.yaml"), block).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_fairsync"));
    succeeds(command.args(line.split(' ')).current_dir(&directory).env_clear())
}

fn succeeds(command: &mut Command) -> Result<(), String> {
    let output = command.output().unwrap();
    output.status.success().then_some(()).ok_or(String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn every_block_passes_its_check() {
    let pages = pages();
    std::thread::scope(|scope| {
        let checks: Vec<_> = pages.iter().map(|page| scope.spawn(|| faults(page))).collect();
        assert_none(checks.into_iter().flat_map(|check| check.join().unwrap()));
    });
}

#[test]
fn a_wrong_block_is_found() {
    for (block, fault) in [
        ("sh\ntrue", "say after the fence"),
        ("text output\n1", "say after the fence"),
        ("sh run\nfalse | true\ntrue", "failed"),
        ("sh run exit=1\ntrue", "failed"),
        ("sh run until=never\ntrue", "failed"),
        ("sh run\necho 1 2\n```\n```text output\n… 3", "print this instead"),
        ("sh needs=slurm\nif true", "syntax error"),
        ("sh needs=time\ncargo bench --bench gone", "there is no"),
        ("yaml policy of=uvic\n- {name: a, kind: fixed, obs: hpc}", "unknown cluster"),
        ("yaml host\nintervall: 1h", "unknown key"),
        ("json record\n{\"record_id\": 1}", "block.yaml"),
        ("toml from=Cargo.toml\n[gone]", "lacks"),
        ("text by=Cargo.toml\n", "does not read"),
    ] {
        let found = faults(&Page::parse("docs/wrong.md", &format!("```{block}\n```\n"))).concat();
        assert!(found.starts_with("docs/wrong.md:") && found.contains(fault), "{block}: {found}");
    }
}
