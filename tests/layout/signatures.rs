//! Released signatures that a wrapper, an alias or a default method keeps. This file only has to
//! compile.
#![allow(dead_code, reason = "naming them is the test")]

use std::path::Path;

use fairsync_collectors::Odd;
use fairsync_collectors::live::Poll;
use fairsync_engine::config::{Account, Auth, Proof, Throttle};
use fairsync_engine::convert::{self, Converted};
use fairsync_engine::doctor::Findings;
use fairsync_engine::openstack::{self, CloudEntry, Login, Project};
use fairsync_engine::remote::{Endpoint, Failure, Peers};
use fairsync_engine::{Clusters, Policy};
use fairsync_model::{ClusterSnapshot, Delivery, Grant, Permit, Snapshot, State};
use fairsync_targets::csv2::{Answer, Request, Server};
use fairsync_targets::process::{Runner, find_program};
use fairsync_targets::{Scope, Target, Write};

const _: fn(&Path, &str) -> fairsync_engine::Result<Converted> = convert::plugin;
const _: fn(&str) -> Result<(), String> = find_program;
const _: fn(&str) -> bool = fairsync_model::is_published;
const _: fn(&Policy, &Snapshot, &mut Findings) = openstack::checks::properties;
const _: fn(&Peers, &Policy) -> Result<(), String> = Peers::check_all_local;

const _: fn(Login) -> Endpoint = |login| login.keystone;
const _: fn(Throttle) -> Endpoint = |throttle| throttle.prometheus;
const _: fn(Permit) -> Vec<Grant> = |permit| permit.allow;
const _: fn(Poll) -> Vec<Odd> = |poll| poll.set_aside;
const _: fn(Vec<(Proof, Account)>) -> Auth = Auth::Accounts;
const _: fn(&Snapshot, &State) -> Snapshot = |seen, state| seen.with_published(state).into_owned();

async fn cloud(
    entry: &CloudEntry,
    project: &Project,
    findings: &mut Findings,
) -> Result<(), String> {
    let _: Login = Login::new(&entry.read()?)?;
    let _: Result<_, String> = openstack::properties(Some(project), None).await;
    openstack::checks::logins(&Clusters::AtKeyboard, findings).await;
    Ok(())
}

async fn remote(endpoint: &Endpoint, delivery: &Delivery) {
    let _: Result<_, String> = endpoint.request(Default::default(), "/");
    let _: Result<(), String> = endpoint.check_health().await;
    let _: Result<_, Failure> = endpoint.deliver(delivery).await;
}

async fn programs(runner: &Runner, commands: Vec<Result<Vec<String>, String>>) {
    let _: Vec<Result<(), String>> = runner.run_each(commands).await;
}

/// Implements no more than the release asked for.
struct Outside;

#[async_trait::async_trait]
impl Target for Outside {
    async fn observe(&self, _: &Scope) -> ClusterSnapshot {
        ClusterSnapshot::default()
    }

    async fn write(&self, _: &ClusterSnapshot, _: &[Write]) -> Vec<Result<(), String>> {
        Vec::new()
    }

    async fn check_rights(&self, _: &ClusterSnapshot, _: &str) -> Result<(), String> {
        Ok(())
    }
}

#[async_trait::async_trait]
impl Server for Outside {
    fn url(&self) -> &str {
        ""
    }

    async fn exchange(&self, _: Request) -> Result<Answer, String> {
        Err(String::new())
    }
}
