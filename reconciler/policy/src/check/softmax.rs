//! The keys of a softmax rule.

use fairsync_model::{Decimal, SettingSpec};

use super::Checker;
use crate::document::{NumberOr, Path};
use crate::syntax::{OrderSpec, RuleSpec};
use crate::{Capacity, Headroom, Member, Order, Softmax, Source};

impl Checker<'_> {
    pub(super) fn softmax(
        &mut self,
        path: &Path,
        rule: &RuleSpec,
        members: &[Member],
        ubs: Option<Vec<Source>>,
        spec: Option<SettingSpec>,
    ) -> Option<Softmax> {
        self.require(path, "capacity", "the cloud's cores, or `capacity: {property: NAME}`");
        self.require(path, "headroom", "how many cores less each next group gets");
        let order = self.order(path, rule, members, ubs);
        let mut whole = |path: Path, value: Decimal| {
            self.check_step(&path, value, spec);
            value
        };
        let floor = rule.floor.map(|floor| whole(path.at("floor"), floor.0));
        let at = path.at("capacity");
        let capacity = rule.capacity.as_ref().and_then(|capacity| match capacity {
            NumberOr::Number(cores) => Some(Capacity::Cores(whole(at, cores.0))),
            NumberOr::Map(read) => Some(Capacity::Property {
                name: read.property.as_ref()?.0.clone(),
                max: read.max.map(|max| whole(at.at("max"), max.0)),
            }),
        });
        let at = path.at("headroom");
        let headroom = match rule.headroom.as_ref()? {
            NumberOr::Number(cores) => Headroom { min: whole(at.clone(), cores.0), max: cores.0 },
            NumberOr::Map(range) => Headroom {
                min: whole(at.at("min"), range.min?.0),
                max: whole(at.at("max"), range.max?.0),
            },
        };
        self.check_order(&at, headroom.min, headroom.max);
        let capacity = capacity?;
        let below = headroom.max.millionths() * members.len().saturating_sub(1) as i128;
        let starves = |most: &Decimal| (1..=below).contains(&most.millionths());
        if let Some(most) = capacity.most().filter(starves)
            && !self.document.mentions(&path.at("floor"))
        {
            let message = format!(
                "of {most} cores, a headroom of {} leaves the last group none, which retires all its VMs",
                headroom.max
            );
            let hint = "lower it, or set `floor` to the least that a group keeps; that may be 0";
            self.document.error(&at, message, hint);
        }
        Some(Softmax { order: order?, capacity, headroom, floor })
    }

    fn order(
        &mut self,
        path: &Path,
        rule: &RuleSpec,
        members: &[Member],
        ubs: Option<Vec<Source>>,
    ) -> Option<Order> {
        self.require(path, "order", "`order: [FIRST, SECOND]` or `order: contribution`");
        let OrderSpec::Listed(names) = rule.order.as_ref()? else {
            self.require(path, "ubs", "the clusters on which groups contribute: `ubs: [NAME]`");
            return self.metering(path, rule, "measure", ubs).map(Order::Contribution);
        };
        let foreign = ["groups", "ubs", "window", "measure", "default_score"];
        self.forbid(path, &foreign, "when `order` lists the groups");
        let positions = names.iter().enumerate().map(|(index, name)| {
            self.known_group(self.document.place(&path.at("order").at(index)), name);
            members.iter().position(|member| member.group == name.0)
        });
        positions.collect::<Vec<_>>().into_iter().collect::<Option<_>>().map(Order::Listed)
    }
}
