//! One cloud of a cloudscheduler v2, through its web interface. The objects are CSV2's groups.

mod keys;
mod login;
mod session;
mod status;
mod target;

pub(crate) use keys::Keys;
pub use session::{Answer, Request, Server};
pub use target::Csv2;
