#![allow(clippy::unwrap_used, reason = "tests")]

mod accounts;
mod arithmetic;
mod budget;
mod campus;
mod charge;
mod dates;
mod fairshare;
mod grants;
mod guards;
mod pools;
mod properties;
mod quotas;
mod rules;
mod sharing;
mod softmax;
mod tree;
mod tree_warnings;
mod upgrade;
mod world;
