//! `softmax`: groups take turns on one cloud.

use std::fmt;

use fairsync_model::{Csv2Setting, Decimal, Resource, Setting};
use schemars::JsonSchema;
use serde::Deserialize;

use super::fairshare::{self, CountedKeys, Fairshare};
use super::kind::{KindKeys, Mistake, Terms};
use crate::check::{Checker, Draft, GuardKeys};
use crate::digest::{DigestText, digested};
use crate::document::{Name, Number, NumberOr, Path};
use crate::notes::Notes;
use crate::{Member, Metering};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keys {
    #[serde(flatten)]
    counted: CountedKeys,
    #[serde(flatten)]
    guards: GuardKeys,
    /// For softmax: the groups in order of precedence, `contribution` to rank them by what they gave, or `fairshare` to put the one that is furthest behind first.
    order: Option<OrderSpec>,
    /// For softmax: the first group's value, or the property of the cloud's project that gives it.
    capacity: Option<NumberOr<PropertySpec>>,
    /// For softmax: how much less each next group gets. With min and max, it follows the first group's idle jobs.
    headroom: Option<NumberOr<HeadroomSpec>>,
    /// For softmax: the least that headroom leaves a group. 0 retires all its VMs.
    floor: Option<Number>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum OrderSpec {
    Listed(Vec<Name>),
    Word(String),
}

crate::hybrid_schema!(OrderSpec, Vec<Name>, {
    "type": ["string", "array"], "pattern": "^(contribution|fairshare)$", "minItems": 1, "uniqueItems": true,
    "x-expects": "a list of groups, or `contribution` or `fairshare`"
});

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["property"]))]
pub struct PropertySpec {
    /// The property of the OpenStack project, such as dynamic-cores.
    pub property: Option<Name>,
    /// The most that is taken, whatever the property says.
    pub max: Option<Number>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["min", "max"]))]
pub struct HeadroomSpec {
    /// The headroom while the first group has no idle jobs.
    pub min: Option<Number>,
    /// The headroom while it has many.
    pub max: Option<Number>,
}

/// The terms of a `softmax` rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Softmax {
    pub order: Order,
    pub capacity: Capacity,
    pub headroom: Headroom,
    /// The least that headroom may leave a group.
    pub floor: Option<Decimal>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    /// The members' positions, from the first in precedence to the last.
    Listed(Vec<usize>),
    Contribution(Metering),
    /// The group that is furthest behind its due comes first.
    Fairshare(Box<Fairshare>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Capacity {
    Cores(Decimal),
    /// A property of the cloud's project, which its provider sets.
    Property {
        name: String,
        max: Option<Decimal>,
    },
}

/// The first group's idle cores, within these bounds. A fixed headroom has both the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Headroom {
    pub min: Decimal,
    pub max: Decimal,
}

impl Capacity {
    pub fn most(&self) -> Option<Decimal> {
        match self {
            Self::Cores(cores) => Some(*cores),
            Self::Property { max, .. } => *max,
        }
    }
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cores(cores) => cores.fmt(f),
            Self::Property { name, max: None } => write!(f, "the property {name}"),
            Self::Property { name, max: Some(max) } => {
                write!(f, "the property {name}, at most {max}")
            }
        }
    }
}

impl fmt::Display for Headroom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.min == self.max {
            self.min.fmt(f)
        } else {
            write!(f, "{} to {} by demand", self.min, self.max)
        }
    }
}

impl KindKeys for Keys {
    type Checked = Softmax;

    fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Softmax> {
        self.guards.check(checker, rule, self.listed_groups().is_none());
        let order = self.order(checker, rule);
        let Draft { path, ref members, spec, .. } = *rule;
        checker.require(path, "capacity", "the cloud's cores, or `capacity: {property: NAME}`");
        checker.require(path, "headroom", "how many cores less each next group gets");
        let quota = rule.hard_quota();
        if quota.is_some() && matches!(self.headroom, Some(NumberOr::Map(_))) {
            let message = "work beyond this quota is refused, so no idle jobs can be seen";
            checker.document.error(&path.at("headroom"), message, "write one number");
        }
        let mut whole = |path: Path, value: Decimal| {
            checker.check_step(&path, value, spec);
            value
        };
        let floor = self.floor.map(|floor| whole(path.at("floor"), floor.0));
        let at = path.at("capacity");
        let capacity = self.capacity.as_ref().and_then(|capacity| match capacity {
            NumberOr::Number(cores) => Some(Capacity::Cores(whole(at, cores.0))),
            NumberOr::Map(read) => Some(Capacity::Property {
                name: read.property.as_ref()?.0.clone(),
                max: read.max.map(|max| whole(at.at("max"), max.0)),
            }),
        });
        let at = path.at("headroom");
        let headroom = match self.headroom.as_ref()? {
            NumberOr::Number(cores) => Headroom { min: whole(at.clone(), cores.0), max: cores.0 },
            NumberOr::Map(range) => Headroom {
                min: whole(at.at("min"), range.min?.0),
                max: whole(at.at("max"), range.max?.0),
            },
        };
        checker.check_order(&at, headroom.min, headroom.max);
        let capacity = capacity?;
        let places = members.iter().filter(|member| !member.only_divides).count();
        let below = headroom.max.millionths() * places.saturating_sub(1) as i128;
        let starves = |most: &Decimal| (1..=below).contains(&most.millionths());
        if let Some(most) = capacity.most().filter(starves)
            && !checker.document.mentions(&path.at("floor"))
        {
            let (unit, harm) = Softmax::words(quota);
            let message = format!(
                "of {most} {unit}, a headroom of {} leaves the last group none, which {harm}",
                headroom.max
            );
            let hint = "lower it, or set `floor` to the least that a group keeps; that may be 0";
            checker.document.error(&at, message, hint);
        }
        Some(Softmax { order: order?, capacity, headroom, floor })
    }

    fn clusters(&self) -> Vec<&Name> {
        self.counted.clusters()
    }

    fn listed_groups(&self) -> Option<&[Name]> {
        match self.order.as_ref()? {
            OrderSpec::Listed(order) => Some(order),
            OrderSpec::Word(_) => None,
        }
    }

    fn misfit(&self, setting: Setting, name: &str, _: Option<bool>) -> Option<Mistake> {
        let hint = "write `set: cloud.cores_softmax`, or set a namespace's or a project's quota";
        let is_softmax = matches!(setting, Setting::Custom | Setting::Csv2(Csv2Setting::Softmax));
        (!is_softmax && setting.hard_quota().is_none())
            .then(|| (format!("a softmax rule cannot set `{name}`"), hint))
    }
}

impl Keys {
    fn order(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Order> {
        let (path, counted) = (rule.path, &self.counted);
        checker.require(
            path,
            "order",
            "`order: [FIRST, SECOND]`, `order: contribution` or `order: fairshare`",
        );
        let order = self.order.as_ref()?;
        if matches!(order, OrderSpec::Word(word) if word == "fairshare") {
            return counted.check(checker, rule).map(Box::new).map(Order::Fairshare);
        }
        checker.document.forbid(
            path,
            &["consumed_on", "consumed_measure"],
            "without `order: fairshare`",
        );
        let OrderSpec::Listed(names) = order else {
            return counted
                .usage
                .contributed(checker, rule, &counted.sources)
                .map(Order::Contribution);
        };
        let members = &rule.members;
        let foreign = [
            "groups",
            "contributed_on",
            "ubs",
            "window",
            "half_life",
            "period",
            "start",
            "measure",
            "default_score",
        ];
        checker.document.forbid(path, &foreign, "when `order` lists the groups");
        let positions = names.iter().enumerate().map(|(index, name)| {
            checker.known_group(checker.document.place(&path.at("order").at(index)), name);
            members.iter().position(|member| member.group == name.0)
        });
        positions.collect::<Vec<_>>().into_iter().collect::<Option<_>>().map(Order::Listed)
    }
}

impl Softmax {
    /// The unit of a rule's values, and what a value of 0 does to a group.
    pub fn words(quota: Option<Resource>) -> (&'static str, &'static str) {
        quota.map_or(("cores", "retires all its VMs"), |quota| {
            (quota.unit(), "lets it start nothing")
        })
    }

    pub fn fairshare(&self) -> Option<&Fairshare> {
        match &self.order {
            Order::Fairshare(terms) => Some(terms),
            Order::Listed(_) | Order::Contribution(_) => None,
        }
    }
}

impl<'a> Terms<'a> for &'a Softmax {
    fn digest(&self, text: &mut DigestText) {
        text.tuple("Softmax", &[self]);
    }

    fn contributed(&self) -> Option<&'a Metering> {
        match &self.order {
            Order::Listed(_) => None,
            Order::Contribution(metering) => Some(metering),
            Order::Fairshare(terms) => terms.contributed.as_ref(),
        }
    }

    fn consumed(&self) -> Option<&'a Metering> {
        Some(&self.fairshare()?.consumed)
    }

    fn supporting(&self) -> Option<&'a Metering> {
        Some(&self.fairshare()?.recent)
    }

    fn follows_cluster(&self) -> bool {
        self.property().is_some() || self.headroom.min != self.headroom.max
    }

    fn property(&self) -> Option<&'a str> {
        match &self.capacity {
            Capacity::Cores(_) => None,
            Capacity::Property { name, .. } => Some(name),
        }
    }

    fn describe(&self, members: &[Member], notes: &mut Notes) {
        let name = |&index: &usize| members[index].group.as_str();
        let order = match &self.order {
            Order::Listed(order) => order.iter().map(name).collect::<Vec<_>>().join(" > "),
            Order::Contribution(_) => "by contribution".to_owned(),
            Order::Fairshare(_) => "by fairshare".to_owned(),
        };
        notes.usage(self.contributed(), self.consumed());
        notes.add("order", order);
        notes.add("capacity", &self.capacity);
        notes.add("headroom", self.headroom);
        notes.maybe("floor", self.floor);
    }
}

pub fn meterings_mut(terms: &mut Softmax) -> Vec<&mut Metering> {
    match &mut terms.order {
        Order::Listed(_) => Vec::new(),
        Order::Contribution(metering) => vec![metering],
        Order::Fairshare(terms) => fairshare::meterings_mut(terms),
    }
}

digested! {
    <Softmax> |Softmax { order, capacity, headroom, floor }, text| text.record(
        "Softmax",
        &[("order", order), ("capacity", capacity), ("headroom", headroom), ("floor", floor)],
    );
    <Order> |order, text| match order {
        Order::Listed(positions) => text.tuple("Listed", &[positions]),
        Order::Contribution(metering) => text.tuple("Contribution", &[metering]),
        Order::Fairshare(terms) => (&**terms).digest(text),
    };
    <Capacity> |capacity, text| match capacity {
        Capacity::Cores(cores) => text.tuple("Cores", &[cores]),
        Capacity::Property { name, max } => text.record("Property", &[("name", name), ("max", max)]),
    };
    <Headroom> |Headroom { min, max }, text| text.record("Headroom", &[("min", min), ("max", max)]);
}
