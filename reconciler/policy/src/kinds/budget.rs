//! `budget`: a grant of core-hours, and the time that it must last.

use fairsync_model::{
    Csv2Setting, Decimal, HtcondorSetting, KubernetesSetting, Measure, OpenstackSetting, Setting,
    SlurmSetting, stamp,
};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::{KindKeys, MemberNote, Mistake, Terms};
use crate::check::{Checker, Draft, GuardKeys, MeasureKeys, PeriodKeys, SpentKeys, one_each};
use crate::digest::DigestText;
use crate::document::{Name, Named, Number, NumberOr, Path, Timestamp};
use crate::notes::{Notes, clusters};
use crate::{Form, Member, Metering, Schedule, Shares, Source, Window};

pub(super) const CORE_LIMITS: [Setting; 6] = [
    Setting::Csv2(Csv2Setting::Ctl),
    Setting::Slurm(SlurmSetting::MaxCores),
    Setting::Htcondor(HtcondorSetting::Quota),
    Setting::POOL_MAX_CORES,
    Setting::Kubernetes(KubernetesSetting::Cpu),
    Setting::Openstack(OpenstackSetting::Cores),
];

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keys {
    #[serde(flatten)]
    sources: SpentKeys,
    #[serde(flatten)]
    measure: MeasureKeys,
    #[serde(flatten)]
    period: PeriodKeys,
    #[serde(flatten)]
    guards: GuardKeys,
    /// For budget: the grant, or each group's, in hours of the measure.
    #[schemars(with = "Option<NumberOr<Named<Number>>>")]
    core_hours: Option<NumberOr<IndexMap<String, Number>>>,
    /// For budget: the first moment after the grant.
    end: Option<Timestamp>,
    /// For budget: the core-hours by which spending may run ahead of an even pace.
    burst: Option<Number>,
    /// For budget: the limit is rounded down to a multiple of this. Default: 1.
    step: Option<Number>,
    /// For budget: the highest limit.
    max_cores: Option<Number>,
}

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
    /// Where the measure is not cores and the limit is: the cores held meanwhile, to tell what one costs.
    pub cores: Option<Metering>,
}

impl KindKeys for Keys {
    type Checked = Budget;

    fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Budget> {
        self.guards.check(checker, rule, true);
        let Draft { path, ref members, spec, .. } = *rule;
        let (sources, sources_path) = self.sources.check(checker, rule);
        self.measure.check(checker, path, None);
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
        let counts_cores = !checker.document.mentions(&path.at("measure"));
        for source in sources.iter().flatten().filter(|s| counts_cores && s.weight != Decimal::ONE)
        {
            let message =
                format!("a core-hour on `{}` costs {} of the grant", source.name, source.weight);
            let hint = "that is the cluster's `weight`; to count plain core-hours, declare it again without one";
            checker.document.warn(&sources_path, message, hint);
        }
        let (schedule, window) = (schedule?, Window::Grant(schedule?));
        let spent = self.measure.metering(checker, sources?, window, None, None)?;
        if spent.measure.is_cumulative() {
            let hint = "measure something that is held, such as Cores or charge";
            checker.document.error(
                &path.at("measure"),
                "a budget cannot pace a cumulative amount",
                hint,
            );
        }
        let setting = rule.cluster_kind.zip(rule.set).and_then(|(kind, name)| kind.setting(name));
        let is_in_cores = spent.currency.is_none() && spent.measure == Measure::cores(None);
        let unweighted = |source: &Source| Source { weight: Decimal::ONE, ..source.clone() };
        let cores = (!is_in_cores && setting != Some(Setting::Custom))
            .then(|| Metering::cores(spent.sources.iter().map(unweighted).collect(), window));
        let burst = self.burst.map(|burst| burst.0);
        Some(Budget { spent, schedule, core_hours: core_hours?, burst, step, max_cores, cores })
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
            let hint = "set cloud.cores_ctl, account.max_cores, group.quota or pool.max_cores, or else namespace.cpu or project.cores";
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
        let start = self.period.start(checker, path);
        let end = Timestamp::read(self.end.as_ref(), checker.document, &path.at("end"));
        let (every, start) = (self.period.period(checker, path), start?);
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
        let Budget { spent, schedule, core_hours, burst, step, max_cores, cores: _ } = self;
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

    fn supporting(&self) -> Option<&'a Metering> {
        self.cores.as_ref()
    }

    fn describe(&self, _: &[Member], notes: &mut Notes) {
        notes.add("spent_on", clusters(&self.spent));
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
    [&mut terms.spent].into_iter().chain(&mut terms.cores).collect()
}
