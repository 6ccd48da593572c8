//! What each database is asked for, and what it provides.

use sqlx::AnyPool;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Make the ledger if there is none.
    Create,
    /// It must exist. It is written if its permissions allow.
    Existing,
    ReadOnly,
}

/// The statements that databases spell differently.
pub struct Dialect {
    /// The schema, one script a format version. A released script never changes. One that changes
    /// sums must first raise the version in `summed`, since summing takes no other lock.
    pub migrations: &'static [&'static str],
    /// Run outside a transaction, once it is known that a new database is ours to change.
    pub prepare_new: &'static str,
    pub list_tables: &'static str,
    /// Writers take turns, so what one reads stays true until it commits.
    pub begin_write: &'static str,
    /// For one who changes nothing but sums, and first locks the row in `summed`.
    pub begin_summing: &'static str,
    /// All reads of the transaction see the same rows.
    pub begin_read: &'static str,
    /// The pause between tries for a lock.
    pub lock_retry: std::time::Duration,
}

pub struct Pools {
    pub readers: AnyPool,
    pub writers: AnyPool,
}
