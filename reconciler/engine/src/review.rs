//! Two revisions of one site, planned on the same records, observation and clock.

use std::collections::{BTreeMap, HashSet};

use fairsync_ledger::Ledger;
use fairsync_model::{
    Action, Plan, PlannedSetting, Prospect, Review, Side, Snapshot, State, Time, Usage,
};
use fairsync_planner::{
    Inputs, forecast, objects_of_change, plan, queries, queries_of_rule, shifts,
};
use fairsync_policy::{Policy, PolicySet, SiteError, changes};

use crate::survey::Survey;
use crate::{Clusters, Intake, Result, SavedSnapshot};

/// What there is to plan one site on.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    /// Its records win over a published file's usage.
    pub ledger: Option<&'a Ledger>,
    pub peers: &'a crate::remote::Peers,
    pub saved: Option<&'a SavedSnapshot>,
    /// Observed if there is no published file.
    pub clusters: Option<&'a Clusters>,
    pub at: Time,
    pub ignore_guards: bool,
}

/// A site's policy in a checked revision.
pub fn side<'a>(set: &'a PolicySet, site: &str) -> Side<&'a Policy> {
    match set.site(Some(site)) {
        Ok(policy) => Side::Valid(policy),
        Err(SiteError::Invalid(errors)) if !set.is_empty() => {
            Side::Invalid(errors.iter().map(|error| error.one_line()).collect())
        }
        Err(_) => Side::Absent,
    }
}

impl Evidence<'_> {
    pub async fn review(
        &self,
        site: &str,
        base: Option<Side<&Policy>>,
        head: Side<&Policy>,
    ) -> Result<Review> {
        let had_rules =
            base.as_ref().and_then(Side::valid).is_some_and(|old| !old.rules.is_empty());
        let refusal = head.valid().and_then(|new| new.refusal()).filter(|_| had_rules);
        let head = refusal.map_or(head, |why| Side::Invalid(vec![why]));
        let (old, new) = (base.as_ref().and_then(Side::valid).copied(), head.valid().copied());
        let policies: Vec<&Policy> = old.into_iter().chain(new).collect();
        let state = match (self.saved.and_then(|saved| saved.state.clone()), self.ledger) {
            (None, Some(ledger)) => ledger.state(site).await?,
            (state, _) => state.unwrap_or_default(),
        };
        let snapshot = match (self.saved, self.clusters.filter(|_| new.is_some())) {
            (None, Some(clusters)) => {
                Some(clusters.observe(&Survey::of_all(&policies, &state), self.at).await)
            }
            (saved, _) => saved.map(|saved| saved.snapshot.clone()),
        };
        let intake = match self.ledger {
            Some(ledger) => {
                Some(Intake::take_for_all(ledger, self.peers, &policies, self.at).await)
            }
            None => None,
        };
        let foresee = |side: Side<&Policy>| match side {
            Side::Valid(policy) => {
                Side::Valid(self.prospect(policy, intake.as_ref(), snapshot.as_ref(), &state))
            }
            Side::Invalid(errors) => Side::Invalid(errors),
            Side::Absent => Side::Absent,
        };
        let (base, mut head) = (base.map(foresee), foresee(head));
        let mut shifted = Vec::new();
        if let (Some(Side::Valid(base)), Side::Valid(head)) = (&base, &mut head) {
            add_dropped(&base.plan, &mut head.plan);
            if let Some((old, policy)) = old.zip(new) {
                let (usage, at) = (&Usage { at: self.at, tables: BTreeMap::new() }, self.at);
                let inputs = Inputs {
                    policy,
                    usage,
                    snapshot: snapshot.as_ref(),
                    state: &state,
                    at,
                    ignore_guards: false,
                };
                head.plan.objects = objects_of_change(old, inputs);
                shifted = shifts((old, &base.plan), (policy, &head.plan), snapshot.as_ref());
            }
        }
        let mappings = [old, new].map(|policy| policy?.apel.as_ref());
        let apel = match (&base, new) {
            (None | Some(Side::Invalid(_)), _) | (_, None) => None,
            _ => crate::accounting::review(self.ledger, self.peers, mappings, self.at).await,
        };
        Ok(Review {
            apel,
            shifts: shifted,
            site: site.to_owned(),
            at: self.at,
            published_at: self.saved.map(|saved| saved.snapshot.taken_at),
            changes: old.zip(new).map(|(old, new)| changes(old, new)).unwrap_or_default(),
            base,
            head,
        })
    }

    fn prospect(
        &self,
        policy: &Policy,
        intake: Option<&Intake>,
        snapshot: Option<&Snapshot>,
        state: &State,
    ) -> Prospect {
        let (policy, usage) = match (intake, self.saved.and_then(|saved| saved.usage.as_ref())) {
            (Some(intake), _) => (policy.clone(), intake.usage.clone()),
            (None, Some(published)) => published.answer(policy),
            (None, None) => {
                let lack = "neither a ledger nor a published file with usage was given";
                let needed = queries(policy, self.at).into_iter();
                let tables = needed.map(|query| (query, Err(lack.to_owned()))).collect();
                (policy.clone(), Usage { at: self.at, tables })
            }
        };
        let inputs = Inputs {
            policy: &policy,
            usage: &usage,
            snapshot,
            state,
            at: self.at,
            ignore_guards: self.ignore_guards,
        };
        Prospect {
            plan: plan(inputs),
            forecasts: forecast(inputs),
            unknown: self.unknown(&policy, &usage),
        }
    }

    /// A rule that holds for want of our data would not hold at the site, and must not seem to.
    fn unknown(&self, policy: &Policy, usage: &Usage) -> BTreeMap<String, String> {
        let lacks = policy.rules.iter().filter_map(|rule| {
            let mut needed = queries_of_rule(policy, rule, usage.at).into_iter();
            let no_usage =
                needed.find_map(|query| usage.tables.get(&query)?.as_ref().err().cloned());
            let key = rule.key(rule.members.first()?);
            let unseen = self.saved.and_then(|saved| saved.snapshot.reading(&key).err());
            let is_offline = self.saved.is_none() && self.clusters.is_none();
            let no_pool = (is_offline && rule.follows_cluster())
                .then(|| "it follows the cluster, which is not observed offline".to_owned());
            let unseen = unseen.map(|why| format!("the published file cannot tell: {why}"));
            Some((rule.name.clone(), no_usage.or(unseen).or(no_pool)?))
        });
        lacks.collect()
    }
}

/// The state shows a release only of what was applied. Without it, the base shows what is given up.
fn add_dropped(base: &Plan, head: &mut Plan) {
    let kept: HashSet<_> = head.settings.iter().map(PlannedSetting::key).collect();
    for setting in base.settings.iter().filter(|setting| !kept.contains(&setting.key())) {
        let released = PlannedSetting::new(
            &setting.rule,
            &setting.group,
            &setting.key(),
            "no longer in the policy".to_owned(),
        );
        head.settings.push(PlannedSetting {
            custom: setting.custom,
            action: Action::Release,
            observed: setting.observed.clone(),
            ..released
        });
    }
}
