//! End-to-end tests against real servers. `ci/test --live` starts those; without them these fail.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "tests")]

mod adopting;
mod apel_plugin;
mod api_server;
mod auditor_clients;
mod browser;
mod chromium;
mod cobald;
mod collecting;
mod csv2;
mod daemon;
mod dashboard;
mod dirq;
mod disks;
mod fairshare;
mod federation;
mod htcondor;
mod keystone;
mod keystone_server;
mod kubernetes;
mod kubernetes_quotas;
mod lab;
mod manual;
mod own_slurm;
mod pages;
mod pipelines;
mod pool;
mod postgres;
mod postgres_server;
mod postgres_storage;
mod prometheus;
mod prometheus_server;
mod quotas;
mod remotes;
mod shared_pool;
mod sharing;
mod slow;
mod slurm;
mod slurm_accounts;
mod slurm_grants;
#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "shared with the other suite")]
mod support;
mod throttling;
mod tls;
mod tools;
