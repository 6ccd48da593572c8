//! Runs a page's blocks in one shell, as a reader would, and compares what they print.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use regex::Regex;
use rustix::process::{Pid, Signal, kill_process_group};

use super::page::{Block, Page, repository};

const SECONDS_A_PAGE: &str = "300";

/// Runs the blocks of this kind, after the page's script under `setup/` if it has one.
pub fn follow(page: &Page, kind: &str) -> Result<(), String> {
    let steps: Vec<_> =
        page.blocks.iter().enumerate().filter(|(_, block)| block.kind == kind).collect();
    if steps.is_empty() {
        return Ok(());
    }
    let home = tempfile::tempdir().unwrap();
    let home = home.path();
    let script: String = steps.iter().map(|&(index, block)| step(index, block)).collect();
    run(home, &format!("set -euo pipefail\n{}\n{script}", setup(page)));

    let printed = |name: &str| std::fs::read_to_string(home.join(name)).unwrap_or_default();
    for (index, block) in steps {
        let output = printed(&format!("{index}.out"));
        if !home.join(format!("{index}.done")).exists() {
            let shell = printed("shell.out");
            return Err(format!(
                "{}: this block failed or did not end:\n{output}{shell}",
                block.place
            ));
        }
        let shown = page.blocks.get(index + 1).filter(|next| next.kind == "text output");
        if let Some(shown) = shown.filter(|shown| !is_shown_by(&output, &shown.text)) {
            return Err(format!("{}: the commands print this instead:\n{output}", shown.place));
        }
    }
    Ok(())
}

fn setup(page: &Page) -> String {
    if let Some(example) = page.path.strip_prefix("examples/") {
        return format!("cp \"$REPOSITORY\"/examples/{}* .", example.replace("README.md", ""));
    }
    // Guides share one script, which gives them no more than a clone has.
    let is_guide = page.path.starts_with("docs/guides/");
    let name = Path::new(if is_guide { "guides" } else { &page.path }).with_extension("sh");
    let script = repository().join("tests/manual/setup").join(name.file_name().unwrap());
    std::fs::read_to_string(script).unwrap_or_default()
}

fn step(index: usize, block: &Block) -> String {
    let (text, out) = (&block.text, format!("\"$HOME/{index}.out\""));
    let body = match (block.option("exit"), block.option("until")) {
        (Some(code), _) => format!("set +e; (set -e\n{text})\n[ $? = {code} ] || exit 1; set -e\n"),
        (_, Some(word)) => format!(
            "(\n{text}) &\nuntil grep -qF -- '{word}' {out}; do kill -0 $!; sleep 0.1; done\n"
        ),
        _ => text.clone(),
    };
    format!("{{\n{body}}} >{out} 2>&1\ntouch \"$HOME/{index}.done\"\n")
}

/// In an empty directory, with nothing of this user's settings. What it leaves running is ended.
fn run(home: &Path, script: &str) {
    std::fs::write(home.join("script"), script).unwrap();
    std::fs::write(home.join(".gitconfig"), "[user]\nname = Reader\nemail = reader@example.org\n")
        .unwrap();
    std::fs::create_dir(home.join("work")).unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_fairsync")).parent().unwrap();
    let passed = |name: &str| name == "SLURM_CONF" || name.starts_with("LAB_");
    let log = File::create(home.join("shell.out")).unwrap();
    let mut shell = Command::new("timeout")
        .args([SECONDS_A_PAGE, "bash", "../script"])
        .current_dir(home.join("work"))
        .env_clear()
        .envs(std::env::vars().filter(|(name, _)| passed(name)))
        .env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()))
        .envs([("HOME", home), ("TMPDIR", home), ("REPOSITORY", &repository())])
        .envs([("USER", "reader"), ("GIT_CONFIG_NOSYSTEM", "1")])
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .process_group(0)
        .spawn()
        .unwrap();
    shell.wait().unwrap();
    let _ = kill_process_group(Pid::from_child(&shell), Signal::KILL);
}

/// Times and revisions may differ from those shown, and `…` stands for any text.
fn is_shown_by(output: &str, shown: &str) -> bool {
    let varying = Regex::new(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b[0-9a-f]{8}\b").unwrap();
    let steady = |text: &str| {
        let lines: Vec<_> = text.trim_end().lines().map(str::trim_end).collect();
        varying.replace_all(&lines.join("\n"), "*").into_owned()
    };
    let parts: Vec<_> = steady(shown).split('…').map(regex::escape).collect();
    Regex::new(&format!("(?s)^{}$", parts.join(".*"))).unwrap().is_match(&steady(output))
}
