#![allow(clippy::unwrap_used, reason = "tests")]

mod closed_loop;
mod quotas;
mod site;
mod slurm;
