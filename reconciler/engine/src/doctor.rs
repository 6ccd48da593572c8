//! Checks every connection and permission that a host config relies on. It changes no cluster.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Write};
use std::path::Path;

pub use fairsync_base::findings::{Finding, Findings, Verdict};
use fairsync_ledger::{Access, Ledger};
use fairsync_model::accounts::ACCOUNTS;
use fairsync_model::text::{count, short};
use fairsync_model::{Mode, Plan, PlannedSetting, SettingKey, Snapshot, Value, now};
use fairsync_policy::{Policy, Rule};

use crate::config::{Auth, HostConfig, Proof};
use crate::source::{Accepted, Source};
use crate::survey::Survey;
use crate::{Cycle, Intake, openstack};

pub async fn examine(config: &HostConfig) -> Findings {
    let mut findings = Findings::default();
    config.warnings.iter().for_each(|warning| findings.warn("host config", warning.one_line()));
    findings.add("state directory", writable(&config.state_dir));
    if let Some(directory) = config.publish.as_ref().and_then(|publish| publish.file.parent()) {
        let missing = || Err(format!("{} is not a directory; create it", directory.display()));
        findings.add(
            "published file",
            if directory.is_dir() { writable(directory) } else { missing() },
        );
    }
    secrets(config, &mut findings);
    for peer in config.peers.all.iter().chain(config.peers.by_cluster.values()) {
        findings.add(
            "remote ledger",
            peer.check_health().await.map(|()| format!("{} answers", peer.name())),
        );
    }
    openstack::checks::logins(&config.clusters, &mut findings).await;
    let ledger = ledger(config, &mut findings).await;
    if let (Some(accepted), Some(ledger)) = (policy(config, &mut findings).await, &ledger) {
        clusters(config, &accepted, ledger, &mut findings).await;
    }
    findings
}

/// A directory that is not there yet is fine, if it can be made.
fn writable(directory: &Path) -> Result<String, String> {
    let nearest = directory.ancestors().find(|path| path.exists()).unwrap_or(directory);
    let shown = directory.display();
    // An empty file can be made on a full disk too.
    let tried = tempfile::tempfile_in(nearest).and_then(|mut file| file.write_all(&[0; 4_096]));
    tried.map(|()| format!("{shown} can be written")).map_err(|cause| {
        let advice = match cause.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some space".to_owned(),
            ErrorKind::ReadOnlyFilesystem => "mount it for writing".to_owned(),
            _ => format!("create {shown} and give it to this user"),
        };
        format!("cannot write in {}: {cause}; {advice}", nearest.display())
    })
}

fn secrets(config: &HostConfig, findings: &mut Findings) {
    if let Some(watch) = &config.policy {
        if let Source::Git(git) = &watch.source {
            git.token.iter().for_each(|secret| findings.secret("git token", secret));
        }
        watch.webhook_secret.iter().for_each(|secret| findings.secret("webhook secret", secret));
    }
    config.cluster_secrets.iter().for_each(|(check, secret)| findings.secret(check, secret));
    config.alerts.webhook.iter().for_each(|secret| findings.secret("alert webhook", secret));
    if let Some(Auth::Accounts(accounts)) = config.http.as_ref().map(|http| &http.auth) {
        for (proof, account) in accounts {
            if let Proof::Token(secret) = proof {
                findings.secret(&format!("token of {}", account.name), secret);
            }
        }
    }
}

/// The ledger to go on with: an empty one if the real one is yet to be made.
async fn ledger(config: &HostConfig, findings: &mut Findings) -> Option<Ledger> {
    match Ledger::open(&config.ledger, Access::Existing).await {
        Ok(ledger) => {
            let checking = async {
                ledger.check_whole().await?;
                ledger.state(&config.site).await?;
                ledger.check_writable().await
            };
            let outcome = checking.await.map_err(|error| error.to_string());
            findings.add(
                "ledger",
                outcome
                    .map(|()| format!("{} can be read and written, and is whole", ledger.name())),
            );
            Some(ledger)
        }
        Err(fairsync_ledger::Error::Missing(path)) => {
            match writable(Path::new(&path).parent().unwrap_or(Path::new("."))) {
                Ok(_) => findings.warn(
                    "ledger",
                    format!(
                        "{path} is not there yet; `fairsync run` or `fairsync import` makes it"
                    ),
                ),
                failed => findings.add("ledger", failed),
            }
            Ledger::scratch().await.ok()
        }
        Err(error) => {
            findings.add("ledger", Err(error.to_string()));
            Ledger::scratch().await.ok()
        }
    }
}

async fn policy(config: &HostConfig, findings: &mut Findings) -> Option<Accepted> {
    let source = &config.policy.as_ref()?.source;
    let fetched = source.read_aside().await;
    findings.add(
        "policy source",
        fetched.as_ref().map(|_| format!("{source} can be read")).map_err(String::clone),
    );
    let accepted = fetched.ok()?.loaded.accept(Some(&config.site));
    let describe = |accepted: &Accepted| {
        format!(
            "revision {} is valid, with {}",
            short(&accepted.revision.id),
            count(accepted.policy.rules.len(), "rule")
        )
    };
    findings.add("policy", accepted.as_ref().map(describe).map_err(|error| error.to_string()));
    accepted.ok()
}

async fn clusters(
    config: &HostConfig,
    accepted: &Accepted,
    ledger: &Ledger,
    findings: &mut Findings,
) {
    let Accepted { policy, revision, .. } = accepted;
    let state = ledger.state(&policy.site).await.unwrap_or_default();
    let snapshot = config.clusters.observe(&Survey::of(policy, &state), now()).await;
    let mut checked = BTreeSet::new();
    for (rule, member) in policy.rules.iter().filter_map(|rule| Some((rule, rule.members.first()?)))
    {
        if !checked.insert((&rule.cluster, &rule.setting)) {
            continue;
        }
        let key = rule.key(member);
        let outcome = async {
            let cluster = snapshot.cluster(&key)?;
            let objects = count(cluster.reading(&key)?.values.len(), "object");
            if config.mode == Mode::DryRun {
                return Ok(format!("can be read ({objects}); a dry run needs no more"));
            }
            let connection = config.clusters.connect(&rule.cluster, rule.cluster_kind)?;
            connection.target.check_rights(cluster, &rule.setting).await?;
            Ok(format!("can be read ({objects}) and written"))
        };
        findings.add(&format!("{} on {}", rule.setting, rule.cluster), outcome.await);
    }
    for rule in policy.rules.iter().filter(|rule| rule.accounts().is_some()) {
        findings
            .add(&format!("accounts on {}", rule.cluster), accounts(config, rule, &snapshot).await);
    }
    openstack::checks::properties(policy, &snapshot, findings);
    let intake = Intake::take(ledger, &config.peers, policy, now()).await;
    let clusters = &config.clusters;
    let cycle = Cycle {
        ledger,
        clusters,
        policy,
        revision,
        intake: &intake,
        clock: &now,
        ignore_guards: false,
        operator: None,
    };
    let plan = cycle.plan_on(Some(&snapshot), &state);
    rules(policy, &plan, &snapshot, findings);
    plan.warnings.into_iter().for_each(|warning| findings.warn("plan", warning));
}

async fn accounts(config: &HostConfig, rule: &Rule, snapshot: &Snapshot) -> Result<String, String> {
    let cluster = snapshot.named(&rule.cluster)?;
    let seen = cluster
        .accounts
        .clone()
        .unwrap_or_else(|| Err(cluster.error.clone().unwrap_or_default()))?;
    let permit = cluster.permit.as_ref().and_then(|permit| permit.accounts.as_ref());
    let permit =
        permit.ok_or_else(|| format!("add `accounts` to `clusters.{}.allow`", rule.cluster))?;
    if !seen.has_account(&permit.under) {
        return Err(format!(
            "`under` names the account {}, which does not exist; create it",
            permit.under
        ));
    }
    seen.lookup_error.or(seen.no_effect).map_or(Ok(()), Err)?;
    if config.mode == Mode::Apply {
        config
            .clusters
            .connect(&rule.cluster, rule.cluster_kind)?
            .target
            .check_rights(cluster, ACCOUNTS)
            .await?;
    }
    let removal = if permit.delete { "deleted" } else { "closed, and never deleted" };
    Ok(format!("can be managed below {}, and what ends is {removal}", permit.under))
}

fn rules(policy: &Policy, plan: &Plan, snapshot: &Snapshot, findings: &mut Findings) {
    for rule in &policy.rules {
        let dividing = rule.members.iter().filter(|member| member.only_divides);
        let dividing: BTreeSet<_> = dividing.map(|member| &member.object).collect();
        let mut settings = plan
            .settings
            .iter()
            .filter(|one| one.rule == rule.name && !dividing.contains(&one.object));
        // A held rule writes nothing yet, but its objects must be allowed once it does.
        let fault = |setting: &PlannedSetting| {
            let is_new = setting.observed.as_ref().is_some_and(Value::is_new);
            setting.error.clone().or(snapshot.covers(&setting.key()).err().filter(|_| !is_new))
        };
        // A sanction is written only once a grant is spent, and must be allowed by then.
        let sanctions = rule.grants().into_iter().flat_map(|terms| &terms.sanctions);
        let mut keys = sanctions.flat_map(|sanction| {
            let key = |member| SettingKey { setting: sanction.setting.clone(), ..rule.key(member) };
            rule.members.iter().map(key).filter(|key| snapshot.value(key).is_ok())
        });
        let barred = keys.find_map(|key| snapshot.covers(&key).err());
        let mut objects = plan.objects.iter().filter(|object| object.rule == rule.name);
        let fault = objects
            .find_map(|object| object.error.clone())
            .or(barred)
            .or_else(|| settings.find_map(fault));
        let named =
            rule.accounts().map_or(rule.members.len() - dividing.len(), |terms| terms.names.len());
        let outcome =
            fault.map_or(Ok(format!("{} found and allowed", count(named, "object"))), Err);
        findings.add(&format!("rule {}", rule.name), outcome);
    }
}
