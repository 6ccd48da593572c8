//! Any other system, through programs that the host config names. There is no shell.

mod keys;
mod target;

pub(crate) use keys::Keys;
pub use target::{Command, Programs, parse};
