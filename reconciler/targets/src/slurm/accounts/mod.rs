//! Accounts, members and limits, through `sacctmgr`.

mod commands;
mod lookup;
mod observe;
mod send;

pub(super) use observe::observe;
pub(super) use send::send;
