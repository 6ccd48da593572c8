//! Who owns the nodes of a shared pool, and who may be a guest on them.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::hostlist::{compress, expand};
use crate::{Decimal, MILLION, Value};

/// One owner's nodes. It is one value, so that a pool of any size has a short plan and journal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allotment {
    pub shared: BTreeSet<String>,
    pub dedicated: BTreeSet<String>,
    /// Who may run on the shared nodes.
    pub guests: BTreeSet<String>,
}

/// The groups of one node, in lower case.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    pub owning_groups: BTreeSet<String>,
    pub shared_groups: BTreeSet<String>,
}

impl Allotment {
    /// Among the guests, it stands for jobs with no group. No HTCondor group has a hyphen.
    pub const NO_GROUP: &str = "no-group";

    /// Nothing for any other kind of value.
    pub fn read(value: &Value) -> Option<Self> {
        let Value::Word(text) = value else { return None };
        let (shared, rest) = text.strip_prefix("shared (")?.split_once(") with (")?;
        let (guests, dedicated) = rest.strip_suffix(')')?.split_once("), dedicated (")?;
        Some(Self {
            shared: expand(shared).ok()?,
            dedicated: expand(dedicated).ok()?,
            guests: guests.split_terminator(',').map(str::to_owned).collect(),
        })
    }

    pub fn nodes(&self) -> impl Iterator<Item = &String> {
        self.shared.iter().chain(&self.dedicated)
    }

    /// What one of its nodes is to advertise.
    pub fn assignment(&self, owner: &str, node: &str) -> Assignment {
        // Jobs with no group may run on dedicated nodes too, which have no list of guests.
        let (everywhere, guests): (BTreeSet<_>, _) =
            self.guests.iter().cloned().partition(|guest| guest == Self::NO_GROUP);
        Assignment {
            owning_groups: everywhere.into_iter().chain([owner.to_owned()]).collect(),
            shared_groups: if self.shared.contains(node) { guests } else { BTreeSet::new() },
        }
    }

    /// The part of its nodes that is shared.
    pub(crate) fn shared_fraction(&self) -> Decimal {
        let (shared, all) = (self.shared.len() as i128, self.nodes().count() as i128);
        Decimal::from_millionths(shared * MILLION / all.max(1))
    }
}

impl Value {
    /// For a table, where the names of nodes would not fit.
    pub fn brief(&self) -> String {
        match Allotment::read(self) {
            Some(all) => format!("{} of {} nodes", all.shared.len(), all.nodes().count()),
            None => self.to_string(),
        }
    }
}

impl fmt::Display for Allotment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let guests = self.guests.iter().map(String::as_str).collect::<Vec<_>>().join(",");
        let (shared, dedicated) = (compress(&self.shared), compress(&self.dedicated));
        write!(f, "shared ({shared}) with ({guests}), dedicated ({dedicated})")
    }
}

impl From<Allotment> for Value {
    fn from(allotment: Allotment) -> Self {
        Self::Word(allotment.to_string())
    }
}
