//! How a site is doing: what `fairsync status`, the metrics and the alerts all tell.

use serde::{Deserialize, Serialize};

use crate::accounts::Stranger;
use crate::text::short;
use crate::{Plan, Revision, RuleState, RuleStatus, Span, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Apply,
    DryRun,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub site: String,
    pub mode: Mode,
    pub drift_interval: Option<Span>,
    pub source: SourceStatus,
    /// The last good revision, which the clusters are kept in line with.
    pub in_force: Option<RevisionInfo>,
    /// The last revision that was applied with no failure.
    pub applied: Option<RevisionInfo>,
    pub last_cycle: Option<Time>,
    pub last_success: Option<Time>,
    /// When usage was last taken in.
    pub usage_at: Option<Time>,
    /// Why the last cycle could not be completed.
    pub cycle_error: Option<String>,
    pub rules: Vec<RuleStatus>,
    /// Settings that something else keeps changing.
    pub contested: Vec<String>,
    pub warnings: Vec<String>,
    /// Collectors and other recurring tasks whose last round failed, and why.
    pub task_errors: std::collections::BTreeMap<String, String>,
    /// Why the last alert could not be delivered.
    pub alert_error: Option<String>,
    /// Why the published file could not be renewed.
    pub publish_error: Option<String>,
    /// Accounts outside the policy that hold most of the shares among their siblings.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dominating: Vec<Stranger>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceStatus {
    pub location: String,
    /// The newest revision seen.
    pub wanted: Option<RevisionInfo>,
    /// Why `wanted` is not used.
    pub refused: Option<String>,
    /// Why the source could not be read the last time.
    pub unreachable: Option<String>,
    pub last_read: Option<Time>,
    pub next_try: Option<Time>,
    /// The revision that a force-push took out of the history.
    pub rewritten: Option<String>,
    /// Mistakes in other sites' files.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RevisionInfo {
    pub id: String,
    pub author: Option<String>,
    pub subject: Option<String>,
}

impl From<&Revision> for RevisionInfo {
    fn from(revision: &Revision) -> Self {
        Self {
            id: revision.id.clone(),
            author: revision.author.clone(),
            subject: revision.subject.clone(),
        }
    }
}

/// Something that needs an administrator. It is the same problem while kind and subject stay.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub kind: String,
    pub subject: String,
    pub text: String,
}

impl Problem {
    pub const KINDS: [&str; 7] = [
        "source_unreachable",
        "revision_refused",
        "cycle_failed",
        "rule_failing",
        "rule_held",
        "other_writer",
        "task_failing",
    ];

    pub fn is(&self, other: &Self) -> bool {
        (&self.kind, &self.subject) == (&other.kind, &other.subject)
    }
}

impl Status {
    /// Takes in the outcome of a cycle under `revision`.
    pub fn note(&mut self, plan: &Plan, revision: Option<RevisionInfo>, error: Option<String>) {
        (self.in_force, self.cycle_error, self.last_cycle) = (revision, error, Some(plan.at));
        if self.cycle_error.is_none() && plan.summary().failing == 0 {
            self.last_success = Some(plan.at);
            if self.mode == Mode::Apply && plan.rules.iter().all(|rule| rule.suspended.is_none()) {
                self.applied.clone_from(&self.in_force);
            }
        }
        self.rules = RuleStatus::of(plan);
        self.warnings.clone_from(&plan.warnings);
        self.dominating = plan.strangers.iter().filter(|one| one.dominates()).cloned().collect();
    }

    pub fn problems(&self) -> Vec<Problem> {
        let [unreachable, refused, cycle_failed, failing, held, other_writer, task_failing] =
            Problem::KINDS;
        let mut problems = Vec::new();
        let mut add = |kind: &str, subject: &str, text| {
            problems.push(Problem { kind: kind.into(), subject: subject.into(), text })
        };
        let meanwhile = match &self.in_force {
            Some(revision) => {
                format!("the last good revision, {}, stays in force", short(&revision.id))
            }
            None => "there is no good revision yet, so nothing is written".to_owned(),
        };
        if let Some(why) = &self.source.unreachable {
            add(unreachable, "", format!("the policy cannot be fetched; {meanwhile}: {why}"));
        }
        if let Some((why, wanted)) = self.source.refused.as_ref().zip(self.source.wanted.as_ref()) {
            add(
                refused,
                &wanted.id,
                format!("revision {} is refused; {meanwhile}: {why}", short(&wanted.id)),
            );
        }
        if let Some(why) = &self.cycle_error {
            add(cycle_failed, "", format!("the last cycle failed: {why}"));
        }
        for RuleStatus { rule, state, reason, .. } in &self.rules {
            match state {
                RuleState::Failing => {
                    add(failing, rule, format!("rule {rule} is failing: {reason}"))
                }
                RuleState::Held => add(held, rule, format!("rule {rule} is held: {reason}")),
                _ => {}
            }
        }
        for (task, why) in &self.task_errors {
            add(task_failing, task, format!("{task} is failing: {why}"));
        }
        for setting in &self.contested {
            let suspects = "look for a cron job, Puppet, or frequent `scontrol reconfigure`";
            add(
                other_writer,
                setting,
                format!("another writer keeps changing {setting}; {suspects}"),
            );
        }
        for stranger @ Stranger { cluster, name, parent, .. } in &self.dominating {
            let who = stranger.brief();
            let text = format!(
                "on {cluster}, {who} holds most of the shares under {parent}, and is not in the policy; add it there, or lower its share"
            );
            add(other_writer, &format!("account {name} on {cluster}"), text);
        }
        problems
    }
}
