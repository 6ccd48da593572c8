use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::builder::UnknownArgumentValueParser;
use fairsync_engine::Cycle;
use fairsync_engine::source::{Accepted, remember_good};
use fairsync_ledger::Ledger;
use fairsync_model::{Time, stamp};
use fairsync_policy::Policy;
use fairsync_reports::plan;

use crate::host::operator;
use crate::inputs::Inputs;
use crate::output::{self, Format};

/// Bring the clusters in line with the policy
///
/// Observes, writes only what differs, reads it back, and journals it. It asks no questions:
/// run `plan` with the same flags first.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  fairsync apply --policy policies --ledger ledger.db")]
pub struct Args {
    #[arg(long, default_value = "text")]
    format: Format,
    /// List everything that the text only counts, such as unchanged settings
    #[arg(long)]
    all: bool,
    /// Lift max_step, min_change and decrease_after for this one apply
    #[arg(long)]
    ignore_guards: bool,
    /// Let more accounts and members be deleted than max_deletes, by the code that the refusal printed
    #[arg(long, value_name = "CODE")]
    approve_deletes: Option<String>,
    #[arg(long, hide = true, num_args = 0, default_missing_value = "", value_parser = no_dry_run())]
    dry_run: Option<String>,
    #[command(flatten)]
    inputs: Inputs,
}

/// Other commands have that flag, so people try it here.
fn no_dry_run() -> UnknownArgumentValueParser {
    UnknownArgumentValueParser::suggest("`fairsync plan` shows what `apply` would do")
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        let gathered = self.inputs.gather_to_write().await?;
        if gathered.ledger.is_scratch() {
            output::warn(
                "without --ledger nothing is journalled, and guards will not remember this apply",
            );
        }
        let Accepted { policy, revision, .. } = &gathered.accepted;
        if let Some(at) = self.inputs.at {
            refuse_going_back(&gathered.ledger, policy, at).await?;
        }
        // A daemon that starts with git down must not go back to an older revision than this.
        if self.inputs.policy.policy.is_none() {
            remember_good(&gathered.ledger, &policy.site, revision).await?;
        }
        let operator = operator();
        let cycle = Cycle {
            ignore_guards: self.ignore_guards,
            operator: Some(&operator),
            ..gathered.cycle()
        };
        if let Some(code) = &self.approve_deletes {
            cycle.approve_deletes(code).await?;
        }
        let applied = cycle.apply().await?;
        let text = if self.all { plan::applied_in_full } else { plan::applied };
        self.format.print(&plan::json(&applied), || text(&applied))?;
        cycle.record(&applied).await?;
        gathered.finish(&applied).await.map(|()| ExitCode::SUCCESS)
    }
}

async fn refuse_going_back(ledger: &Ledger, policy: &Policy, at: Time) -> Result<()> {
    let mut guards = policy.rules.iter().map(|rule| &rule.guards);
    if guards.any(|guards| guards.max_step.is_some() || guards.decrease_after.is_some())
        && let Some(last) = ledger.state(&policy.site).await?.usage_at
    {
        ensure!(
            at >= last,
            "the last apply was at {}, and guards cannot count back from there; give a later --at",
            stamp(last)
        );
    }
    Ok(())
}
