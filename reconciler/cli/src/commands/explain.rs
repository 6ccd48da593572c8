use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use fairsync_engine::largest_records;
use fairsync_engine::source::Loaded;
use fairsync_ledger::{Ledger, RecordedPlan};
use fairsync_model::{Plan, now};
use fairsync_policy::{Policy, did_you_mean};
use fairsync_reports::explain::Explanation;

use crate::host::{Opened, SiteArgs};
use crate::inputs::{Inputs, ObserveArgs};
use crate::output::{self, Format};

/// Show how one group's values come about
///
/// Gives the arithmetic with its numbers filled in, any guard or override that acted, and the
/// records that count most. Where a cluster cannot be observed, it explains without. For a past
/// --at it answers from the journal, with the policy and usage that were known then.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  fairsync explain atlher --policy policies --ledger ledger.db")]
pub struct Args {
    /// The group's name in the policy
    group: String,
    /// How many of the largest records to list; finding them reads all records, unless it is 0
    #[arg(long, default_value_t = 5, value_name = "N")]
    top: usize,
    #[arg(long, default_value = "text")]
    format: Format,
    /// With --at, compute from today's policy and records, and do not look in the journal
    #[arg(long)]
    recompute: bool,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    observe: ObserveArgs,
}

impl Args {
    pub async fn run(self) -> Result<ExitCode> {
        if let Some((ledger, recorded)) = self.recorded().await? {
            return self.explain_recorded(&ledger, recorded).await;
        }
        let gathered = self.inputs.gather_for(&self.observe).await?;
        let policy = &gathered.accepted.policy;
        let mut plan = gathered.plan(gathered.cycle(), self.observe.is_live()).await?;
        self.check_group(policy, &plan)?;
        // A group leader's machine often has no way to the scheduler.
        let ours = plan.settings.iter().filter(|setting| setting.group == self.group);
        let unseen = ours.map(|one| {
            one.error.as_ref().filter(|_| one.observed.is_none() && self.observe.is_live())
        });
        if let Some(error) = unseen.collect::<Option<Vec<_>>>().and_then(|all| all.first().copied())
        {
            output::warn(&format!("{error}; explaining offline"));
            plan = gathered.plan(gathered.cycle(), false).await?;
        }
        if let Some(error) = gathered.intake.failure() {
            bail!("usage could not be read: {error}");
        }
        let known = (gathered.intake.usage.at, gathered.intake.last_record);
        let records =
            largest_records(&gathered.records, policy, &self.group, known, self.top).await?;
        gathered.ledger.close().await;
        let explanation = Explanation::new(&plan, &self.group, &records, false);
        self.format.print(&explanation, || explanation.text())
    }

    /// The plan that was in force at --at, if the journal has one.
    async fn recorded(&self) -> Result<Option<(Ledger, RecordedPlan)>> {
        let Inputs { at, policy, data } = &self.inputs;
        let is_past =
            at.is_some_and(|at| at <= now()) && !self.recompute && data.records.is_empty();
        let site = SiteArgs {
            config: policy.config.clone(),
            ledger: data.ledger.clone(),
            site: policy.site.clone(),
        };
        // Whatever is wrong with the ledger, computing afresh will report.
        let opened = if is_past { site.open().await.ok() } else { None };
        let Some(Opened { ledger, site, .. }) = opened else {
            return Ok(None);
        };
        // A policy given by hand, for a time after the last recorded plan, is a what-if.
        let latest = ledger.plan_at(&site, None).await?.map(|recorded| recorded.plan.at);
        if policy.policy.is_some() && latest <= *at {
            return Ok(None);
        }
        Ok(ledger.plan_at(&site, *at).await?.map(|recorded| (ledger, recorded)))
    }

    async fn explain_recorded(
        &self,
        ledger: &Ledger,
        RecordedPlan { plan, last_record, .. }: RecordedPlan,
    ) -> Result<ExitCode> {
        let revision = ledger.revision(&plan.site, &plan.revision).await?;
        let policy = Loaded::from(revision.context("the ledger lacks the policy of that time")?)
            .accept(Some(&plan.site))?
            .policy;
        self.check_group(&policy, &plan)?;
        let usage_at =
            plan.rules.iter().flat_map(|rule| rule.usages()).map(|(_, usage)| usage.to).next();
        let records = largest_records(
            ledger,
            &policy,
            &self.group,
            (usage_at.unwrap_or(plan.at), last_record),
            self.top,
        )
        .await?;
        ledger.close().await;
        let explanation = Explanation::new(&plan, &self.group, &records, true);
        self.format.print(&explanation, || explanation.text())
    }

    fn check_group(&self, policy: &Policy, plan: &Plan) -> Result<()> {
        let released = plan.settings.iter().map(|setting| &*setting.group);
        let known: std::collections::BTreeSet<&str> =
            policy.groups.iter().map(|group| &*group.name).chain(released).collect();
        if !known.contains(&*self.group) {
            bail!("unknown group `{}`; {}", self.group, did_you_mean(&self.group, known));
        }
        Ok(())
    }
}
