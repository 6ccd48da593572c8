#![allow(clippy::unwrap_used, reason = "tests")]

mod budget;
mod guards;
mod properties;
mod rules;
mod sharing;
mod softmax;
mod upgrade;
mod world;
