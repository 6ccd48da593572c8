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
    let is_private = setting("PrivateData").contains("job");
    // 26.05 says `none` whatever slurmdbd.conf has, and may hide jobs from an Operator too.
    let year = setting("SLURMDBD_VERSION").split('.').next().and_then(|year| year.parse().ok());
    let is_unsure = year >= Some(25_u32);
    if !(is_private || is_unsure) || setting("SlurmUser").ends_with(&format!("({uid})")) {
        return Ok(());
    }
    let user = run("id", &["-un"]).await?.trim().to_owned();
    let level =
        run("sacctmgr", &["-nP", "show", "user", &format!("name={user}"), "format=AdminLevel"])
            .await?;
    let remedy = format!("run `sacctmgr modify user {user} set adminlevel=operator`");
    if !is_unsure {
        return match level.lines().next() {
            Some("Operator" | "Administrator") => Ok(()),
            _ => Err(format!(
                "slurmdbd.conf has PrivateData=jobs, so sacct hides other users' jobs from {user}; {remedy}"
            )),
        };
    }
    // The short span spares a busy cluster the long one.
    for since in ["--starttime=now-10minutes", "--starttime=now-23hours"] {
        let owners =
            run("sacct", &["--allusers", "--allocations", "-nP", "--format=UID", since]).await?;
        if owners.lines().any(|owner| owner.trim() != uid) {
            return Ok(());
        }
    }
    Err(format!(
        "either no other user ran a job for a day, or PrivateData=jobs hides other users' jobs from {user}; collect as root or as the SlurmUser"
    ))
}
