//! A site's policy once it is checked: every name resolved, every default filled in.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::{
    ACCEPT_SURPLUS, ClusterKind, Decimal, OnRemove, Resource, SettingKey, SettingSpec, Time,
};

use crate::digest::{self, DigestText};
use crate::{
    Bounds, Dated, Form, Group, Guards, Matcher, Member, Metering, RuleKind, Tariff, Total, Window,
};

pub const RELEASE_ON_PURPOSE: &str =
    "to release a site's settings on purpose, keep its file and write `rules: []`";

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub site: String,
    pub revision: String,
    /// In the order of the files, each before its subgroups.
    pub groups: Vec<Group>,
    /// The site's own, in the order of the file.
    pub clusters: Vec<crate::OwnCluster>,
    /// The site's own clusters that name a kind.
    pub targets: BTreeMap<String, ClusterKind>,
    pub rules: Vec<Rule>,
    pub apel: Option<crate::apel::Apel>,
    /// The file has no `rules` key: it only lends usage to other sites, or it was cut short.
    pub lacks_rules: bool,
    /// What the currency is called, if the policy says.
    pub unit: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// A rule with several targets is one of these for each, under the same name.
    pub name: String,
    pub kind: RuleKind,
    pub form: Form,
    pub cluster: String,
    pub cluster_kind: ClusterKind,
    pub setting: String,
    pub spec: SettingSpec,
    /// In the order of the file's groups.
    pub members: Vec<Member>,
    pub guards: Guards,
    pub on_remove: Option<OnRemove>,
    pub accept_surplus: Option<bool>,
    /// For a rule that weighs groups and ignores what they consume: that usage, only to be shown.
    pub watched: Option<Metering>,
    /// Changes whenever the text that decides the rule's values does.
    pub digest: String,
    /// What its members are due is said by the tree, and not by its kind's own numbers.
    pub takes_tree_shares: bool,
    /// When a share, a pledge, a price or a group that bears on its values changes.
    pub dates: BTreeSet<Time>,
    /// Its plans need no reasons, explanations, warnings or objects, which take longer than their values.
    pub is_terse: bool,
    /// Pledges stand beside shares, and no total says how much there is to divide.
    pub pledges_need_pool: bool,
}

/// Members that compete with each other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Family {
    /// The member whose part they divide. Nothing at the top.
    pub parent: Option<usize>,
    pub members: Vec<usize>,
}

impl Rule {
    /// What `accept_surplus` stands for: a fixed rule of the same name.
    pub fn surplus_rule(&self) -> Option<Self> {
        let value = Decimal::whole(self.accept_surplus?.into());
        let plain = |member: &Member| Member {
            limits: Bounds::default(),
            overridden: None,
            more_overrides: Vec::new(),
            dated_share: None,
            ..member.clone()
        };
        Some(Self {
            kind: RuleKind::Fixed(vec![value; self.members.len()]),
            form: Form::AsGiven,
            setting: ACCEPT_SURPLUS.to_owned(),
            spec: self.cluster_kind.spec(ACCEPT_SURPLUS)?,
            members: self.members.iter().map(plain).collect(),
            guards: Guards::default(),
            accept_surplus: None,
            watched: None,
            takes_tree_shares: false,
            pledges_need_pool: false,
            ..self.clone()
        })
    }

    /// The accounts that it manages beside its setting.
    pub fn accounts(&self) -> Option<&crate::Accounts> {
        match &self.kind {
            RuleKind::Accounts(terms) => Some(terms),
            _ => None,
        }
    }

    /// Its terms, if it sets values only while a group's grants are spent.
    pub fn grants(&self) -> Option<&crate::Grants> {
        match &self.kind {
            RuleKind::Grants(terms) => Some(terms),
            _ => None,
        }
    }

    /// What its setting counts, if that is a hard quota.
    pub fn hard_quota(&self) -> Option<Resource> {
        self.cluster_kind.setting(&self.setting)?.hard_quota()
    }

    /// Words for a plan's reader, or none if the rule is terse.
    pub fn explain<T: Default>(&self, words: impl FnOnce() -> T) -> T {
        if self.is_terse { T::default() } else { words() }
    }

    /// From the top down. A member that passes through is in none.
    pub fn families(&self) -> Vec<Family> {
        let takes_part = |&index: &usize| !self.members[index].passes_through;
        let mut families = BTreeMap::<_, Vec<_>>::new();
        for index in (0..self.members.len()).filter(takes_part) {
            let above = |&index: &usize| self.members[index].parent;
            let parent = std::iter::successors(above(&index), above).find(takes_part);
            families.entry(parent).or_default().push(index);
        }
        families.into_iter().map(|(parent, members)| Family { parent, members }).collect()
    }

    /// By name, the member above each one that has any.
    pub fn parents(&self) -> BTreeMap<String, String> {
        let name = |member: &Member| member.group.clone();
        let pair = |member: &Member| Some((name(member), name(&self.members[member.parent?])));
        self.members.iter().filter_map(pair).collect()
    }

    /// The digest, and the last of its dates to have arrived: such a date is a change of policy.
    pub fn digest_at(&self, at: Time) -> String {
        match self.dates.range(..=at).next_back() {
            Some(date) => format!("{}@{}", self.digest, date.timestamp()),
            None => self.digest.clone(),
        }
    }

    /// Whether the rule was edited since `stored` was its digest, or one of its dates has arrived.
    pub fn has_changed_by(&self, at: Time, stored: &str) -> bool {
        digest::differs(stored, &self.digest_at(at))
    }

    /// Whether its values depend on what is observed of the cluster, such as its size.
    pub fn follows_cluster(&self) -> bool {
        let lends = match &self.kind {
            RuleKind::Softmax(_) => self.hard_quota().is_some(),
            RuleKind::Fairshare(terms) => terms.lending_headroom.is_some(),
            _ => false,
        };
        lends || self.needs_pool() || self.kind.ask(|terms| terms.follows_cluster())
    }

    /// Whether the cluster's queue should be observed.
    pub fn reads_demand(&self) -> bool {
        self.kind.ask(|terms| terms.reads_demand())
    }

    /// Whether the cluster's cores must be observed.
    pub fn needs_pool(&self) -> bool {
        self.form == Form::Split(Total::Pool) || self.pledges_need_pool
    }

    /// The property of the cloud's project that it reads.
    pub fn property(&self) -> Option<&str> {
        self.kind.ask(|terms| terms.property())
    }

    /// What each member is due, if the policy declares that.
    pub fn declared_shares(&self) -> Option<&[Decimal]> {
        self.kind.ask(|terms| terms.declared_shares(self.form))
    }

    /// Whether the rule was edited since `stored` was its digest. It knows no dates.
    pub fn has_changed_since(&self, stored: &str) -> bool {
        digest::differs(stored, &self.digest)
    }

    /// For each member, a digest of the overrides that bear on its value. `overrides` holds the
    /// value of each one that is in force.
    pub fn override_digests(&self, overrides: &[Option<Decimal>]) -> Vec<String> {
        // In a total, any override moves every part.
        if matches!(self.form, Form::Split(_)) && overrides.iter().any(Option::is_some) {
            return vec![DigestText::of(&overrides).digest(); overrides.len()];
        }
        overrides.iter().map(|own| own.map(|value| value.to_string()).unwrap_or_default()).collect()
    }

    /// Overrides are left out: they are a cause of their own. `matches` is the text of `groups`.
    pub(crate) fn with_digest(self, groups: &[Group], matches: &DigestText) -> Self {
        let members: Vec<_> = self.members.iter().map(|m| (&m.group, m.limits)).collect();
        let matching = self.kind.meterings().next().map(|_| matches);
        let mut text = DigestText::default();
        text.tuple("", &[&self.kind, &self.form, &members, &matching]);
        let mut dates = BTreeSet::new();
        let mut spanned = BTreeSet::new();
        for member in &self.members {
            let lifetime = groups[member.position].lifetime;
            text.addition("parent", member.parent.map(|parent| (&member.group, parent)));
            text.addition("share", member.dated_share.as_ref().map(|own| (&member.group, own)));
            text.addition("lifetime", lifetime.dates().next().map(|_| (&member.group, lifetime)));
            dates.extend(member.dated_share.iter().flat_map(Dated::dates).chain(lifetime.dates()));
            spanned.extend(Group::ancestors(groups, member.position).chain([member.position]));
        }
        let spanned = spanned.into_iter().filter(|_| self.takes_tree_shares).map(|at| &groups[at]);
        let (mut with_pledges, mut with_shares) = (BTreeSet::new(), BTreeSet::new());
        for group in spanned {
            with_pledges.extend(group.due.pledge.as_ref().map(|_| group.parent));
            with_shares.extend(
                (group.due.share.is_some() || group.due.pledge.is_none()).then_some(group.parent),
            );
            text.addition("due", Some((&group.path, &group.due)));
            dates.extend(group.dates());
        }
        let sources = self.kind.meterings().flat_map(|metering| &metering.sources);
        dates.extend(sources.filter_map(|source| source.tariff.as_deref()).flat_map(Tariff::dates));
        let has_total = matches!(self.form, Form::Split(_)) && !self.spec.is_fraction();
        let pledges_need_pool =
            !has_total && self.kind.consumed().is_none() && !with_pledges.is_disjoint(&with_shares);
        Self { digest: text.digest(), dates, pledges_need_pool, ..self }
    }

    pub fn key(&self, member: &Member) -> SettingKey {
        SettingKey {
            cluster: self.cluster.clone(),
            setting: self.setting.clone(),
            object: member.object.clone(),
        }
    }
}

impl Policy {
    /// Such a file may serve other sites, but it is never an order to release everything.
    pub fn refusal(&self) -> Option<String> {
        self.lacks_rules.then(|| {
            format!("the file of the site {} has no `rules`; {}", self.site, RELEASE_ON_PURPOSE)
        })
    }

    pub fn needs_usage(&self) -> bool {
        self.rules.iter().any(|rule| rule.kind.meterings().next().is_some())
    }

    /// Every match, of groups and of clusters.
    pub fn matchers_mut(&mut self) -> impl Iterator<Item = &mut Matcher> {
        let of_groups = self
            .groups
            .iter_mut()
            .flat_map(|group| group.matcher_on.values_mut().chain([&mut group.matcher]));
        let meterings = self.rules.iter_mut().flat_map(|rule| rule.kind.meterings_mut());
        of_groups.chain(
            meterings.flat_map(|metering| &mut metering.sources).map(|source| &mut source.matcher),
        )
    }

    /// A rule's name, with its target if it has several.
    pub fn title(&self, rule: &Rule) -> String {
        match self.has_several_targets(rule) {
            true => format!("{} on {}", rule.name, rule.cluster),
            false => rule.name.clone(),
        }
    }

    pub fn has_several_targets(&self, rule: &Rule) -> bool {
        self.rules.iter().any(|other| other.name == rule.name && other.cluster != rule.cluster)
    }

    /// The charge on the site's own clusters, if any of them has prices.
    pub fn charge(&self, window: Window) -> Option<Metering> {
        let is_priced = self.clusters.iter().any(|cluster| cluster.source.tariff.is_some());
        is_priced.then(|| self.own_usage(window))
    }

    /// What the site's own clusters charge, which without prices is their cores.
    pub fn own_usage(&self, window: Window) -> Metering {
        let sources = self.clusters.iter().map(|cluster| cluster.source.clone()).collect();
        Metering::charge(sources, window, self.unit.as_deref())
    }

    /// The first, if it has several targets.
    pub fn rule(&self, name: &str) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.name == name)
    }
}
