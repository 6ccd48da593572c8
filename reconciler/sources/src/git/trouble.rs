//! Why a fetch failed, by whether a fresh clone could help.

use git2::ErrorClass;

use super::transport;

pub enum Trouble {
    /// The remote, or the way to it. A fresh clone would not help.
    Remote(String),
    /// Perhaps the clone.
    Local(String),
}

impl From<git2::Error> for Trouble {
    fn from(error: git2::Error) -> Self {
        match error.class() {
            ErrorClass::Net
            | ErrorClass::Ssh
            | ErrorClass::Ssl
            | ErrorClass::Http
            | ErrorClass::Callback => Self::Remote(transport::advise(&error)),
            _ if error.message().contains("connect") => Self::Remote(error.message().to_owned()),
            _ => Self::Local(error.message().to_owned()),
        }
    }
}
