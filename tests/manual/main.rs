//! The manual is true. `docs/internals/contributing.md` says which block gets which check.
#![allow(clippy::unwrap_used, reason = "tests")]

mod blocks;
mod keys;
mod length;
mod links;
mod names;
mod page;
mod session;
