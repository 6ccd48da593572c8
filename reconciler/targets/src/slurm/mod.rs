//! Slurm, through `scontrol` and `sacctmgr`. The calls of an observation do not grow with the site.

mod accounts;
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
