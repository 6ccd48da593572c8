//! Reads the properties of an OpenStack project from Keystone. It never writes there.

pub mod checks;
mod files;
mod keys;
mod keystone;
mod login;
mod project;

pub use files::{CloudEntry, Keys};
pub use keys::OpenstackSpec;
pub use login::Login;
pub use project::{Project, properties};
