//! Programs, HTTP, secrets and files, as every other part uses them.

mod backoff;
pub mod config;
pub mod findings;
mod halt;
pub mod process;
mod secret;
pub mod small_file;
pub mod state_file;
pub mod web;
pub mod whole_file;

pub use backoff::Backoff;
pub use halt::Halt;
pub use secret::Secret;
