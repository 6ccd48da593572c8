//! A group, and its place in the tree.

use std::collections::BTreeMap;
use std::sync::Arc;

use fairsync_model::{Decimal, Time};

use crate::{AccountTerms, Dated, Grant, Lifetime, Matcher};

/// The most levels that a tree may have.
pub const DEEPEST_TREE: usize = 10;

/// In a policy's list of groups, each is followed by all that are below it.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub name: String,
    pub matcher: Matcher,
    pub matcher_on: BTreeMap<String, Matcher>,
    /// Its parent's position in the list.
    pub parent: Option<usize>,
    /// Its name after those above it, with dots between, as HTCondor names it.
    pub path: String,
    pub due: Due,
    /// Within that of its parent.
    pub lifetime: Lifetime,
    pub account: Arc<AccountTerms>,
    pub grants: Arc<[Grant]>,
}

/// What a group is entitled to among its siblings.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Due {
    /// Under `share: parent`, that of its subgroups together.
    pub share: Option<Dated>,
    pub pledge: Option<Dated>,
    /// `share: parent`: its subgroups compete with its siblings, as if it were not there.
    pub passes_through: bool,
}

impl Group {
    pub fn matcher_for(&self, cluster: &str) -> &Matcher {
        self.matcher_on.get(cluster).unwrap_or(&self.matcher)
    }

    /// The share in force. Where none is given it is 1, or beside a pledge 0.
    pub fn share(&self, at: Time) -> Decimal {
        match (&self.due.share, &self.due.pledge) {
            _ if !self.lifetime.holds(at) => Decimal::ZERO,
            (Some(share), _) => share.at(at),
            (None, Some(_)) => Decimal::ZERO,
            (None, None) => Decimal::ONE,
        }
    }

    pub fn pledge(&self, at: Time) -> Decimal {
        let pledge = self.due.pledge.as_ref().filter(|_| self.lifetime.holds(at));
        pledge.map_or(Decimal::ZERO, |pledge| pledge.at(at))
    }

    /// When its share or its pledge changes.
    pub fn dates(&self) -> impl Iterator<Item = Time> {
        let numbers = self.due.share.iter().chain(&self.due.pledge);
        numbers.flat_map(Dated::dates).chain(self.lifetime.dates())
    }

    /// The positions of the groups above the one at `position`, from its parent up.
    pub fn ancestors(groups: &[Self], position: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(groups[position].parent, |&above| groups[above].parent)
    }
}
