//! The systems that a policy governs. A target observes and writes; it decides nothing.

pub mod cobald;
pub mod command;
pub mod csv2;
pub mod htcondor;
mod kubernetes;
pub mod openstack;
mod section;
pub mod slurm;
pub mod systems;
mod target;

pub use fairsync_base::process;
pub use section::Section;
pub use target::{Names, Scope, Target, Write};
