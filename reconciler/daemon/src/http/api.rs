//! Our own routes, under `/api/v1`. They read the ledger, so any instance can answer.

use axum::extract::{RawQuery, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use fairsync_engine::config::Caller;
use fairsync_engine::ledger::JournalFilter;
use fairsync_engine::remote::{SiteState, UsageAnswer};
use fairsync_engine::source::last_good;
use fairsync_engine::{SavedSnapshot, without_names};
use fairsync_model::{Cause, Change, Time, UsageQuery, now, parse_time};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::exchange::{error, read_body, submit};
use crate::context::Shared;
use crate::status_report;

const LARGEST_BODY: usize = 16 << 20;
/// A snapshot calls the clusters, so readers take turns.
static SNAPSHOTS: Semaphore = Semaphore::const_new(1);

type Answer = Result<Response, Response>;

fn answer<T: Serialize, E: ToString>(found: Result<Option<T>, E>) -> Response {
    match found {
        Ok(Some(value)) => Json(value).into_response(),
        Ok(None) => error(StatusCode::NOT_FOUND, "this daemon has not planned any policy"),
        Err(why) => error(StatusCode::SERVICE_UNAVAILABLE, why),
    }
}

pub async fn body<T: DeserializeOwned>(request: Request, largest: usize) -> Result<T, Response> {
    let mut bytes = Vec::new();
    read_body(request.into_body(), largest, &mut bytes)
        .await
        .map_err(|(status, why)| error(status, why))?;
    serde_json::from_slice(&bytes).map_err(|why| error(StatusCode::BAD_REQUEST, why))
}

pub async fn openapi() -> Response {
    ([(header::CONTENT_TYPE, "application/json")], include_str!("../../../../schemas/openapi.json"))
        .into_response()
}

pub async fn deliver(
    State(context): Shared,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Answer {
    let delivery = body(request, LARGEST_BODY).await?;
    let receipt = submit(&context, caller, Change::Deliver(delivery)).await?;
    Ok(Json(receipt).into_response())
}

pub async fn usage(
    State(context): Shared,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Answer {
    let query: UsageQuery = body(request, LARGEST_BODY).await?;
    if !is_within_limits(&query) {
        let why = "a query needs from before to, at most 16 keys, and 1 to 8 factors of at most 256 prices, with names of at most 256 bytes";
        return Err(error(StatusCode::BAD_REQUEST, why));
    }
    if let Some(key) = query.keys.iter().find(|key| !caller.may_sum_by(key)) {
        let why = format!("this credential may not ask for sums by `{key}`; add it to its `keys`");
        return Err(error(StatusCode::FORBIDDEN, why));
    }
    let table = context.readers.usage(&context.ledger, &query).await;
    Ok(answer(table.map(|table| Some(UsageAnswer::new(query, table)))))
}

fn is_within_limits(query: &UsageQuery) -> bool {
    let can_be_summed = |time: &Time| time.timestamp().abs() <= 1 << 38;
    let factors = query.measure.0.iter();
    let prices = factors
        .clone()
        .flat_map(|factor| &factor.prices)
        .map(|price| (&price.component, &price.score));
    let measured = factors.map(|factor| (&factor.component, &factor.score)).chain(prices);
    let mut names =
        measured.flat_map(|(component, score)| score.iter().chain([component])).chain(&query.keys);
    query.from < query.to
        && names.all(|name| name.len() <= 256)
        && [query.from, query.to].iter().all(can_be_summed)
        && query.keys.len() <= 16
        && (1..=8).contains(&query.measure.0.len())
        && query.measure.0.iter().all(|factor| factor.prices.len() <= 256)
}

pub async fn plan(State(context): Shared) -> Response {
    let recorded = context.ledger.plan_at(&context.config.site, None).await;
    let found = recorded.as_ref().map(Option::as_ref);
    answer(found.map(|found| found.map(|recorded| fairsync_reports::plan::json(&recorded.plan))))
}

pub async fn status(State(context): Shared) -> Response {
    let config = &context.config;
    let report = status_report(&context.ledger, &config.site, Some(&config.state_dir)).await;
    answer(report.map(Some))
}

pub async fn state(State(context): Shared) -> Response {
    let site = context.config.site.clone();
    let state = context.ledger.state(&site).await;
    answer(state.map(|state| Some(SiteState { site, state: without_names(state) })))
}

pub async fn snapshot(State(context): Shared) -> Response {
    let (_turn, config) = (SNAPSHOTS.acquire().await, &context.config);
    let taking = async {
        let Some(accepted) = last_good(&context.ledger, &config.site).await? else {
            return Ok(None);
        };
        let keys = config.publish.as_ref().map_or(&[][..], |publish| &publish.keys);
        SavedSnapshot::take(
            &config.clusters,
            Some(&context.ledger),
            &config.peers,
            &accepted.policy,
            keys,
            now(),
        )
        .await
        .map(Some)
    };
    answer(taking.await)
}

pub async fn history(State(context): Shared, RawQuery(query): RawQuery) -> Answer {
    let filter =
        filter(&query.unwrap_or_default()).map_err(|why| error(StatusCode::BAD_REQUEST, why))?;
    Ok(answer(context.ledger.journal(&context.config.site, &filter).await.map(Some)))
}

fn filter(query: &str) -> Result<JournalFilter, String> {
    let mut filter = JournalFilter { limit: Some(1_000), ..JournalFilter::default() };
    for (key, value) in form_urlencoded::parse(query.as_bytes()) {
        match &*key {
            "since" => filter.since = Some(parse_time(&value)?),
            "until" => filter.until = Some(parse_time(&value)?),
            "rule" => filter.rule = Some(value.into()),
            "group" => filter.group = Some(value.into()),
            "cluster" => filter.cluster = Some(value.into()),
            "revision" => filter.revision = Some(value.into()),
            "cause" => filter.cause = Some(value.parse::<Cause>().or(Err("unknown cause"))?),
            "limit" => {
                let limit = value.parse().ok().filter(|limit| *limit <= 100_000);
                filter.limit = Some(limit.ok_or("limit is 0 to 100000")?);
            }
            _ => return Err(
                "the parameters are since, until, rule, group, cluster, revision, cause and limit"
                    .to_owned(),
            ),
        }
    }
    Ok(filter)
}
