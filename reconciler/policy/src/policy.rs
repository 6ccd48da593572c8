//! A site's policy once it is checked: every name resolved, every default filled in.

use std::collections::BTreeMap;

use fairsync_model::{ACCEPT_SURPLUS, ClusterKind, Decimal, OnRemove, SettingKey, SettingSpec};

use crate::digest::{self, DigestText};
use crate::{Bounds, Form, Group, Guards, Matcher, Member, Metering, RuleKind, Total};

pub const RELEASE_ON_PURPOSE: &str =
    "to release a site's settings on purpose, keep its file and write `rules: []`";

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub site: String,
    pub revision: String,
    /// In the order of the file, which decides between overlapping matches.
    pub groups: Vec<Group>,
    /// The site's own, in the order of the file.
    pub clusters: Vec<crate::OwnCluster>,
    /// The site's own clusters that name a kind.
    pub targets: BTreeMap<String, ClusterKind>,
    pub rules: Vec<Rule>,
    pub apel: Option<crate::apel::Apel>,
    /// The file has no `rules` key: it only lends usage to other sites, or it was cut short.
    pub lacks_rules: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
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
}

impl Rule {
    /// What `accept_surplus` stands for: a fixed rule of the same name.
    pub fn surplus_rule(&self) -> Option<Self> {
        let value = Decimal::whole(self.accept_surplus?.into());
        let plain = |member: &Member| Member {
            limits: Bounds::default(),
            overridden: None,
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
            ..self.clone()
        })
    }

    /// Whether its values depend on what is observed of the cluster, such as its size.
    pub fn follows_cluster(&self) -> bool {
        self.form == Form::Split(Total::Pool) || self.kind.ask(|terms| terms.follows_cluster())
    }

    /// The property of the cloud's project that it reads.
    pub fn property(&self) -> Option<&str> {
        self.kind.ask(|terms| terms.property())
    }

    /// What each member is due, if the policy declares that.
    pub fn declared_shares(&self) -> Option<&[Decimal]> {
        self.kind.ask(|terms| terms.declared_shares(self.form))
    }

    /// Whether the rule was edited since `stored` was its digest.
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

    /// Overrides are left out: they are a cause of their own. `groups` is the text of the site's.
    pub(crate) fn with_digest(self, groups: &DigestText) -> Self {
        let members: Vec<_> = self.members.iter().map(|m| (&m.group, m.limits)).collect();
        let matching = self.kind.meterings().next().map(|_| groups);
        let mut text = DigestText::default();
        text.tuple("", &[&self.kind, &self.form, &members, &matching]);
        Self { digest: text.digest(), ..self }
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

    pub fn rule(&self, name: &str) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.name == name)
    }
}
