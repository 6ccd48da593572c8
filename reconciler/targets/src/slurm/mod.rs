//! Slurm, through `scontrol` and `sacctmgr`. An observation takes at most five calls.

mod billing;
mod config;
mod keys;
pub mod parse;
mod target;
mod update;

pub use billing::Billing;
pub use config::Config;
pub(crate) use keys::Keys;
pub use target::Slurm;
