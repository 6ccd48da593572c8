//! The keys that give a rule's groups their weights.

use fairsync_model::text::some_of;
use fairsync_model::{Decimal, Factor, Measure, SettingSpec, Span};
use indexmap::IndexMap;

use super::Checker;
use crate::document::{Duration, Number, Path};
use crate::syntax::{KindSpec, RuleSpec};
use crate::{Basis, Form, Member, Metering, RuleKind, Shares, Source, Window};

/// The keys that only some kinds of rule take.
const OWN_KEYS: [(&[&str], &[KindSpec]); 10] = {
    use KindSpec::{Balance, Budget, Contribution, Fixed, Sharing, Softmax};
    [
        (&["p_min", "p_max", "spread", "total", "limits"], &[Contribution, Fixed, Balance]),
        (&["ubs"], &[Contribution, Balance, Softmax, Budget]),
        (&["window", "measure", "default_score"], &[Contribution, Balance, Softmax]),
        (&["consumed_on", "consumed_measure", "lookahead"], &[Balance]),
        (&["shares"], &[Fixed, Balance]),
        (&["values"], &[Fixed]),
        (&["guards"], &[Contribution, Fixed, Balance, Softmax, Budget]),
        (&["order", "capacity", "headroom", "floor"], &[Softmax]),
        (&["core_hours", "start", "end", "period", "burst", "step", "max_cores"], &[Budget]),
        (&["owners", "rate", "dynamic", "share_after"], &[Sharing]),
    ]
};

impl KindSpec {
    /// Whether it gives weights, which a form then turns into values.
    pub(super) fn weighs(self) -> bool {
        matches!(self, Self::Contribution | Self::Fixed | Self::Balance)
    }

    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Checker<'_> {
    pub(super) fn kind(
        &mut self,
        path: &Path,
        rule: &RuleSpec,
        members: &[Member],
        spec: Option<SettingSpec>,
    ) -> Option<RuleKind> {
        let ubs = rule.ubs.as_ref().and_then(|ubs| self.sources(&path.at("ubs"), &ubs.0));
        let kind = rule.kind?;
        for (keys, _) in OWN_KEYS.iter().filter(|(_, kinds)| !kinds.contains(&kind)) {
            self.forbid(path, keys, &format!("in a {} rule", kind.name()));
        }
        match kind {
            KindSpec::Contribution => {
                self.require(path, "ubs", "the clusters on which groups contribute: `ubs: [NAME]`");
                self.metering(path, rule, "measure", ubs).map(RuleKind::Contribution)
            }
            KindSpec::Fixed => self.fixed(path, rule, members, spec).map(RuleKind::Fixed),
            KindSpec::Balance => self.balance(path, rule, members, ubs),
            KindSpec::Sharing => self.sharing(path, rule, members).map(RuleKind::Sharing),
            KindSpec::Softmax => {
                self.softmax(path, rule, members, ubs, spec).map(RuleKind::Softmax)
            }
            KindSpec::Budget => self.budget(path, rule, members, ubs, spec).map(RuleKind::Budget),
        }
    }

    /// Cores on the rule's own cluster, over its window.
    pub(super) fn watched(&self, rule: &RuleSpec, kind: &RuleKind, form: Form) -> Option<Metering> {
        let window = match kind {
            RuleKind::Fixed(_) if form != Form::AsGiven => Window::Last(Span::days(14)),
            _ => kind.contributed().filter(|_| kind.consumed().is_none())?.window,
        };
        Some(Metering::cores(vec![self.own_source(rule.obs.as_ref()?)?], window))
    }

    fn fixed(
        &mut self,
        path: &Path,
        rule: &RuleSpec,
        members: &[Member],
        spec: Option<SettingSpec>,
    ) -> Option<Shares> {
        if !self.document.mentions(&path.at("values")) {
            self.require(path, "shares", "`shares: {GROUP: N}` or `values: {GROUP: N}`");
            return self.shares(&path.at("shares"), rule.shares.as_ref()?, members);
        }
        self.forbid(path, &["shares"], "beside `values`");
        let values = rule.values.as_ref()?;
        for (group, value) in values {
            self.check_step(&path.at("values").at(group), value.0, spec);
        }
        self.one_each(&path.at("values"), values, members)
    }

    fn balance(
        &mut self,
        path: &Path,
        rule: &RuleSpec,
        members: &[Member],
        ubs: Option<Vec<Source>>,
    ) -> Option<RuleKind> {
        let basis = if self.document.mentions(&path.at("shares")) {
            self.forbid(path, &["ubs"], "beside `shares`, which declare what each group is due");
            let shares = rule.shares.as_ref();
            shares.and_then(|s| self.shares(&path.at("shares"), s, members)).map(Basis::Declared)
        } else {
            self.require(path, "ubs", "`ubs: [NAME]` for contributions, or `shares: {GROUP: N}`");
            self.metering(path, rule, "measure", ubs).map(Basis::Contributed)
        };
        let consumed_on = match (&rule.consumed_on, &rule.obs) {
            (Some(names), _) => self.sources(&path.at("consumed_on"), &names.0),
            (None, Some(obs)) => self.sources(&path.at("obs"), std::slice::from_ref(obs)),
            (None, None) => None,
        };
        let key = if rule.consumed_measure.is_some() { "consumed_measure" } else { "measure" };
        let consumed = self.metering(path, rule, key, consumed_on);
        let lookahead =
            Duration::read(rule.lookahead.as_ref(), self.document, &path.at("lookahead"));
        Some(RuleKind::Balance { basis: basis?, consumed: Metering { lookahead, ..consumed? } })
    }

    fn shares(
        &mut self,
        path: &Path,
        given: &IndexMap<String, Number>,
        members: &[Member],
    ) -> Option<Shares> {
        let shares = self.one_each(path, given, members)?;
        if shares.iter().all(|&share| share == Decimal::ZERO) {
            self.document.warn(path, "all shares are 0, so the rule will hold", "raise one");
        }
        Some(shares)
    }

    /// A forgotten group must not become a group with nothing.
    pub(super) fn one_each(
        &mut self,
        path: &Path,
        given: &IndexMap<String, Number>,
        members: &[Member],
    ) -> Option<Shares> {
        let groups = || members.iter().map(|member| member.group.as_str());
        let forgotten: Vec<&str> =
            groups().filter(|group| !self.document.mentions(&path.at(group))).collect();
        if !forgotten.is_empty() {
            let hint =
                "give each a number (0 is one), or list the groups meant under the rule's `groups`";
            self.document.error(path, format!("no entry for {}", some_of(&forgotten)), hint);
        }
        groups().map(|group| Some(given.get(group)?.0)).collect()
    }

    pub(super) fn metering(
        &mut self,
        path: &Path,
        rule: &RuleSpec,
        measure_key: &str,
        sources: Option<Vec<Source>>,
    ) -> Option<Metering> {
        self.require(path, "window", "how far back usage counts, such as `window: 14d`");
        let window = Duration::read(rule.window.as_ref(), self.document, &path.at("window"));
        let all = [&rule.measure, &rule.consumed_measure].into_iter().flatten();
        if rule.default_score.is_some() && all.flat_map(|m| &m.0).all(|f| f.score.is_none()) {
            let hint = "name a `score` under `measure`, or remove it";
            self.document.key_error(&path.at("default_score"), "no score is measured", hint);
        }
        let given = if measure_key == "measure" { &rule.measure } else { &rule.consumed_measure };
        let (mut factors, mut default_scores) = (Vec::new(), Vec::new());
        for (index, factor) in given.iter().flat_map(|list| &list.0).enumerate() {
            if factor.score.is_none() && factor.default_score.is_some() {
                let hint = "name the `score` that it stands in for, or remove it";
                let path = path.at(measure_key).at(index);
                self.document.error(&path, "`default_score` without a `score`", hint);
            }
            factors.push(Factor {
                component: factor.component.as_ref()?.0.clone(),
                score: factor.score.as_ref().map(|name| name.0.clone()),
                cumulative: factor.cumulative,
            });
            default_scores.push(factor.default_score.or(rule.default_score).map(|number| number.0));
        }
        let measure = if factors.is_empty() { Measure::cores(None) } else { Measure(factors) };
        default_scores.resize(measure.0.len(), None);
        Some(Metering {
            sources: sources?,
            lookahead: None,
            window: Window::Last(window?),
            measure,
            default_scores,
        })
    }
}
