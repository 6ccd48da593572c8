//! HTCondor, through its tools and one drop-in file of the negotiator's config.

mod clients;
mod config;
mod drop_in;
mod keys;
mod knob;
mod pool;
mod quotas;
mod setup;
mod target;
mod update;

pub use clients::busy_groups;
pub use config::Config;
pub use drop_in::DropIn;
pub(crate) use keys::Keys;
pub use knob::Knob;
pub use pool::{Slots, add_jobs};
pub use setup::{Htcondor, NodeAttributes, Setup};
