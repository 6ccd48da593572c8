//! Changing the drop-in: all values or none, and never leaving a config that does not parse.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use fairsync_model::{Decimal, Fault, Value};
use tokio::time::{Instant, sleep};

use super::clients::Clients;
use super::config::{Config, lineage};
use super::drop_in::{self, DropIn};
use super::knob::Knob;
use super::pool::groups_with_jobs;
use super::quotas::rival;
use super::setup::{Htcondor, reading};
use crate::Write;

/// A reconfig is only a signal. The negotiator acts on it within about this long.
const PAUSE: Duration = Duration::from_millis(300);

pub struct Change {
    knob: Knob,
    group: String,
    /// Without one the line is removed.
    number: Option<Decimal>,
}

impl Change {
    /// A word is what fairsync first found: no value, or an expression in another file. Either
    /// shows again without our line.
    pub fn of(Write { setting, object, value }: &Write) -> Result<Self, Fault> {
        let (knob, number) =
            (Knob::of_setting(setting).map_err(Fault::misconfigured)?, value.number());
        knob.check(object, number.unwrap_or_default()).map_err(Fault::refused)?;
        Ok(Self { knob, group: object.to_lowercase(), number })
    }
}

pub async fn apply(pool: &Htcondor, path: &Path, changes: &[&Change]) -> Result<(), Fault> {
    let clients = Clients::open(pool).await?;
    let before = drop_in::read(path).map_err(Fault::misconfigured)?;
    let old = DropIn::parse(before.as_deref().unwrap_or_default());
    let running = match clients.negotiator().await {
        Err(fault) if !old.is_damaged => {
            return Err(fault.reworded(|why| format!("nothing was written: {why}")));
        }
        running => running.ok(),
    };
    let new = compose(&clients, running.as_ref(), path, &old, changes).await;
    let staged = drop_in::stage_beside(path, &new.render()).map_err(Fault::misconfigured)?;
    let parsed = Clients::with(reading(&pool.runner, staged.path()), None).await;
    parsed.map_err(|fault| {
        fault.reworded(|why| format!("nothing was written: HTCondor refuses the new file: {why}"))
    })?;
    if old.is_damaged {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        drop_in::restore(&path.with_file_name(format!(".{name}.edited")), before.as_deref())
            .map_err(Fault::misconfigured)?;
    }
    drop_in::install(staged, path).map_err(Fault::misconfigured)?;

    let mut is_sent = false;
    let outcome = async {
        let clients = Clients::with(pool.runner.clone(), None).await?;
        if let Some(value) = clients.files.fatal_value() {
            return Err(Fault::misconfigured(format!(
                "the negotiator would exit on {value}; mend that"
            )));
        }
        shows(&clients.files, path, changes).map_err(Fault::misconfigured)?;
        // One that is down reads the file when its master starts it again.
        if running.is_some() {
            is_sent = true;
            clients.reconfigure().await?;
        }
        confirm(&clients, path, changes, pool.runner.time_limit).await
    };
    let Err(fault) = outcome.await else { return Ok(()) };
    if old.is_damaged {
        return Err(fault.reworded(|why| {
            format!("{why}. The new drop-in stays, since the old one was damaged")
        }));
    }
    drop_in::restore(path, before.as_deref()).map_err(|stuck| {
        Fault::misconfigured(format!("{fault}. The drop-in could not be rolled back: {stuck}"))
    })?;
    if is_sent && clients.reconfigure().await.is_ok() {
        sleep(PAUSE).await;
    }
    Err(fault.reworded(|why| format!("{why}. The drop-in was rolled back")))
}

async fn compose(
    clients: &Clients,
    running: Option<&Config>,
    path: &Path,
    old: &DropIn,
    changes: &[&Change],
) -> DropIn {
    // The negotiator still knows the lines that were damaged or deleted with the file.
    let witness = running.filter(|_| old.is_damaged || !path.exists());
    let values = witness.map(|config| recalled(config, path)).unwrap_or_default();
    let mut new = DropIn { values, ..DropIn::default() };
    new.values.extend(old.values.clone());
    // Our own static quota would defeat a dynamic one that follows it.
    for change in changes.iter().filter(|c| c.knob == Knob::Dynamic && c.number.is_some()) {
        new.values.remove(&(change.group.clone(), Knob::Quota));
    }
    for Change { knob, group, number } in changes {
        match number {
            Some(number) => new.values.insert((group.clone(), *knob), *number),
            None => new.values.remove(&(group.clone(), *knob)),
        };
    }
    let mut listed = new.needed_groups();
    let known = witness.into_iter().flat_map(Config::groups).map(str::to_lowercase);
    let leaving: Vec<String> = known
        .chain(old.groups.keys().cloned())
        .filter(|group| !listed.contains(group) && Knob::Quota.check(group, Decimal::ZERO).is_ok())
        .collect();
    if !leaving.is_empty() {
        // The usage of a group that is unlisted while its jobs run sticks until a restart.
        let busy = groups_with_jobs(clients).await;
        let busy =
            busy.inspect_err(|why| tracing::warn!("released groups stay listed: {why}")).ok();
        let staying = leaving.iter().filter(|g| busy.as_ref().is_none_or(|busy| busy.contains(*g)));
        listed.extend(staying.flat_map(|group| lineage(group)).map(str::to_owned));
    }
    for group in listed_elsewhere(&clients.files, old) {
        listed.remove(&group);
    }
    new.groups = listed.into_iter().map(|group| (group.clone(), group)).collect();
    // The accountant knows a group by the spelling that it was first given.
    let spellings: Vec<&str> = running.unwrap_or(&clients.files).groups().collect();
    for spelling in spellings.into_iter().rev() {
        new.groups.entry(spelling.to_lowercase()).and_modify(|name| *name = spelling.to_owned());
    }
    new
}

/// The groups that `files` lists without the drop-in `old`. A damaged one may have added any.
fn listed_elsewhere(files: &Config, old: &DropIn) -> Vec<String> {
    let mut ours = old.groups.clone();
    let all = files.groups().map(str::to_lowercase);
    all.filter(|group| !old.is_damaged && ours.remove(group).is_none()).collect()
}

/// The sound values that `config` has from the drop-in at `path`.
fn recalled(config: &Config, path: &Path) -> BTreeMap<(String, Knob), Decimal> {
    let mut values = BTreeMap::new();
    for knob in Knob::ALL {
        for (group, value) in config.values(knob) {
            if let Some(number) = value.number().filter(|&n| knob.check(&group, n).is_ok())
                && config.entry(knob, &group).is_some_and(|entry| entry.is_in(path))
            {
                values.insert((group, knob), number);
            }
        }
    }
    values
}

/// Says which change `config` lacks, and why.
fn shows(config: &Config, path: &Path, changes: &[&Change]) -> Result<(), String> {
    for knob in Knob::ALL {
        let values = config.values(knob);
        for Change { group, number, .. } in changes.iter().filter(|change| change.knob == knob) {
            let is_shown = match number {
                Some(number) => values.get(group) == Some(&Value::Number(*number)),
                None => !config.entry(knob, group).is_some_and(|entry| entry.is_in(path)),
            };
            if is_shown {
                continue;
            }
            let is_read = |&knob: &Knob| {
                let mut entries = config.groups().filter_map(|group| config.entry(knob, group));
                entries.any(|entry| entry.is_in(path))
            };
            let rival = rival(config, path, knob, group);
            let doubt = format!("check that {} is in its LOCAL_CONFIG_DIR", path.display());
            return Err(match rival {
                Some(rival) if Knob::ALL.iter().any(is_read) => rival,
                Some(rival) => format!("{rival}, or {doubt}"),
                None => format!("the negotiator does not take up {}; {doubt}", knob.name(group)),
            });
        }
    }
    Ok(())
}

/// Waits until the negotiator has shown the values twice in a row, and so has outlived the reconfig.
async fn confirm(
    clients: &Clients,
    path: &Path,
    changes: &[&Change],
    patience: Duration,
) -> Result<(), Fault> {
    let (deadline, mut was_shown) = (Instant::now() + patience, false);
    loop {
        sleep(PAUSE).await;
        match clients
            .negotiator()
            .await
            .and_then(|running| shows(&running, path, changes).map_err(Fault::misconfigured))
        {
            Ok(()) if was_shown => return Ok(()),
            Err(why) if Instant::now() >= deadline => return Err(why),
            outcome => was_shown = outcome.is_ok(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_would_kill_a_daemon_is_never_written() {
        for (setting, object, value) in [
            ("group.quota", "a", "-1"),
            ("group.quota", "a", "3000000000"),
            ("group.quota_dynamic", "a", "1.000001"),
            ("group.accept_surplus", "a", "0.5"),
            ("group.quota", "my-group", "1"),
            ("group.quota", "a\nSTART", "unset"),
            ("group.quota", "a..b", "1"),
            ("group.quota", "Dynamic_a", "2"),
            ("group.quota", "max_allocation_rounds", "0"),
            ("node.shared_groups", "a", "1"),
        ] {
            let value = Value::parse(value);
            let write = Write { setting: setting.into(), object: object.into(), value };
            assert!(Change::of(&write).is_err(), "{write:?}");
        }
    }
}
