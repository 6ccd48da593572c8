//! A plan's JSON, with what the base would do beside each setting.

use std::collections::BTreeMap;

use fairsync_model::accounts::PlannedObject;
use fairsync_model::{Effect, PlannedRule, PlannedSetting, Review, Side, Summary, Time, Value};
use serde::Serialize;

#[derive(Serialize)]
#[serde(untagged)]
pub enum Json<'a> {
    One(Box<Site<'a>>),
    Many { sites: Vec<Site<'a>> },
}

#[derive(Serialize)]
pub struct Site<'a> {
    site: &'a str,
    revision: Option<&'a str>,
    base_revision: Option<&'a str>,
    /// `valid`, `invalid` or `absent`.
    state: &'static str,
    base_state: Option<&'static str>,
    errors: &'a [String],
    at: Time,
    observed_at: Option<Time>,
    published_age_seconds: Option<i64>,
    changes: &'a [String],
    entitlements: &'a [fairsync_model::Shift],
    #[serde(skip_serializing_if = "Option::is_none")]
    apel: Option<&'a fairsync_model::AccountingReview>,
    unknown: BTreeMap<&'a String, &'a String>,
    warnings: &'a [String],
    rules: &'a [PlannedRule],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    scheduled: &'a [fairsync_model::Scheduled],
    summary: Summary,
    settings: Vec<Setting<'a>>,
    objects: &'a [PlannedObject],
}

#[derive(Serialize)]
struct Setting<'a> {
    #[serde(flatten)]
    head: &'a PlannedSetting,
    /// `desired` under the base.
    base: Option<&'a Value>,
    without: Option<&'a Value>,
    with: Option<&'a Value>,
    arrives_after_seconds: Option<i64>,
    effect: Effect,
    drift: bool,
}

fn state<T>(side: &Side<T>) -> &'static str {
    match side {
        Side::Valid(_) => "valid",
        Side::Invalid(_) => "invalid",
        Side::Absent => "absent",
    }
}

pub fn json(reviews: &[Review]) -> Json<'_> {
    match reviews {
        [only] => Json::One(Box::new(site(only))),
        _ => Json::Many { sites: reviews.iter().map(site).collect() },
    }
}

fn site(review: &Review) -> Site<'_> {
    let plan = review.head.valid().map(|head| &head.plan);
    let settings = review.comparisons().into_iter().map(|one| Setting {
        head: one.head,
        base: one.base.filter(|_| one.without.is_some()).and_then(|base| base.desired.as_ref()),
        without: one.without,
        with: one.with,
        arrives_after_seconds: one
            .forecast
            .filter(|forecast| !forecast.unfinished && one.with.is_some())
            .map(|forecast| forecast.after.seconds()),
        effect: one.effect,
        drift: one.has_drifted(),
    });
    Site {
        site: &review.site,
        revision: plan.map(|plan| &*plan.revision),
        base_revision: review.base.as_ref().and_then(Side::valid).map(|base| &*base.plan.revision),
        state: state(&review.head),
        base_state: review.base.as_ref().map(state),
        errors: if let Side::Invalid(errors) = &review.head { errors } else { &[] },
        at: review.at,
        observed_at: plan.and_then(|plan| plan.observed_at),
        published_age_seconds: review.published_at.map(|time| (review.at - time).num_seconds()),
        changes: &review.changes,
        entitlements: &review.shifts,
        apel: review.apel.as_ref(),
        unknown: review.unknown(),
        warnings: plan.map_or(&[], |plan| &plan.warnings),
        rules: plan.map_or(&[], |plan| &plan.rules),
        scheduled: plan.map_or(&[], |plan| &plan.scheduled),
        summary: plan.map(|plan| plan.summary()).unwrap_or_default(),
        settings: settings.collect(),
        objects: plan.map_or(&[], |plan| &plan.objects),
    }
}
