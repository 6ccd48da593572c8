//! What a few bytes of YAML can stand for, and how much of it all files of a directory may have.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fairsync_model::text::grouped;

#[derive(Clone, Copy)]
pub enum Resource {
    /// With every alias expanded, and a cluster's again for each rule that names it.
    Values,
    /// Bytes: likewise, and a group's name again for each rule that covers it.
    Text,
    /// One for each group of each rule, and for each guest of each owner.
    Members,
    NodeNames,
    /// Bytes of compiled regular expressions, other than small ones.
    Patterns,
}

impl Resource {
    fn most(self) -> usize {
        match self {
            Self::Values | Self::Members => 2_000_000,
            Self::Text => 64 << 20,
            Self::NodeNames => 1_000_000,
            Self::Patterns => 256 << 20,
        }
    }

    /// The message and the hint for having too much of it.
    fn excess(self) -> (String, &'static str) {
        let (count, mebibytes) = (grouped(self.most()), self.most() >> 20);
        let (what, hint) = match self {
            Self::Values => {
                (format!("{count} values"), "use fewer aliases, or split the directory")
            }
            Self::Text => {
                (format!("{mebibytes} MiB of text"), "use fewer aliases, and shorter names")
            }
            Self::Members => {
                (format!("{count} groups in rules"), "give each rule its own `groups`")
            }
            Self::NodeNames => (format!("{count} node names"), "write patterns such as \"jn*\""),
            Self::Patterns => (
                format!("{mebibytes} MiB of regular expressions"),
                "write [a-z0-9_] for \\w, and avoid large counts such as {100}",
            ),
        };
        (format!("this and the files before it expand to more than {what}"), hint)
    }
}

/// What has been spent of each [`Resource`]. Clones share it.
#[derive(Clone, Default)]
pub struct Allowance(Arc<[AtomicUsize; 5]>);

impl Allowance {
    /// What does not fit costs nothing, so that it leaves room for other sites.
    pub(crate) fn spend(
        &self,
        resource: Resource,
        amount: usize,
    ) -> Result<(), (String, &'static str)> {
        let add = |spent: usize| spent.checked_add(amount).filter(|&sum| sum <= resource.most());
        let spent = &self.0[resource as usize];
        spent
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, add)
            .map(drop)
            .map_err(|_| resource.excess())
    }
}
