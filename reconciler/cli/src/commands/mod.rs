//! One module a command: its flags, its help, and what it does.

pub mod apply;
pub mod explain;
pub mod import;
pub mod init;
pub mod plan;
pub mod schema;
pub mod snapshot;
pub mod usage;
pub mod validate;
