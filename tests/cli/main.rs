//! End-to-end tests that need no server.
#![allow(clippy::unwrap_used, reason = "tests")]

mod basics;
mod importing;
mod planning;
mod slurm_faults;
#[path = "../support/mod.rs"]
mod support;
