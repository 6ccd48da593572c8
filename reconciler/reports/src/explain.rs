//! One group's values, step by step.

use anstyle::Style;
use fairsync_model::{
    Action, Balance, Outcome, Plan, PlannedRule, PlannedSetting, RecordShare, Time, stamp,
};
use serde::Serialize;

use crate::plan::{heading, shown, title};
use crate::table::Table;
use crate::{BOLD, paint, warnings};

#[derive(Serialize)]
pub struct Explanation<'a> {
    site: &'a str,
    revision: &'a str,
    at: Time,
    group: &'a str,
    /// Taken from the journal, and not computed now.
    recorded: bool,
    settings: Vec<&'a PlannedSetting>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    balances: Vec<&'a Balance>,
    largest_records: &'a [RecordShare],
    warnings: &'a [String],
    #[serde(skip)]
    plan: &'a Plan,
}

impl<'a> Explanation<'a> {
    pub fn new(
        plan: &'a Plan,
        group: &'a str,
        largest_records: &'a [RecordShare],
        recorded: bool,
    ) -> Self {
        Self {
            site: &plan.site,
            revision: &plan.revision,
            at: plan.at,
            group,
            recorded,
            settings: plan.settings.iter().filter(|setting| setting.group == group).collect(),
            balances: plan.balances.iter().filter(|balance| balance.group == group).collect(),
            largest_records,
            warnings: &plan.warnings,
            plan,
        }
    }

    pub fn text(&self) -> String {
        let mut out = heading(self.plan);
        if self.recorded {
            out += "From the journal: what was known then. --recompute uses today's policy and records.\n\n";
        }
        for balance in &self.balances {
            let words = format!("  {}; `fairsync statement` has each grant", balance.in_words());
            out += &format!(
                "{} (grants)\n{}\n\n",
                paint(BOLD, &format!("Rule {}", balance.rule)),
                paint(Style::new(), &words)
            );
        }
        if self.settings.is_empty() && self.balances.is_empty() {
            out += &paint(Style::new(), &format!("No rule covers {}.", self.group));
            out += "\n\n";
        }
        for setting in &self.settings {
            out += &format!("{}\n", title(self.plan, setting));
            for (number, step) in (1..).zip(&setting.explanation) {
                out += &format!("  {number}. {}\n", paint(Style::new(), step));
            }
            out +=
                &format!("  {}\n\n{}", paint(BOLD, &verdict(setting)), self.records(&setting.rule));
        }
        (out + &warnings(self.warnings)).trim_end().to_owned() + "\n"
    }

    fn records(&self, rule: &str) -> String {
        let mut out = String::new();
        for (side, usage) in self.plan.rule(rule).into_iter().flat_map(PlannedRule::usages) {
            let ours = |record: &&RecordShare| {
                record.rule == rule && record.consumed == (side == "consumed")
            };
            let mut table = Table::new("rlll");
            for record in self.largest_records.iter().filter(ours) {
                let stop = record.stop_time.map_or("still running".to_owned(), stamp);
                let period = format!("{} to {stop}", stamp(record.start_time));
                table.row(
                    Style::new(),
                    [&usage.show(record.amount), &record.cluster, &period, &record.record_id],
                );
            }
            let lines = table.render("    ");
            if !lines.is_empty() {
                let side = if self.recorded {
                    format!("{side}, as they are stored today")
                } else {
                    side.to_owned()
                };
                out +=
                    &format!("  Largest records {side}, by their part in the window:\n{lines}\n");
            }
        }
        out
    }
}

pub(crate) fn verdict(setting: &PlannedSetting) -> String {
    let (now, desired) = (shown(setting.current()), shown(setting.desired.as_ref()));
    let result = match (setting.action, setting.outcome) {
        (_, Some(Outcome::Applied)) => {
            format!("was changed from {now} to {desired}, and read back")
        }
        _ if setting.error.is_some() => {
            format!("is not written: {}", setting.error.as_deref().unwrap_or_default())
        }
        (Action::Update, _) if setting.current().is_none() => format!("is to be {desired}"),
        (Action::Update, _) => format!("is {now}, and is to become {desired}"),
        (Action::None, _) if setting.observed.is_none() => {
            format!("was last set to {now}, which is still right")
        }
        (Action::None, _) => format!("is {now}, as it should be"),
        (Action::Hold, _) if setting.current().is_none() => "is left as it is".to_owned(),
        (Action::Hold, _) => format!("stays at {now}"),
        (Action::Release, _) => format!("is released: {}", setting.reason),
    };
    format!("{}: {} of {} {result}", setting.group, setting.setting, setting.object)
}
