//! The manual is true. `docs/contributing.md` says which block gets which check.
#![allow(clippy::unwrap_used, reason = "tests")]

mod blocks;
mod keys;
mod links;
mod names;
mod page;
mod session;
