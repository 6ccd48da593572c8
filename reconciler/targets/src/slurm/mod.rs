//! Slurm, through `scontrol` and `sacctmgr`. An observation takes at most five calls.

mod config;
mod keys;
pub mod parse;
mod target;
mod update;

pub use config::Config;
pub(crate) use keys::Keys;
pub use target::Slurm;
