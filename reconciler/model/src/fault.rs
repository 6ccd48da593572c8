//! A failure outside fairsync, sorted by what should happen next.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FaultKind {
    /// The system is down, slow or busy. The same call may work later.
    Passing,
    /// The system understood the call and said no, or gave an answer that cannot be used.
    Refused,
    /// A program, file, credential or address is wrong on this host. Somebody must mend it.
    Misconfigured,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    /// The cause, and what to do.
    pub message: String,
}

impl Fault {
    pub fn passing(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Passing, message: message.into() }
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Refused, message: message.into() }
    }

    pub fn misconfigured(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Misconfigured, message: message.into() }
    }

    /// The same kind of fault, in other words.
    pub fn reworded(self, reword: impl FnOnce(String) -> String) -> Self {
        Self { message: reword(self.message), ..self }
    }
}

impl From<Fault> for String {
    fn from(fault: Fault) -> Self {
        fault.message
    }
}
