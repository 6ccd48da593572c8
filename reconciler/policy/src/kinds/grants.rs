//! `grants`: groups spend the hours that they were given, and something happens when they have.

use fairsync_model::{
    ACCEPT_SURPLUS, ClusterKind, Csv2Setting, Decimal, HtcondorSetting, KubernetesSetting,
    OpenstackSetting, POOL_MAX_CORES, Setting, SlurmSetting, Span, Value,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::budget::CORE_LIMITS;
use super::kind::{KindKeys, Mistake, Terms};
use crate::check::{Checker, Draft, GuardKeys, MeasureKeys, MeasureSpec, SpentKeys};
use crate::digest::DigestText;
use crate::document::{Duration, Name, Number, OneOrMany};
use crate::notes::{Notes, clusters};
use crate::{Member, Metering, Window};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keys {
    #[serde(flatten)]
    sources: SpentKeys,
    #[serde(flatten)]
    measure: MeasureKeys,
    #[serde(flatten)]
    guards: GuardKeys,
    /// For grants: `block` new jobs, only `tell`, or a lower {qos: NAME} or {share: N}. Default: block.
    #[schemars(with = "Option<Demotion>", extend("type" = ["string", "object"], "pattern" = "^(block|tell)$",
        "x-expects" = "block, tell, {qos: NAME} or {share: N}"))]
    when_spent: Option<serde_json::Value>,
    /// For grants: whether later grants repay usage that none covered. Default: forgive.
    debt: Option<Debt>,
    /// For grants: holds what running jobs may still use against the grant. A job without a time limit is taken to have this one.
    hold_running: Option<Duration>,
    /// For grants: the percentages of use at which a group's contacts are told. Default: [80, 100].
    warn_at: Option<OneOrMany<Number>>,
    /// For grants: how long before a grant ends they are told. Default: 14d.
    warn_before: Option<Duration>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("minProperties" = 1))]
struct Demotion {
    /// On Slurm: the only QOS that the group may use.
    qos: Option<Name>,
    /// Its share on Slurm, its quota on HTCondor, or else its limit.
    share: Option<Number>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Debt {
    Forgive,
    Repay,
}

/// The terms of a `grants` rule on one of its targets.
#[derive(Clone, Debug, PartialEq)]
pub struct Grants {
    /// Its window is only the recent past. A balance asks for the spans that it needs.
    pub spent: Metering,
    /// What a group that has spent its grants gets. Empty under `tell`.
    pub sanctions: Vec<Sanction>,
    /// As `when_spent` says it.
    pub when_spent: String,
    pub repays_debt: bool,
    /// The time limit of a job that has none, if running jobs are held against a grant.
    pub hold_running: Option<Span>,
    pub warn_at: Vec<Decimal>,
    pub warn_before: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sanction {
    pub setting: String,
    pub value: Value,
    /// A share acts on all that is below its group by itself.
    pub reaches_subgroups: bool,
}

impl Grants {
    /// Whether cores are limited near a grant's end: jobs are held, and blocked by a limit on cores.
    pub fn tapers(&self, kind: ClusterKind) -> bool {
        let blocks_cores = |sanction: &Sanction| {
            let setting = kind.setting(&sanction.setting);
            sanction.value == Value::whole(0)
                && setting.is_some_and(|setting| CORE_LIMITS.contains(&setting))
        };
        self.hold_running.is_some() && self.sanctions.iter().any(blocks_cores)
    }
}

impl Keys {
    fn demotion(&self) -> Demotion {
        self.when_spent
            .as_ref()
            .and_then(|given| Demotion::deserialize(given).ok())
            .unwrap_or_default()
    }

    fn only_tells(&self) -> bool {
        self.when_spent.as_ref().is_some_and(|given| given == "tell")
    }

    fn sanctions(&self, checker: &mut Checker, rule: &Draft) -> Option<Vec<Sanction>> {
        let (kind, set, path) = (rule.cluster_kind?, rule.set?, rule.path.at("when_spent"));
        let sanction = |setting: &str, value, reaches_subgroups| Sanction {
            setting: setting.to_owned(),
            value,
            reaches_subgroups,
        };
        let (Demotion { qos, share }, mut all) = (self.demotion(), Vec::new());
        if let Some(name) = qos.as_ref().filter(|_| kind == ClusterKind::Slurm) {
            if let Err(rules) = kind.check_object(name) {
                checker.document.error(
                    &path.at("qos"),
                    format!("`{}` cannot name a QOS", name.0),
                    rules,
                );
            }
            let name = name.to_lowercase();
            all.push(sanction(SlurmSetting::AccountQos.name(), Value::of_qos(&name, &name), true));
        }
        let is_qos = kind.setting(set) == Some(Setting::Slurm(SlurmSetting::AccountQos));
        if let Some(Number(share)) = share {
            let setting = if is_qos { SlurmSetting::Fairshare.name() } else { set };
            checker.check_step(&path.at("share"), share, kind.spec(setting));
            let is_tree = matches!(kind, ClusterKind::Slurm | ClusterKind::Htcondor);
            all.push(sanction(setting, share.into(), !is_tree));
        }
        if all.is_empty() && (qos.is_some() || is_qos) {
            let message = format!(
                "`qos` is for Slurm's {}, and says nothing for {set} on {}",
                SlurmSetting::AccountQos.name(),
                rule.target?
            );
            checker.document.error(
                &path,
                message,
                "add a `share` for the other clusters, such as `share: 0`",
            );
        } else if all.is_empty() && !self.only_tells() {
            all.push(sanction(set, Value::whole(0), true));
            // A quota of 0 stops nobody who may take what is idle.
            all.extend(
                (kind == ClusterKind::Htcondor)
                    .then(|| sanction(ACCEPT_SURPLUS, Value::whole(0), true)),
            );
        }
        Some(all)
    }
}

impl KindKeys for Keys {
    type Checked = Grants;

    fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Grants> {
        let path = rule.path;
        self.guards.check(checker, rule, true);
        checker.document.forbid(
            path,
            &["on_remove", "accept_surplus", "limits"],
            "in a grants rule",
        );
        checker.document.forbid(
            &path.at("guards"),
            &["max_step", "min_change", "decrease_after"],
            "in a grants rule",
        );
        self.measure.check(checker, path, None);
        let sources =
            match ["spent_on", "ubs"].iter().any(|key| checker.document.mentions(&path.at(key))) {
                true => self.sources.check(checker, rule).0,
                false => rule.all_targets.iter().map(|target| checker.own_source(target)).collect(),
            };
        let mut span = |key, found: &Option<Duration>| {
            Duration::read(found.as_ref(), checker.document, &path.at(key))
        };
        let (hold_running, warn_before) =
            (span("hold_running", &self.hold_running), span("warn_before", &self.warn_before));
        let warn_at =
            self.warn_at.as_ref().map_or(vec![Decimal::whole(80), Decimal::whole(100)], |all| {
                all.0.iter().map(|one| one.0).collect()
            });
        if warn_at.iter().any(|percent| !(Decimal::ONE..=Decimal::whole(100)).contains(percent)) {
            checker.document.error(
                &path.at("warn_at"),
                "`warn_at` takes percentages from 1 to 100",
                "write 80 for 80%",
            );
        }
        let sanctions = self.sanctions(checker, rule);
        let spent = self.measure.metering(
            checker,
            sources?,
            Window::Last(Span::days(14)),
            None,
            Some(&MeasureSpec::CHARGE),
        )?;
        if spent.measure.is_cumulative() {
            let hint = "measure something that is held, such as Cores or charge";
            checker.document.error(
                &path.at("measure"),
                "hours cannot be granted of a cumulative amount",
                hint,
            );
        }
        let Demotion { qos, share } = self.demotion();
        let words = [
            qos.map(|name| format!("the QOS {}", name.0)),
            share.map(|share| format!("a share of {}", share.0)),
        ];
        let when_spent = match Vec::from_iter(words.into_iter().flatten()).join(" and ") {
            _ if self.only_tells() => "nothing changes".to_owned(),
            demotion if demotion.is_empty() => "no new job starts".to_owned(),
            demotion => format!("jobs get {demotion}"),
        };
        Some(Grants {
            spent,
            sanctions: sanctions?,
            when_spent,
            repays_debt: self.debt == Some(Debt::Repay),
            hold_running,
            warn_at,
            warn_before: warn_before.unwrap_or(Span::days(14)),
        })
    }

    fn clusters(&self) -> Vec<&Name> {
        self.sources.names().iter().collect()
    }

    fn has_own_setting(&self) -> bool {
        true
    }

    fn own_setting(&self, kind: ClusterKind) -> Result<&'static str, Mistake> {
        let Demotion { qos, share } = self.demotion();
        Ok(match kind {
            ClusterKind::Slurm if qos.is_some() => SlurmSetting::AccountQos.name(),
            ClusterKind::Slurm if share.is_some() => SlurmSetting::Fairshare.name(),
            ClusterKind::Slurm => SlurmSetting::MaxCores.name(),
            ClusterKind::Htcondor => HtcondorSetting::Quota.name(),
            ClusterKind::Csv2 => Csv2Setting::Ctl.name(),
            ClusterKind::Cobald => POOL_MAX_CORES,
            ClusterKind::Kubernetes => KubernetesSetting::Cpu.name(),
            ClusterKind::Openstack => OpenstackSetting::Cores.name(),
            ClusterKind::Command => {
                return Err((
                    "a command cluster has no limit of its own".to_owned(),
                    "name its setting under `set`",
                ));
            }
        })
    }

    fn misfit(&self, setting: Setting, name: &str, _: Option<bool>) -> Option<Mistake> {
        let is_share = matches!(
            setting,
            Setting::Slurm(SlurmSetting::Fairshare)
                | Setting::Kubernetes(KubernetesSetting::Weight)
        );
        let blocks = self.when_spent.as_ref().is_none_or(|given| given == "block");
        (blocks && (is_share || setting.spec().is_rank)).then(|| {
            (
                format!("`{name}` of 0 blocks no job"),
                "remove `set`, or write `when_spent: {share: 0}`",
            )
        })
    }

    fn reserves(setting: Setting) -> bool {
        setting == Setting::Slurm(SlurmSetting::AccountQos)
    }
}

impl<'a> Terms<'a> for &'a Grants {
    fn digest(&self, text: &mut DigestText) {
        text.tuple("Grants", &[&self.spent, &self.when_spent]);
    }

    fn consumed(&self) -> Option<&'a Metering> {
        Some(&self.spent)
    }

    fn describe(&self, _: &[Member], notes: &mut Notes) {
        notes.add("spent_on", clusters(&self.spent));
        notes.add("when spent", &self.when_spent);
        notes.maybe("debt", self.repays_debt.then_some("repay"));
        notes.maybe("hold_running", self.hold_running);
        notes.add(
            "warn_at",
            Vec::from_iter(self.warn_at.iter().map(Decimal::to_string)).join(" + "),
        );
        notes.add("warn_before", self.warn_before);
    }
}

pub fn meterings_mut(terms: &mut Grants) -> Vec<&mut Metering> {
    vec![&mut terms.spent]
}
