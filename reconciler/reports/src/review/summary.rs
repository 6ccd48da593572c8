//! The few lines that a reviewer must read.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use fairsync_model::text::count;
use fairsync_model::{
    Action, Comparison, Decimal, Effect, Entitlement, Figure, PlannedRule, Review, Shift, Side,
    Span, Value, day_or_stamp,
};

use crate::document::{Line, name, own, some_of, text};
use crate::entitlement;

pub fn headline(reviews: &[Review]) -> String {
    let all: Vec<Comparison> = reviews.iter().flat_map(Review::comparisons).collect();
    let with = |effects: &[Effect]| all.iter().filter(|one| effects.contains(&one.effect)).count();
    let heads = reviews.iter().filter_map(|review| review.head.valid());
    let parts = [
        ("alters", heads.map(|head| head.plan.objects.len()).sum(), "Slurm object"),
        ("moves", with(&[Effect::Gains, Effect::Loses, Effect::Changes]), "setting"),
        ("adopts", with(&[Effect::Adopted]), "setting"),
        ("releases", with(&[Effect::Released]), "setting"),
        ("breaks", all.iter().filter(|one| one.new_error().is_some()).count(), "setting"),
        ("removes", reviews.iter().filter(|review| review.removes_site()).count(), "site"),
        ("alters", reviews.iter().filter(|review| review.apel.is_some()).count(), "APEL mapping"),
        ("cannot be previewed for", with(&[Effect::Unknown]), "setting"),
    ];
    let parts: Vec<String> = parts
        .iter()
        .filter(|part| part.1 > 0)
        .map(|(verb, n, noun)| format!("{verb} {}", count(n, noun)))
        .collect();
    let subject =
        if reviews.iter().any(|review| review.base.is_some()) { "change" } else { "policy" };
    match parts[..] {
        _ if reviews.iter().any(|review| matches!(review.head, Side::Invalid(_))) => {
            "fairsync: the policy is not valid".to_owned()
        }
        [] if reviews.iter().flat_map(|review| &review.shifts).any(|one| one.from.is_some()) => {
            format!("fairsync: this {subject} moves no setting yet")
        }
        [] => format!("fairsync: this {subject} moves no setting"),
        _ => format!("fairsync: this {subject} {}", parts.join(", ")),
    }
}

pub fn signed(difference: Decimal) -> String {
    format!("{}{difference}", if difference > Decimal::ZERO { "+" } else { "" })
}

/// Settings that stand under one heading: the same rule, cluster and setting.
pub fn same_block(a: &Comparison, b: &Comparison) -> bool {
    (&a.head.rule, &a.head.cluster, &a.head.setting)
        == (&b.head.rule, &b.head.cluster, &b.head.setting)
}

pub fn by_size<'a, 'b>(block: impl Iterator<Item = &'a Comparison<'b>>) -> Vec<&'a Comparison<'b>> {
    let mut sorted: Vec<_> = block.collect();
    sorted.sort_by_key(|one| {
        Reverse(
            one.difference()
                .map_or(i128::MAX, |difference| difference.millionths().saturating_abs()),
        )
    });
    sorted
}

pub fn points(review: &Review) -> Vec<Line> {
    let mut points = Vec::new();
    let standing = match (&review.base, &review.head) {
        (_, Side::Invalid(_)) => {
            "The policy is not valid. The daemon would refuse it, and stay on the last good revision."
        }
        (_, Side::Absent) => {
            "The site is removed. Its daemon will refuse this revision and stay on the last good one, so nothing is released. To release its settings, first merge an empty list of rules."
        }
        (Some(Side::Absent), _) => {
            "The site is new. Its values are compared with what its clusters have now."
        }
        (Some(Side::Invalid(_)), _) => {
            "The base is not valid, so values are compared with the last applied ones. The differences include new usage."
        }
        (Some(Side::Valid(_)), _) if review.changes.is_empty() => {
            "The policy means the same as before."
        }
        _ => "",
    };
    points.extend((!standing.is_empty()).then(|| vec![own(standing)]));
    for shift in &review.shifts {
        let (label, sentences) =
            (label(review, shift), entitlement::sentences(&shift.groups, Entitlement::GRAIN));
        points.extend(sentences.into_iter().map(|said| [&label[..], &[own(": ")], &said].concat()));
    }
    for (rule, lack) in review.unknown() {
        points.push(vec![own("Rule "), name(rule), own(" cannot be previewed: "), text(lack)]);
    }
    points.extend(
        review.head.valid().into_iter().flat_map(|head| crate::objects::points(&head.plan.objects)),
    );
    let comparisons = review.comparisons();
    points.extend(comparisons.chunk_by(same_block).filter_map(|block| rule_point(review, block)));
    points.extend(review.apel.iter().map(super::accounting::point));
    let base = review.base.iter().filter_map(Side::valid).flat_map(|base| &base.plan.scheduled);
    let anyway: BTreeSet<_> = base.map(|next| (next.at, &next.change)).collect();
    let scheduled = review.head.valid().into_iter().flat_map(|head| &head.plan.scheduled);
    let scheduled =
        Vec::from_iter(scheduled.filter(|next| !anyway.contains(&(next.at, &next.change))));
    for day in scheduled.chunk_by(|a, b| a.at == b.at).take(5) {
        let changes = some_of(day.iter().map(|next| vec![text(&next.change)]).collect());
        points.push(
            [
                vec![own(format!("Scheduled for {}: ", day_or_stamp(day[0].at)))],
                changes,
                vec![own(".")],
            ]
            .concat(),
        );
    }
    points.extend(review.published_at.map(|time| {
        vec![own(format!("The site's published data is {} old.", Span::roughly(time, review.at)))]
    }));
    points
}

/// It names the rules only if others divide differently.
pub fn label(review: &Review, shift: &Shift) -> Line {
    let mut line = vec![own("Entitlement")];
    if review.shifts.iter().any(|other| other.rules != shift.rules) {
        line.push(own(" under "));
        line.extend(some_of(shift.rules.iter().map(|rule| vec![name(rule)]).collect()));
    }
    line.extend(shift.from.map(|from| own(format!(" from {}", day_or_stamp(from)))));
    line
}

fn rule_point(review: &Review, block: &[Comparison]) -> Option<Line> {
    let rule = &block.first()?.head.rule;
    let mut sentences: Vec<Line> = Vec::new();
    // A value that only steers towards a due says nothing of who gains, or goes first.
    let only_steers = block.iter().any(|one| one.head.figures.contains_key(&Figure::Due));
    let planned = review.head.valid().and_then(|head| head.plan.rule_of(block[0].head));
    let title = planned.map_or(rule.clone(), PlannedRule::title);
    // A share that stays is worth less when another grows, so entitlement tells who gains.
    let is_told = review.shifts.iter().any(|one| one.from.is_none() && one.rules.contains(&title));
    let effect_on = |one: &Comparison| match one.effect {
        Effect::Gains | Effect::Loses if only_steers || is_told => Effect::Changes,
        effect => effect,
    };
    for (effect, label) in [
        (Effect::Gains, "Gains: "),
        (Effect::Loses, "Loses: "),
        (Effect::Changes, "Gets a new value: "),
        (Effect::Adopted, "Taken over as it is: "),
        (Effect::Released, "Released: "),
    ] {
        let entry = |one: &Comparison| {
            let amount =
                one.difference().filter(|&difference| difference != Decimal::ZERO && !only_steers);
            [name(&one.head.group)]
                .into_iter()
                .chain(amount.map(|amount| own(format!(" ({})", signed(amount)))))
                .collect()
        };
        let groups: Vec<Line> = by_size(block.iter().filter(|one| effect_on(one) == effect))
            .into_iter()
            .map(entry)
            .collect();
        sentences.extend(
            (!groups.is_empty())
                .then(|| [vec![own(label)], some_of(groups), vec![own(".")]].concat()),
        );
    }
    if !sentences.is_empty() {
        let has_order = !only_steers && planned.is_none_or(|rule| rule.parents.is_empty());
        sentences.extend(order(block).filter(|_| has_order).into_iter().chain(pace(block)));
    }
    if let Some(error) = block.iter().find_map(Comparison::new_error) {
        sentences.push(vec![own("Would fail: "), text(error)]);
    }
    let planned = planned.filter(|_| !review.unknown().contains_key(rule));
    sentences.extend(
        planned
            .and_then(|rule| rule.held.as_ref())
            .map(|why| vec![own("It would hold: "), text(why)]),
    );
    sentences.extend(
        planned
            .and_then(|rule| rule.suspended.as_ref())
            .map(|_| vec![own("Nothing is written while it is suspended.")]),
    );
    (!sentences.is_empty())
        .then(|| [vec![own("Rule "), name(&title), own(". ")], sentences.join(&own(" "))].concat())
}

/// Says nothing when there are not two groups to put in order.
fn order(block: &[Comparison]) -> Option<Line> {
    let ranked = block.iter().filter(|one| one.head.action != Action::Release);
    let number = |value: Option<&Value>| value?.number();
    let pairs: Vec<(&str, [Decimal; 2])> = ranked
        .filter_map(|one| Some((&*one.head.group, [number(one.without)?, number(one.with)?])))
        .collect();
    let ranking = |side: usize| {
        let mut sorted = pairs.clone();
        sorted.sort_by_key(|&(group, values)| (Reverse(values[side]), group));
        let tiers = sorted.chunk_by(|a, b| a.1[side] == b.1[side]);
        tiers
            .map(|tier| tier.iter().map(|pair| pair.0).collect::<Vec<_>>().join(" = "))
            .collect::<Vec<_>>()
    };
    let (before, after) = (ranking(0), ranking(1));
    match pairs.len() {
        ..2 => None,
        _ if before == after => Some(vec![own("The order stays.")]),
        2..=8 => Some(vec![
            own("The order changes from "),
            name(&before.join(" > ")),
            own(" to "),
            name(&after.join(" > ")),
            own("."),
        ]),
        _ => {
            let place = before.iter().zip(&after).position(|(old, new)| old != new).unwrap_or(0);
            Some(vec![
                own("The order changes, from "),
                name(&fairsync_model::text::excerpt(&after[place], 60)),
                own(" down."),
            ])
        }
    }
}

fn pace(block: &[Comparison]) -> Option<Line> {
    let forecasts = block.iter().filter(|one| one.is_affected()).filter_map(|one| one.forecast);
    let (unfinished, after) =
        forecasts.map(|forecast| (forecast.unfinished, forecast.after)).max()?;
    let more = if unfinished { "more than " } else { "" };
    (after.seconds() > 0)
        .then(|| vec![own(format!("Guards will take {more}{after} to get there."))])
}
