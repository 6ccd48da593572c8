//! What one run of publishing works with.

use fairsync_ledger::Ledger;
use fairsync_model::{Revision, Time};
use fairsync_policy::Policy;

use crate::Queue;

/// Sends a site's months to APEL.
pub struct Publisher<'a> {
    pub ledger: &'a Ledger,
    pub policy: &'a Policy,
    pub revision: &'a Revision,
    /// Without one nothing is written or remembered.
    pub queue: Option<&'a Queue>,
    /// The GOCDB sites that this host may report for. Default: all.
    pub sites: Option<&'a [String]>,
    pub now: Time,
    /// How many ids to list for each reason that records are not reported for.
    pub listed: usize,
    /// Goes on although jobs that APEL holds may then count twice.
    pub force: bool,
}
