//! `balance`: a group's weight falls as what it consumes outgrows what it is due.

use fairsync_model::Decimal;
use schemars::JsonSchema;
use serde::Deserialize;

use super::kind::{KindKeys, MemberNote, Terms};
use crate::check::{
    Checker, ConsumedKeys, Draft, FormKeys, GuardKeys, ShareKeys, SourceKeys, UsageKeys,
};
use crate::digest::{DigestText, digested};
use crate::document::{Duration, Name};
use crate::notes::Notes;
use crate::{Due, Form, Member, Metering, Shares};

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
    #[serde(flatten)]
    consumed: ConsumedKeys,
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
        let (measure, own_measure) = (&self.usage.measure, self.consumed.consumed_measure.as_ref());
        let contributed_on = self.sources.check(checker, rule);
        let window = self.usage.window.check(checker, path);
        measure.check(checker, path, own_measure);
        let has_shares = checker.document.mentions(&path.at("shares"));
        let declares = |member: &Member| checker.tree.groups[member.position].due != Due::default();
        let tree_has_shares = checker.tree.incomplete || rule.members.iter().any(declares);
        let basis = if has_shares || (tree_has_shares && !SourceKeys::is_given(checker, rule)) {
            let because = "beside `shares`, which declare what each group is due";
            checker.document.forbid(path, &SourceKeys::SPELLINGS, because);
            self.shares.check(checker, rule).map(Basis::Declared)
        } else {
            let key = checker.spelling(path, SourceKeys::SPELLINGS);
            let choices = "`contributed_on: [NAME]` for contributions, or a `share` to the groups";
            checker.require(path, key, choices);
            let given = contributed_on.zip(window);
            given
                .and_then(|(on, window)| measure.metering(checker, on, window, None, None))
                .map(Basis::Contributed)
        };
        let consumed_on = self.consumed.sources(checker, rule, &[rule.target.unwrap_or_default()]);
        let consumed = (consumed_on.zip(window))
            .and_then(|(on, window)| measure.metering(checker, on, window, own_measure, None));
        let lookahead =
            Duration::read(self.lookahead.as_ref(), checker.document, &path.at("lookahead"));
        self.form.check(checker, rule);
        self.guards.check(checker, rule, true);
        Some((basis?, Metering { lookahead, ..consumed? }))
    }

    fn clusters(&self) -> Vec<&Name> {
        self.sources.names().iter().chain(self.consumed.names()).collect()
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
