//! The planner's result: every managed setting, what it should be, and why.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::accounts::{Claims, PlannedObject, Stranger};
use crate::{
    Balance, Cause, ClusterKind, Decimal, FaultKind, Figures, Outcome, Owned, Setting, SettingKey,
    Span, Time, Value,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub site: String,
    pub revision: String,
    pub at: Time,
    /// When the clusters were observed; absent for an offline plan.
    pub observed_at: Option<Time>,
    pub warnings: Vec<String>,
    pub rules: Vec<PlannedRule>,
    pub settings: Vec<PlannedSetting>,
    /// Each property of the APEL mapping, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub apel_mapping: Vec<(String, String)>,
    /// What the policy changes after `at`, without a commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scheduled: Vec<Scheduled>,
    /// What is to be made, changed or ended, in the order in which that is safe.
    #[serde(default)]
    pub objects: Vec<PlannedObject>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub strangers: Vec<Stranger>,
    /// For each grants rule, those of the groups that have grants.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub balances: Vec<Balance>,
    /// By cluster, what to remember before `objects` are sent. Absent where the state's stay.
    #[serde(skip)]
    pub claims: Option<BTreeMap<String, Claims>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scheduled {
    pub at: Time,
    /// In words.
    pub change: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedRule {
    pub rule: String,
    pub kind: String,
    /// Why the rule computes nothing new.
    pub held: Option<String>,
    /// Who suspended the rule, and why.
    pub suspended: Option<String>,
    pub contributed: Option<RuleUsage>,
    pub consumed: Option<RuleUsage>,
    /// For a rule whose kind gives figures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heading: Option<Heading>,
    /// For a rule with several targets, which has an entry for each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// By group, the one above it in this rule.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parents: BTreeMap<String, String>,
}

impl PlannedRule {
    /// Whether the setting is one of this entry's.
    pub fn has(&self, setting: &PlannedSetting) -> bool {
        setting.rule == self.rule && self.cluster.as_ref().is_none_or(|own| *own == setting.cluster)
    }

    /// Its name, with its target if it has several.
    pub fn title(&self) -> String {
        self.cluster.as_ref().map_or(self.rule.clone(), |on| format!("{} on {on}", self.rule))
    }

    /// A group's name, indented by how many of the rule's groups are above it.
    pub fn indented(&self, group: &str) -> String {
        // A plan may come from a file, and hold a circle.
        let above =
            std::iter::successors(self.parents.get(group), |above| self.parents.get(*above));
        "  ".repeat(above.take(32).count()) + group
    }
}

/// The words above a table of a rule's figures.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heading {
    pub title: String,
    /// What the column of the settings' own values is called.
    pub value: String,
}

impl Heading {
    /// Takes the words as they are shown.
    pub fn new(title: &str, value: &str) -> Self {
        Self { title: title.to_owned(), value: value.to_owned() }
    }
}

/// By kind, for plans that were stored before they held their headings. No new kind belongs here.
const UNSTORED_HEADINGS: [(&str, &str, &str); 3] = [
    ("softmax", "Cloud limits", "Core limit"),
    ("budget", "Budget", "Core limit"),
    ("sharing", "Shared nodes", "Shared"),
];

impl PlannedRule {
    /// The title of the table of its figures, and the name of that table's column of values.
    pub fn headings(&self) -> Option<(&str, &str)> {
        if let Some(Heading { title, value }) = &self.heading {
            return Some((title, value));
        }
        let unstored = UNSTORED_HEADINGS.iter().find(|(kind, ..)| *kind == self.kind);
        unstored.map(|&(_, title, value)| (title, value))
    }

    /// Its usage, each with the word for it.
    pub fn usages(&self) -> impl Iterator<Item = (&'static str, &RuleUsage)> {
        let both = [("contributed", &self.contributed), ("consumed", &self.consumed)];
        both.into_iter().filter_map(|(side, usage)| Some((side, usage.as_ref()?)))
    }
}

/// A rule's usage on a list of clusters, scored and weighted, in amount-seconds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RuleUsage {
    pub from: Time,
    pub to: Time,
    /// What is summed, in the singular: `core`, `HEPscore23`.
    pub unit: String,
    /// The figures are totals, such as CPU time, and not amounts multiplied by seconds.
    pub cumulative: bool,
    /// A parent's includes that of all groups below it.
    pub groups: BTreeMap<String, Decimal>,
    /// Usage that matches no group.
    pub unassigned: Decimal,
    /// Records that count for nothing because they lack the component or score.
    pub unmeasured_records: u64,
    /// When each cluster last showed life.
    pub last_seen: BTreeMap<String, Option<Time>>,
    /// By group, the one above it in this rule.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parents: BTreeMap<String, String>,
    /// The age at which usage counts half, if it decays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub half_life: Option<Span>,
}

impl RuleUsage {
    /// A figure of this usage with its unit, for people to read.
    pub fn show(&self, amount: Decimal) -> String {
        if self.cumulative {
            format!("{} {}", crate::text::grouped(amount), self.unit)
        } else {
            format!("{} {}-hours", crate::text::hours(amount), self.unit)
        }
    }

    /// The unit that people read it in, and how many of its own make one.
    pub fn shown_unit(&self) -> (String, i64) {
        if self.cumulative {
            (self.unit.clone(), 1)
        } else {
            (format!("{}-hours", self.unit), 3_600)
        }
    }

    /// The groups by name, each followed by those below it.
    pub fn in_tree_order(&self) -> Vec<(&String, Decimal)> {
        let mut groups: Vec<_> =
            self.groups.iter().map(|(group, &amount)| (group, amount)).collect();
        groups.sort_by_cached_key(|&(group, _)| {
            let up = std::iter::successors(Some(group), |group| self.parents.get(*group));
            up.take(32).collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>()
        });
        groups
    }

    /// That of the groups at the top, which includes the others'.
    pub fn total(&self) -> Decimal {
        let top = self.groups.iter().filter(|(group, _)| !self.parents.contains_key(*group));
        let sum = top.fold(0_i128, |sum, (_, c)| sum.saturating_add(c.millionths()));
        Decimal::from_millionths(sum)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    None,
    Update,
    Hold,
    Release,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedSetting {
    pub rule: String,
    pub group: String,
    pub cluster: String,
    pub object: String,
    pub setting: String,
    /// The host config defines the setting, which is then no built-in one of the same name.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub custom: bool,
    pub observed: Option<Value>,
    /// On a hold, the last applied value, unless a failed write waits to be tried again. On a
    /// release, the value to restore, if any.
    pub desired: Option<Value>,
    pub action: Action,
    pub reason: String,
    pub last_applied: Option<Value>,
    /// What the rule would set without guards.
    pub wanted: Option<Decimal>,
    /// A guard holds back part of the move, and will let it through later.
    #[serde(default)]
    pub delayed: bool,
    /// Present when something is to be written.
    pub cause: Option<Cause>,
    /// Why the setting cannot be brought in line.
    pub error: Option<String>,
    /// What kind of failure `error` is, if a write failed. It is not saved.
    #[serde(skip)]
    pub fault: Option<FaultKind>,
    /// The arithmetic from usage to `desired`, a step a line.
    pub explanation: Vec<String>,
    #[serde(default, skip_serializing_if = "Figures::is_empty")]
    pub figures: Figures,
    /// Those that pull this value, and do not show it yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lagging: Vec<String>,
    /// What became of the write or release, once the plan has been applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// What to remember once the cluster shows `desired`.
    #[serde(skip)]
    pub next: Option<Owned>,
}

impl PlannedSetting {
    /// A hold, with nothing known yet.
    pub fn new(rule: &str, group: &str, key: &SettingKey, reason: String) -> Self {
        Self {
            rule: rule.to_owned(),
            group: group.to_owned(),
            cluster: key.cluster.clone(),
            object: key.object.clone(),
            setting: key.setting.clone(),
            custom: false,
            observed: None,
            desired: None,
            action: Action::Hold,
            reason,
            last_applied: None,
            wanted: None,
            delayed: false,
            cause: None,
            error: None,
            fault: None,
            explanation: Vec::new(),
            figures: Figures::new(),
            lagging: Vec::new(),
            outcome: None,
            next: None,
        }
    }

    /// The same, for a cluster of this kind.
    pub fn on(self, kind: ClusterKind) -> Self {
        Self { custom: kind.setting(&self.setting) == Some(Setting::Custom), ..self }
    }

    /// The setting that its name stands for.
    pub fn typed(&self) -> Setting {
        let kind = ClusterKind::with_built_in(&self.setting).filter(|_| !self.custom);
        kind.and_then(|kind| kind.setting(&self.setting)).unwrap_or(Setting::Custom)
    }

    /// The release has been carried out.
    pub fn is_released(&self) -> bool {
        self.action == Action::Release
            && matches!(self.outcome, Some(Outcome::Released | Outcome::Applied))
    }

    /// What the cluster was last seen to hold: the read-back, if a write was confirmed.
    pub fn standing(&self) -> Option<&Value> {
        if self.outcome == Some(Outcome::Applied) {
            self.desired.as_ref()
        } else {
            self.observed.as_ref()
        }
    }

    pub fn key(&self) -> SettingKey {
        SettingKey {
            cluster: self.cluster.clone(),
            setting: self.setting.clone(),
            object: self.object.clone(),
        }
    }

    /// The value to write, if the cluster does not show it yet.
    pub fn write(&self) -> Option<&Value> {
        self.cause.and(self.desired.as_ref())
    }

    /// The best knowledge of the present value.
    pub fn current(&self) -> Option<&Value> {
        self.observed.as_ref().or(self.last_applied.as_ref())
    }
}

/// How many settings and objects a plan treats in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub update: usize,
    pub release: usize,
    pub hold: usize,
    pub failing: usize,
    pub unchanged: usize,
}

impl Summary {
    pub fn has_changes(self) -> bool {
        self.update + self.release > 0
    }
}

/// One record's part in a group's usage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RecordShare {
    pub rule: String,
    /// The record counts as consumed, and not as contributed.
    pub consumed: bool,
    pub record_id: String,
    pub cluster: String,
    pub start_time: Time,
    pub stop_time: Option<Time>,
    /// Weighted amount-seconds within the window.
    pub amount: Decimal,
}

impl Plan {
    pub fn rule(&self, name: &str) -> Option<&PlannedRule> {
        self.rules.iter().find(|rule| rule.rule == name)
    }

    /// The entry that a setting belongs to. A rule with several targets has one for each.
    pub fn rule_of(&self, setting: &PlannedSetting) -> Option<&PlannedRule> {
        self.rules.iter().find(|rule| rule.has(setting))
    }

    /// Each rule once if it counts the same usage for all its targets, and else once for each.
    pub fn rules_by_usage(&self) -> Vec<PlannedRule> {
        let mut rules = Vec::new();
        for namesakes in self.rules.chunk_by(|a, b| a.rule == b.rule) {
            match namesakes {
                [first, rest @ ..]
                    if rest.iter().all(|other| other.usages().eq(first.usages())) =>
                {
                    rules.push(PlannedRule { cluster: None, ..first.clone() });
                }
                all => rules.extend_from_slice(all),
            }
        }
        rules
    }

    /// Renames a rule with several targets, so that each goes by a title of its own.
    pub fn part_by_target(&mut self) {
        for rule in self.rules.iter_mut().filter(|rule| rule.cluster.is_some()) {
            let title = rule.title();
            let own = self.settings.iter_mut().filter(|setting| rule.has(setting));
            own.for_each(|setting| setting.rule.clone_from(&title));
            (rule.rule, rule.cluster) = (title, None);
        }
    }

    /// Whether the two differ at most in their time, and in live figures that moved no value.
    pub fn decides_like(&self, other: &Self) -> bool {
        fn decision(s: &PlannedSetting) -> impl PartialEq {
            let what = (&s.rule, &s.group, s.key(), &s.observed, &s.desired, s.wanted);
            (what, s.action, s.delayed, &s.error, s.outcome, s.lagging.is_empty())
        }
        (&self.revision, &self.rules, &self.objects)
            == (&other.revision, &other.rules, &other.objects)
            && self.settings.iter().map(decision).eq(other.settings.iter().map(decision))
    }

    pub fn summary(&self) -> Summary {
        let mut summary = Summary::default();
        for setting in &self.settings {
            *match setting.action {
                _ if setting.error.is_some() => &mut summary.failing,
                Action::Update => &mut summary.update,
                Action::Release => &mut summary.release,
                Action::Hold => &mut summary.hold,
                Action::None => &mut summary.unchanged,
            } += 1;
        }
        for object in &self.objects {
            *if object.error.is_some() { &mut summary.failing } else { &mut summary.update } += 1;
        }
        summary
    }
}
