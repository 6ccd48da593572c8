//! OpenStack: logging in, a project's properties, and projects' quotas.

pub mod checks;
mod cloud;
mod files;
mod keys;
mod keystone;
mod limits;
mod login;
mod project;
mod target;

pub use cloud::{Cloud, Service};
pub use files::{CloudEntry, Keys};
pub use keys::OpenstackSpec;
pub(crate) use keys::TargetKeys;
pub use login::Login;
pub use project::{Project, properties};
