#![allow(clippy::unwrap_used, reason = "tests")]

mod guards;
mod properties;
mod rules;
mod sharing;
mod world;
