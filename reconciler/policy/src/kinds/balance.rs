//! `balance`: a group's weight falls as what it consumes outgrows what it is due.

use fairsync_model::Decimal;
use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::{KindKeys, MemberNote, Terms};
use crate::check::{
    Checker, Draft, FactorSpec, FormKeys, GuardKeys, ShareKeys, SourceKeys, UsageKeys,
};
use crate::digest::{DigestText, digested};
use crate::document::{Duration, Name, OneOrMany};
use crate::notes::Notes;
use crate::{Form, Member, Metering, Shares};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keys {
    #[serde(flatten)]
    sources: SourceKeys,
    #[serde(flatten)]
    usage: UsageKeys,
    #[serde(flatten)]
    shares: ShareKeys,
    #[serde(flatten)]
    form: FormKeys,
    #[serde(flatten)]
    guards: GuardKeys,
    /// For balance: the clusters on which groups consume. Default: `obs`.
    consumed_on: Option<OneOrMany<Name>>,
    /// For balance: what is summed on `consumed_on`. Default: `measure`.
    #[schemars(extend("maxItems" = 8))]
    consumed_measure: Option<OneOrMany<FactorSpec>>,
    /// For balance: a running job counts as consumed for this much longer, such as 2m. It keeps a group from overshooting while the scheduler catches up.
    lookahead: Option<Duration>,
}

/// What entitles a group under `balance`.
#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    Contributed(Metering),
    Declared(Shares),
}

impl KindKeys for Keys {
    type Checked = (Basis, Metering);

    fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<(Basis, Metering)> {
        let path = rule.path;
        let measure = ("measure", self.usage.measure.as_ref());
        let other = self.consumed_measure.as_ref();
        let ubs = self.sources.check(checker, rule);
        let basis = if checker.document.mentions(&path.at("shares")) {
            let because = "beside `shares`, which declare what each group is due";
            checker.document.forbid(path, &["ubs"], because);
            self.shares.check(checker, rule).map(Basis::Declared)
        } else {
            checker.require(
                path,
                "ubs",
                "`ubs: [NAME]` for contributions, or `shares: {GROUP: N}`",
            );
            self.usage.metering(checker, rule, ubs, measure, other).map(Basis::Contributed)
        };
        let consumed_on = match &self.consumed_on {
            Some(names) => checker.sources(&path.at("consumed_on"), &names.0),
            None => rule.obs.and_then(|obs| checker.sources(&path.at("obs"), &[obs])),
        };
        let measure = if other.is_some() { ("consumed_measure", other) } else { measure };
        let consumed = self.usage.metering(checker, rule, consumed_on, measure, other);
        let lookahead =
            Duration::read(self.lookahead.as_ref(), checker.document, &path.at("lookahead"));
        self.form.check(checker, rule);
        self.guards.check(checker, rule, true);
        Some((basis?, Metering { lookahead, ..consumed? }))
    }

    fn clusters(&self) -> Vec<&Name> {
        let consumed_on = self.consumed_on.iter().flat_map(|names| &names.0);
        self.sources.names().iter().chain(consumed_on).collect()
    }
}

impl<'a> Terms<'a> for (&'a Basis, &'a Metering) {
    fn digest(&self, text: &mut DigestText) {
        text.record("Balance", &[("basis", self.0), ("consumed", self.1)]);
    }

    fn contributed(&self) -> Option<&'a Metering> {
        match self.0 {
            Basis::Contributed(metering) => Some(metering),
            Basis::Declared(_) => None,
        }
    }

    fn consumed(&self) -> Option<&'a Metering> {
        Some(self.1)
    }

    fn declared_shares(&self, _: Form) -> Option<&'a [Decimal]> {
        match self.0 {
            Basis::Contributed(_) => None,
            Basis::Declared(shares) => Some(shares),
        }
    }

    fn describe(&self, _: &[Member], notes: &mut Notes) {
        notes.usage(self.contributed(), self.consumed());
        notes.maybe("lookahead", self.1.lookahead);
    }

    fn describe_member(&self, index: usize, form: Form, note: MemberNote) {
        if let Some(shares) = self.declared_shares(form) {
            note("share", &shares[index]);
        }
    }
}

pub fn meterings_mut<'a>(
    basis: &'a mut Basis,
    consumed: &'a mut Metering,
) -> Vec<&'a mut Metering> {
    match basis {
        Basis::Contributed(contributed) => vec![contributed, consumed],
        Basis::Declared(_) => vec![consumed],
    }
}

digested! {
    <Basis> |basis, text| match basis {
        Basis::Contributed(metering) => text.tuple("Contributed", &[metering]),
        Basis::Declared(shares) => text.tuple("Declared", &[shares]),
    };
}
