#![allow(clippy::unwrap_used, reason = "tests")]

mod closed_loop;
mod federations;
mod grants;
mod max_min;
mod quotas;
mod site;
mod slurm;
