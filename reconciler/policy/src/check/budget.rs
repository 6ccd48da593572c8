//! The keys of a budget rule.

use fairsync_model::{Decimal, SettingSpec, Span, stamp};

use super::Checker;
use crate::document::{NumberOr, Path, Timestamp};
use crate::syntax::RuleSpec;
use crate::{Budget, Member, Metering, Period, Schedule, Shares, Source, Window};

impl Checker<'_> {
    pub(super) fn budget(
        &mut self,
        path: &Path,
        rule: &RuleSpec,
        members: &[Member],
        ubs: Option<Vec<Source>>,
        spec: Option<SettingSpec>,
    ) -> Option<Budget> {
        self.require(path, "ubs", "the clusters on which the grant is spent: `ubs: [NAME]`");
        self.require(path, "max_cores", "the highest limit that may be set");
        let core_hours = self.grants(path, rule, members);
        let schedule = self.schedule(path, rule);
        for (key, number) in [("step", rule.step), ("max_cores", rule.max_cores)] {
            number.inspect(|number| self.check_step(&path.at(key), number.0, spec));
        }
        let step = rule.step.map_or(Decimal::ONE, |step| step.0);
        let max_cores = rule.max_cores?.0;
        if step == Decimal::ZERO || (step > max_cores && rule.step.is_some()) {
            let message = format!("`step` must be above 0, and at most `max_cores` ({max_cores})");
            self.document.error(&path.at("step"), message, "write the cores of one drone or VM");
        }
        for source in ubs.iter().flatten().filter(|source| source.weight != Decimal::ONE) {
            let message =
                format!("a core-hour on `{}` costs {} of the grant", source.name, source.weight);
            let hint = "that is the cluster's `weight`; to count plain core-hours, declare it again without one";
            self.document.warn(&path.at("ubs"), message, hint);
        }
        let spent = Metering::cores(ubs?, Window::Grant(schedule?));
        let burst = rule.burst.map(|burst| burst.0);
        Some(Budget { spent, schedule: schedule?, core_hours: core_hours?, burst, step, max_cores })
    }

    fn grants(&mut self, rule_path: &Path, rule: &RuleSpec, members: &[Member]) -> Option<Shares> {
        self.require(rule_path, "core_hours", "the size of the grant");
        let path = rule_path.at("core_hours");
        match rule.core_hours.as_ref()? {
            NumberOr::Map(grants) => self.one_each(&path, grants, members),
            NumberOr::Number(grant) => {
                if members.len() > 1 {
                    let message = format!("each of {} groups gets this whole grant", members.len());
                    let hint = "name one under `groups`, or write `core_hours: {GROUP: N}`";
                    self.document.warn(&path, message, hint);
                }
                Some(vec![grant.0; members.len()])
            }
        }
    }

    fn schedule(&mut self, path: &Path, rule: &RuleSpec) -> Option<Schedule> {
        self.require(path, "start", "when the grant begins, such as `start: 2027-01-01`");
        if !self.document.mentions(&path.at("period")) {
            self.require(path, "end", "when the grant ends, or `period: month` if it repeats");
        }
        let start = Timestamp::read(rule.start.as_ref(), self.document, &path.at("start"));
        let end = Timestamp::read(rule.end.as_ref(), self.document, &path.at("end"));
        let every = rule.period.as_ref().map(|period| match period.0.as_str() {
            "month" => Ok(Period::Months(1)),
            "quarter" => Ok(Period::Months(3)),
            "year" => Ok(Period::Months(12)),
            other => other.parse::<Span>().map(Period::Span),
        });
        let report = |problem| self.document.error(&path.at("period"), problem, "choose another");
        let (every, start) = (every.transpose().map_err(report).ok()?, start?);
        if end.is_some_and(|end| end <= start) {
            let hint = "`end` is the first moment after the grant";
            self.document.error(&path.at("end"), "`end` is not after `start`", hint);
            return None;
        }
        let Some(every) = every else { return Some(Schedule::Once { start, end: end? }) };
        if let Some(cut) = end.map(|end| every.around(start, end)).filter(|p| Some(p.start) != end)
        {
            let hint = format!("write {} or {}", stamp(cut.start), stamp(cut.end));
            self.document.error(&path.at("end"), "`end` falls inside a period", hint);
        }
        Some(Schedule::Repeating { start, every, end })
    }
}
