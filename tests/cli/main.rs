//! End-to-end tests that need no server.
#![allow(clippy::unwrap_used, reason = "tests")]

mod auditor_api;
mod basics;
mod collecting;
mod credentials;
mod moving;
mod commenting;
mod daemon_git;
mod daemon_http;
mod daemon_loop;
mod host_config;
mod importing;
mod operating;
mod planning;
mod reviewing;
mod slurm_faults;
#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "shared with the other suite")]
mod support;
