//! The daemon's HTTP server.

mod api;
mod auditor;
mod auth;
mod exchange;
mod guard;
mod health;
mod nodes;
mod orders;
mod pools;
mod query;
mod routes;
mod server;
mod tls;
mod webhook;

pub use auth::offered_token;
pub use orders::conditional as conditional_json;
pub use query::parse as parse_search;
pub use server::{bind, serve};
pub use webhook::check as check_webhook;
