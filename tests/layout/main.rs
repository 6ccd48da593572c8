//! The code's layout keeps its promises.
#![allow(clippy::unwrap_used, reason = "tests")]

mod circles;
mod released;
mod signatures;
