//! The outcome of storing a record.

/// What storing a record did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    New,
    /// It was there already, or it tells nothing new of a job that is known.
    Repeated,
    /// It took the place of the stored one, or added to it.
    Updated,
    /// Its id is stored with other content, which stays.
    Clash,
}
