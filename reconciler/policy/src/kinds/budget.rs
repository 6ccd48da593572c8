//! `budget`: a grant of core-hours, and the time that it must last.

use fairsync_model::{Csv2Setting, Decimal, HtcondorSetting, Setting, SlurmSetting, Span, stamp};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::{KindKeys, MemberNote, Mistake, Terms};
use crate::check::{Checker, Draft, GuardKeys, SourceKeys, one_each};
use crate::digest::DigestText;
use crate::document::{Name, Named, Number, NumberOr, Path, Timestamp};
use crate::notes::{Notes, clusters};
use crate::{Form, Member, Metering, Period, Schedule, Shares, Window, with_schema};

const CORE_LIMITS: [Setting; 4] = [
    Setting::Csv2(Csv2Setting::Ctl),
    Setting::Slurm(SlurmSetting::MaxCores),
    Setting::Htcondor(HtcondorSetting::Quota),
    Setting::POOL_MAX_CORES,
];

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keys {
    #[serde(flatten)]
    sources: SourceKeys,
    #[serde(flatten)]
    guards: GuardKeys,
    /// For budget: the grant, or each group's.
    #[schemars(with = "Option<NumberOr<Named<Number>>>")]
    core_hours: Option<NumberOr<IndexMap<String, Number>>>,
    /// For budget: when the grant begins.
    start: Option<Timestamp>,
    /// For budget: the first moment after the grant.
    end: Option<Timestamp>,
    /// For budget: the grant is given anew each month, quarter, year, or a duration such as 30d.
    period: Option<PeriodSpec>,
    /// For budget: the core-hours by which spending may run ahead of an even pace.
    burst: Option<Number>,
    /// For budget: the limit is rounded down to a multiple of this. Default: 1.
    step: Option<Number>,
    /// For budget: the highest limit.
    max_cores: Option<Number>,
}

#[derive(Debug, Deserialize)]
pub struct PeriodSpec(pub String);

with_schema!(PeriodSpec, {
    "type": "string", "pattern": "^(month|quarter|year|([0-9]+(mo|[ywdhms]))+)$",
    "x-expects": "month, quarter, year, or a duration such as 30d"
});

/// The terms of a `budget` rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Budget {
    /// Its window is the `schedule`.
    pub spent: Metering,
    pub schedule: Schedule,
    /// Each member's grant, for one period.
    pub core_hours: Shares,
    /// The core-hours by which spending may run ahead of an even pace.
    pub burst: Option<Decimal>,
    pub step: Decimal,
    pub max_cores: Decimal,
}

impl KindKeys for Keys {
    type Checked = Budget;

    fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Budget> {
        self.guards.check(checker, rule, true);
        let Draft { path, ref members, spec, .. } = *rule;
        let ubs = self.sources.check(checker, rule);
        checker.require(path, "ubs", "the clusters on which the grant is spent: `ubs: [NAME]`");
        checker.require(path, "max_cores", "the highest limit that may be set");
        let core_hours = self.core_hours(checker, path, members);
        let schedule = self.schedule(checker, path);
        for (key, number) in [("step", self.step), ("max_cores", self.max_cores)] {
            number.inspect(|number| checker.check_step(&path.at(key), number.0, spec));
        }
        let step = self.step.map_or(Decimal::ONE, |step| step.0);
        let max_cores = self.max_cores?.0;
        if step == Decimal::ZERO || (step > max_cores && self.step.is_some()) {
            let message = format!("`step` must be above 0, and at most `max_cores` ({max_cores})");
            checker.document.error(&path.at("step"), message, "write the cores of one drone or VM");
        }
        for source in ubs.iter().flatten().filter(|source| source.weight != Decimal::ONE) {
            let message =
                format!("a core-hour on `{}` costs {} of the grant", source.name, source.weight);
            let hint = "that is the cluster's `weight`; to count plain core-hours, declare it again without one";
            checker.document.warn(&path.at("ubs"), message, hint);
        }
        let spent = Metering::cores(ubs?, Window::Grant(schedule?));
        let burst = self.burst.map(|burst| burst.0);
        Some(Budget { spent, schedule: schedule?, core_hours: core_hours?, burst, step, max_cores })
    }

    fn clusters(&self) -> Vec<&Name> {
        self.sources.names().iter().collect()
    }

    fn misfit(
        &self,
        setting: Setting,
        name: &str,
        accept_surplus: Option<bool>,
    ) -> Option<Mistake> {
        if setting != Setting::Custom && !CORE_LIMITS.contains(&setting) {
            let hint = "set cloud.cores_ctl, account.max_cores, group.quota or pool.max_cores";
            return Some((format!("`{name}` does not limit a group's cores"), hint));
        }
        let message = "a group that accepts surplus runs past its quota, and so past its grant";
        (accept_surplus == Some(true))
            .then(|| (message.to_owned(), "write `accept_surplus: false`"))
    }
}

impl Keys {
    fn core_hours(
        &self,
        checker: &mut Checker,
        rule_path: &Path,
        members: &[Member],
    ) -> Option<Shares> {
        checker.require(rule_path, "core_hours", "the size of the grant");
        let path = rule_path.at("core_hours");
        match self.core_hours.as_ref()? {
            NumberOr::Map(grants) => one_each(checker, &path, grants, members),
            NumberOr::Number(grant) => {
                if members.len() > 1 {
                    let message = format!("each of {} groups gets this whole grant", members.len());
                    let hint = "name one under `groups`, or write `core_hours: {GROUP: N}`";
                    checker.document.warn(&path, message, hint);
                }
                Some(vec![grant.0; members.len()])
            }
        }
    }

    fn schedule(&self, checker: &mut Checker, path: &Path) -> Option<Schedule> {
        checker.require(path, "start", "when the grant begins, such as `start: 2027-01-01`");
        if !checker.document.mentions(&path.at("period")) {
            checker.require(path, "end", "when the grant ends, or `period: month` if it repeats");
        }
        let start = Timestamp::read(self.start.as_ref(), checker.document, &path.at("start"));
        let end = Timestamp::read(self.end.as_ref(), checker.document, &path.at("end"));
        let every = self.period.as_ref().map(|period| match period.0.as_str() {
            "month" => Ok(Period::Months(1)),
            "quarter" => Ok(Period::Months(3)),
            "year" => Ok(Period::Months(12)),
            other => other.parse::<Span>().map(Period::Span),
        });
        let report =
            |problem| checker.document.error(&path.at("period"), problem, "choose another");
        let (every, start) = (every.transpose().map_err(report).ok()?, start?);
        if end.is_some_and(|end| end <= start) {
            let hint = "`end` is the first moment after the grant";
            checker.document.error(&path.at("end"), "`end` is not after `start`", hint);
            return None;
        }
        let Some(every) = every else { return Some(Schedule::Once { start, end: end? }) };
        if let Some(cut) = end.map(|end| every.around(start, end)).filter(|p| Some(p.start) != end)
        {
            let hint = format!("write {} or {}", stamp(cut.start), stamp(cut.end));
            checker.document.error(&path.at("end"), "`end` falls inside a period", hint);
        }
        Some(Schedule::Repeating { start, every, end })
    }
}

impl<'a> Terms<'a> for &'a Budget {
    fn digest(&self, text: &mut DigestText) {
        let Budget { spent, schedule, core_hours, burst, step, max_cores } = self;
        text.word("Budget(");
        text.record(
            "Budget",
            &[
                ("spent", spent),
                ("schedule", schedule),
                ("core_hours", core_hours),
                ("burst", burst),
                ("step", step),
                ("max_cores", max_cores),
            ],
        );
        text.word(")");
    }

    fn consumed(&self) -> Option<&'a Metering> {
        Some(&self.spent)
    }

    fn describe(&self, _: &[Member], notes: &mut Notes) {
        notes.add("ubs", clusters(&self.spent));
        notes.add("period", self.spent.window);
        notes.maybe("burst", self.burst);
        notes.add("step", self.step);
        notes.add("max_cores", self.max_cores);
    }

    fn describe_member(&self, index: usize, _: Form, note: MemberNote) {
        note("core_hours", &self.core_hours[index]);
    }
}

pub fn meterings_mut(terms: &mut Budget) -> Vec<&mut Metering> {
    vec![&mut terms.spent]
}
