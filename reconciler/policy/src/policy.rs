//! A site's policy once it is checked: every name resolved, every default filled in.

use std::collections::BTreeMap;

use fairsync_model::{
    ACCEPT_SURPLUS, ClusterKind, Decimal, Measure, OnRemove, SettingKey, SettingSpec, Span, Time,
};

use crate::{Budget, Capacity, Matcher, Order, Owner, Schedule, Softmax};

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
pub struct Group {
    pub name: String,
    pub matcher: Matcher,
    pub matcher_on: BTreeMap<String, Matcher>,
}

impl Group {
    pub fn matcher_for(&self, cluster: &str) -> &Matcher {
        self.matcher_on.get(cluster).unwrap_or(&self.matcher)
    }
}

/// A cluster as a source of usage.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// `cluster`, or `site/cluster` at another site.
    pub name: String,
    pub matcher: Matcher,
    pub weight: Decimal,
    pub max_open: Span,
}

impl Source {
    pub const DEFAULT_MAX_OPEN: Span = Span::days(30);
}

/// Which usage to sum.
#[derive(Clone, Debug, PartialEq)]
pub struct Metering {
    pub sources: Vec<Source>,
    pub window: Window,
    /// A record that is running counts for this much longer.
    pub lookahead: Option<Span>,
    pub measure: Measure,
    /// For each factor of the measure.
    pub default_scores: Vec<Option<Decimal>>,
}

impl Metering {
    /// Plain core-seconds.
    pub(crate) fn cores(sources: Vec<Source>, window: Window) -> Self {
        let (measure, default_scores) = (Measure::cores(None), vec![None]);
        Self { sources, window, lookahead: None, measure, default_scores }
    }
}

/// How far back usage counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Last(Span),
    /// Since the present period of a grant began.
    Grant(Schedule),
}

impl Window {
    /// Always before `at`, since a ledger answers no empty query.
    pub fn start(self, at: Time) -> Time {
        match self {
            Self::Last(span) => at - span.delta(),
            Self::Grant(schedule) => schedule.period(at).start.min(at - Span::SECOND.delta()),
        }
    }
}

impl std::fmt::Display for Window {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Last(span) => span.fmt(f),
            Self::Grant(schedule) => schedule.fmt(f),
        }
    }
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

/// A group's place in a rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub group: String,
    pub object: String,
    pub limits: Bounds,
    pub overridden: Option<Override>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds {
    pub min: Option<Decimal>,
    pub max: Option<Decimal>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    pub value: Decimal,
    pub until: Option<Time>,
    pub reason: Option<String>,
}

/// A number for each member, in their order.
pub type Shares = Vec<Decimal>;

#[derive(Clone, Debug, PartialEq)]
pub enum RuleKind {
    Contribution(Metering),
    Fixed(Shares),
    Balance {
        basis: Basis,
        consumed: Metering,
    },
    /// The members are the owners. Its wait before sharing more is its `decrease_after`.
    Sharing(Vec<Owner>),
    Softmax(Softmax),
    Budget(Budget),
}

/// What entitles a group under `balance`.
#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    Contributed(Metering),
    Declared(Shares),
}

/// How weights become values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Range {
        min: Decimal,
        max: Decimal,
        full_spread: bool,
    },
    Split(Total),
    /// The weights are the values.
    AsGiven,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Total {
    Number(Decimal),
    Pool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Guards {
    pub max_step: Option<Decimal>,
    pub min_change: Option<Decimal>,
    pub decrease_after: Option<Span>,
    pub stale_after: Option<Span>,
}

impl RuleKind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Contribution(_) => "contribution",
            Self::Fixed(_) => "fixed",
            Self::Balance { .. } => "balance",
            Self::Sharing(_) => "sharing",
            Self::Softmax(_) => "softmax",
            Self::Budget(_) => "budget",
        }
    }

    pub fn contributed(&self) -> Option<&Metering> {
        match self {
            Self::Contribution(metering)
            | Self::Softmax(Softmax { order: Order::Contribution(metering), .. })
            | Self::Balance { basis: Basis::Contributed(metering), .. } => Some(metering),
            _ => None,
        }
    }

    pub fn consumed(&self) -> Option<&Metering> {
        match self {
            Self::Balance { consumed, .. } | Self::Budget(Budget { spent: consumed, .. }) => {
                Some(consumed)
            }
            _ => None,
        }
    }

    pub fn meterings(&self) -> impl Iterator<Item = &Metering> {
        self.contributed().into_iter().chain(self.consumed())
    }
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
        match &self.kind {
            RuleKind::Sharing(_) => true,
            RuleKind::Softmax(Softmax { headroom, .. }) => {
                self.property().is_some() || headroom.min != headroom.max
            }
            _ => self.form == Form::Split(Total::Pool),
        }
    }

    /// The property of the cloud's project that it reads.
    pub fn property(&self) -> Option<&str> {
        match &self.kind {
            RuleKind::Softmax(Softmax { capacity: Capacity::Property { name, .. }, .. }) => {
                Some(name)
            }
            _ => None,
        }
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
            format!(
                "the file of the site {} has no `rules`; {}",
                self.site,
                crate::RELEASE_ON_PURPOSE
            )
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
        let meterings = self.rules.iter_mut().flat_map(|rule| match &mut rule.kind {
            RuleKind::Contribution(only)
            | RuleKind::Softmax(Softmax { order: Order::Contribution(only), .. })
            | RuleKind::Budget(Budget { spent: only, .. }) => vec![only],
            RuleKind::Balance { basis: Basis::Contributed(given), consumed } => {
                vec![given, consumed]
            }
            RuleKind::Balance { consumed, .. } => vec![consumed],
            RuleKind::Fixed(_) | RuleKind::Sharing(_) | RuleKind::Softmax(_) => Vec::new(),
        });
        of_groups.chain(
            meterings.flat_map(|metering| &mut metering.sources).map(|source| &mut source.matcher),
        )
    }

    pub fn rule(&self, name: &str) -> Option<&Rule> {
        self.rules.iter().find(|rule| rule.name == name)
    }
}
