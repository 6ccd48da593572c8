//! Whether slurmdbd shows this user every job. If not, sacct still succeeds.

use crate::live::Host;

pub async fn check(host: &dyn Host) -> Result<(), String> {
    let run = async |program, arguments: &[&str]| {
        let arguments: Vec<_> = arguments.iter().map(|&word| word.to_owned()).collect();
        let said = host.run(program, &arguments).await;
        said.map_err(|why| format!("cannot tell whether PrivateData hides jobs: {why}"))
    };
    let uid = run("id", &["-u"]).await?.trim().to_owned();
    if uid == "0" {
        return Ok(());
    }
    let config = run("sacctmgr", &["show", "config"]).await?;
    // Those of slurm.conf come first, and do not bind slurmdbd.
    let setting = |wanted: &str| {
        let mut pairs = config.lines().rev().filter_map(|line| line.split_once('='));
        pairs.find(|(name, _)| name.trim() == wanted).map_or("", |(_, value)| value.trim())
    };
    if !setting("PrivateData").contains("job")
        || setting("SlurmUser").ends_with(&format!("({uid})"))
    {
        return Ok(());
    }
    let user = run("id", &["-un"]).await?.trim().to_owned();
    let level =
        run("sacctmgr", &["-nP", "show", "user", &format!("name={user}"), "format=AdminLevel"])
            .await?;
    if matches!(level.lines().next(), Some("Operator" | "Administrator")) {
        return Ok(());
    }
    Err(format!(
        "slurmdbd.conf has PrivateData=jobs, so sacct hides other users' jobs from {user}; run `sacctmgr modify user {user} set adminlevel=operator`"
    ))
}
