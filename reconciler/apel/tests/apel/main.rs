#![allow(clippy::unwrap_used, reason = "tests")]

mod agreement;
mod mapping;
mod republishing;
mod server;
mod site;
