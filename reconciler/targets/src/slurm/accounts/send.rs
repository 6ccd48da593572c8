//! Sending changes, so that a failure leaves out whatever counted on it.

use fairsync_base::Halt;
use fairsync_model::accounts::{Inventory, PlannedObject};
use fairsync_model::text::some_of;
use fairsync_model::{Fault, FaultKind};

use super::commands::{Command, Step, check, commands, load_file};
use crate::process::Runner;
use crate::slurm::parse::lines;

/// From this many commands on, one `sacctmgr load` is faster.
const WORTH_LOADING: usize = 20;
/// `load` gets the time limit once more for this many lines.
const LINES_A_LIMIT: usize = 500;

pub async fn send(
    runner: &Runner,
    cluster: &str,
    before: &Inventory,
    changes: &[&PlannedObject],
) -> Vec<Result<(), Fault>> {
    let mut outcomes: Vec<_> = changes.iter().map(|change| check(change)).collect();
    let sound: Vec<_> =
        changes.iter().copied().enumerate().filter(|&(at, _)| outcomes[at].is_ok()).collect();
    let mut commands = commands(cluster, before, &sound);
    // Nothing more is tried after a fault that is no refusal.
    let mut stuck: Option<Fault> = None;
    if commands.iter().filter(|command| command.step == Step::Make).count() >= WORTH_LOADING {
        match load(runner, &load_file(cluster, before, &sound)).await {
            Ok(()) => commands.retain(|command| command.step != Step::Make),
            // Only an Administrator may load, and one bad line must not keep all others out.
            Err(fault) if fault.kind == FaultKind::Refused => {
                tracing::info!("adding one by one, since {fault}")
            }
            Err(fault) => stuck = Some(fault),
        }
    }
    // A removal would take along what was not moved out of its way.
    let mut in_the_way: Option<Fault> = None;
    for command in &commands {
        let obstacle =
            stuck.as_ref().or(in_the_way.as_ref().filter(|_| command.step >= Step::Close));
        let outcome = match obstacle.cloned() {
            Some(fault) => Err(fault.reworded(|why| format!("not tried, because {why}"))),
            None => run(runner, cluster, command, changes).await,
        };
        let Err(fault) = outcome else { continue };
        if fault.kind != FaultKind::Refused {
            stuck.get_or_insert(fault.clone());
        } else if matches!(command.step, Step::Move | Step::SetDefault)
            && !fault.message.contains("Nothing modified")
        {
            in_the_way.get_or_insert(fault.clone());
        }
        command.serves.iter().for_each(|&at| outcomes[at] = Err(fault.clone()));
    }
    outcomes
}

async fn load(runner: &Runner, file: &str) -> Result<(), Fault> {
    Halt::check()?;
    let times = u32::try_from(1 + file.lines().count() / LINES_A_LIMIT).unwrap_or(u32::MAX);
    let patient = Runner { time_limit: runner.time_limit.saturating_mul(times), ..runner.clone() };
    Ok(patient
        .feed("sacctmgr", &["-iQ", "load", "file=/dev/stdin"], file.as_bytes())
        .await
        .map(drop)?)
}

async fn run(
    runner: &Runner,
    cluster: &str,
    command: &Command,
    changes: &[&PlannedObject],
) -> Result<(), Fault> {
    Halt::check()?;
    // Slurm deletes all that is below an account, and something may have come since the plan.
    for name in command
        .serves
        .iter()
        .filter(|_| command.step == Step::DeleteAccount)
        .map(|&at| &changes[at].name)
    {
        let (cluster, account) = (format!("cluster={cluster}"), format!("account={name}"));
        let show =
            ["-nP", "show", "assoc", &cluster, &account, "WithSubAccounts", "format=Account,User"];
        let shown = runner.run("sacctmgr", &show).await?;
        let below = lines(&shown).map(|line| line.trim_end_matches('|').replace('|', "/"));
        let below = Vec::from_iter(below.filter(|other| !other.eq_ignore_ascii_case(name)));
        if !below.is_empty() {
            return Err(Fault::refused(format!(
                "the account {name} is not empty, so it is not deleted; Slurm lists below it {}",
                some_of(&below)
            )));
        }
    }
    Ok(runner.run("sacctmgr", &command.words).await.map(drop)?)
}
