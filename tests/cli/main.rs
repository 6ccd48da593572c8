//! End-to-end tests that need no server.
#![allow(clippy::unwrap_used, reason = "tests")]

mod adopting;
mod agent;
mod apel;
mod auditor_api;
mod backtest;
mod backup;
mod basics;
mod charging;
mod cobald;
mod collecting;
mod command_clusters;
mod commenting;
mod condor_ads;
mod control;
mod credentials;
mod csv2;
mod daemon_git;
mod daemon_http;
mod daemon_loop;
mod damage;
mod demo;
mod examples;
mod glance;
mod grants;
mod host_config;
mod htcondor_faults;
mod importing;
mod keystone;
mod lending;
mod limits;
mod mistakes;
mod moving;
mod moving_collectors;
mod operating;
mod page;
mod page_over_time;
mod planning;
mod report;
mod reviewing;
mod secrets;
mod simulating;
mod slurm_faults;
mod stored;
#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "shared with the other suite")]
mod support;
mod throttling;
mod tree;
mod unseen;
mod viewing;
