//! `fairshare`: each group gets its due over all clusters, as far as demand and placement allow.

use fairsync_model::{
    Csv2Setting, Decimal, HtcondorSetting, KubernetesSetting, Setting, SlurmSetting, Span,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::{KindKeys, Mistake, Terms};
use crate::check::{
    Checker, ConsumedKeys, Draft, FormKeys, GuardKeys, MeasureSpec, SourceKeys, UsageKeys,
};
use crate::digest::DigestText;
use crate::document::{Name, Number};
use crate::notes::Notes;
use crate::{Form, Member, Metering, Period, Total, Window};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keys {
    #[serde(flatten)]
    counted: CountedKeys,
    #[serde(flatten)]
    form: FormKeys,
    #[serde(flatten)]
    guards: GuardKeys,
    /// For fairshare on a namespace's or a project's quota: lends what groups leave idle to those that fill theirs.
    lend: Option<LendSpec>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["headroom"]))]
struct LendSpec {
    /// What stays free for each group beyond its use. Make it at least the largest pod or server.
    headroom: Option<Number>,
}

/// What decides who is ahead. A softmax that goes by that has these keys too.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CountedKeys {
    #[serde(flatten)]
    pub sources: SourceKeys,
    #[serde(flatten)]
    consumed: ConsumedKeys,
    #[serde(flatten)]
    pub usage: UsageKeys,
}

/// The terms of a `fairshare` rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Fairshare {
    /// What each group gave, if that is what it is due. Else the tree says.
    pub contributed: Option<Metering>,
    pub consumed: Metering,
    /// The same with a short memory: the pace at which each group consumes now, and where.
    pub recent: Metering,
    /// If idle quota is lent: what stays free for each group beyond its use.
    pub lending_headroom: Option<Decimal>,
}

impl KindKeys for Keys {
    type Checked = Fairshare;

    fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Fairshare> {
        // To remove them, as the usual hint says, would make all groups equal.
        let found = checker.document.diagnostics.iter_mut();
        for error in
            found.filter(|one| one.message == "`shares` has no meaning in a fairshare rule")
        {
            error.hint = "give each group its `share` under `groups`".to_owned();
        }
        let terms = self.counted.check(checker, rule);
        self.form.check_or(checker, rule, default_form(rule));
        self.guards.check(checker, rule, true);
        if rule.hard_quota().is_none() || matches!(rule.form, Some(Form::Range { .. })) {
            let because = "unless the rule divides a `total` into namespaces' or projects' quotas";
            checker.document.forbid(rule.path, &["lend"], because);
        }
        warn_of_hindrances(checker, rule, terms.as_ref());
        let lending_headroom = self.lend.as_ref().and_then(|lend| Some(lend.headroom?.0));
        Some(Fairshare { lending_headroom, ..terms? })
    }

    fn clusters(&self) -> Vec<&Name> {
        self.counted.clusters()
    }

    fn misfit(&self, setting: Setting, name: &str, _: Option<bool>) -> Option<Mistake> {
        let hint = "write `kind: softmax` and `order: fairshare`";
        (setting == Setting::Csv2(Csv2Setting::Softmax))
            .then(|| (format!("`{name}` neither divides a cloud nor is a rank"), hint))
    }
}

/// Keys that are often left over from `balance`, and keep groups from their shares.
fn warn_of_hindrances(checker: &mut Checker, rule: &Draft, terms: Option<&Fairshare>) {
    let (document, guards) = (&mut *checker.document, rule.path.at("guards"));
    for guard in document.keys(&guards).into_iter().filter(|guard| guard != "stale_after") {
        let message = format!("`{guard}` slows the corrections of a fairshare rule");
        document.warn(
            &guards.at(guard),
            message,
            "remove it, or see its cost with `simulate --base`",
        );
    }
    if rule.set == Some(SlurmSetting::Fairshare.name())
        && matches!(rule.form, Some(Form::Range { min, .. }) if min > Decimal::ZERO)
    {
        let message = "only a share of 0 holds back an account that has not run here";
        document.warn(&rule.path.at("p_min"), message, "remove `p_min` and `p_max`");
    }
    if let Some((terms, target)) = terms.zip(rule.target)
        && terms.consumed.sources.iter().all(|source| source.name != target)
    {
        let message = format!("what groups use on `{target}` does not count");
        document.warn(&rule.path.at("consumed_on"), message, "add the rule's target");
    }
}

impl CountedKeys {
    pub fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Fairshare> {
        let (measure, own_measure) = (&self.usage.measure, self.consumed.consumed_measure.as_ref());
        let contributed_on = self.sources.check(checker, rule);
        let targets: Vec<&str> = rule.all_targets.iter().map(|name| &**name).collect();
        let consumed_on = self.consumed.sources(checker, rule, &targets);
        let window = self.usage.window.check(checker, rule.path);
        measure.check(checker, rule.path, own_measure);
        rule.takes_tree_shares = !SourceKeys::is_given(checker, rule);
        let charge = Some(&MeasureSpec::CHARGE);
        let contributed = match rule.takes_tree_shares {
            true => None,
            false => Some(measure.metering(checker, contributed_on?, window?, None, charge)?),
        };
        let consumed = measure.metering(checker, consumed_on?, window?, own_measure, charge)?;
        let recent = Metering { window: Window::HalfLife(lately(window?)), ..consumed.clone() };
        Some(Fairshare { contributed, consumed, recent, lending_headroom: None })
    }

    pub fn clusters(&self) -> Vec<&Name> {
        self.sources.names().iter().chain(self.consumed.names()).collect()
    }
}

/// Long enough that one job or one late peer does not sway it, and short beside the rule's memory.
fn lately(window: Window) -> Span {
    let day = Span::days(1);
    let memory = match window {
        Window::Last(span)
        | Window::HalfLife(span)
        | Window::Period { every: Period::Span(span), .. } => span,
        Window::Period { every: Period::Months(_), .. } | Window::Grant(_) => return day,
    };
    u32::try_from(memory.seconds() / 14).map_or(day, Span::from_seconds).clamp(Span::SECOND, day)
}

fn default_form(rule: &Draft) -> Option<Form> {
    let range = |min, max| Form::Range {
        min: Decimal::whole(min),
        max: Decimal::whole(max),
        full_spread: false,
    };
    let setting = rule.cluster_kind.zip(rule.set).and_then(|(kind, name)| kind.setting(name));
    // That mistake has been reported.
    let Some(setting) = setting else { return Some(Form::Split(Total::Pool)) };
    Some(match setting {
        // Only 0 holds back an account that has not run here.
        Setting::Slurm(SlurmSetting::Fairshare) => range(0, 10_000_000),
        Setting::Htcondor(HtcondorSetting::DynamicQuota) => {
            Form::Split(Total::Number(Decimal::ONE))
        }
        setting if setting.spec().is_rank => range(1, 10_000),
        Setting::Slurm(_) | Setting::Htcondor(_) => Form::Split(Total::Pool),
        Setting::Kubernetes(KubernetesSetting::Weight) => {
            Form::Split(Total::Number(Decimal::whole(100)))
        }
        // Nothing tells how large these are.
        Setting::Csv2(_)
        | Setting::Cobald(_)
        | Setting::Kubernetes(_)
        | Setting::Openstack(_)
        | Setting::Custom => return None,
    })
}

impl<'a> Terms<'a> for &'a Fairshare {
    fn digest(&self, text: &mut DigestText) {
        text.tuple("Fairshare", &[&self.contributed, &self.consumed]);
        text.addition("lend", self.lending_headroom);
    }

    fn describe(&self, _: &[Member], notes: &mut Notes) {
        notes.usage(self.contributed(), self.consumed());
        notes.maybe("lend.headroom", self.lending_headroom);
    }

    fn contributed(&self) -> Option<&'a Metering> {
        self.contributed.as_ref()
    }

    fn consumed(&self) -> Option<&'a Metering> {
        Some(&self.consumed)
    }

    fn supporting(&self) -> Option<&'a Metering> {
        Some(&self.recent)
    }

    fn reads_demand(&self) -> bool {
        true
    }
}

pub fn meterings_mut(terms: &mut Fairshare) -> Vec<&mut Metering> {
    terms.contributed.iter_mut().chain([&mut terms.consumed, &mut terms.recent]).collect()
}
