//! What a kind's file says: of its keys as they are written, and of its terms once they are checked.

use fairsync_model::{ClusterKind, Setting};
use std::fmt::Display;

use crate::check::{Checker, Draft};
use crate::digest::DigestText;
use crate::document::Name;
use crate::notes::Notes;
use crate::{Form, Member, Metering, Window};

/// What is wrong, and what to do about it.
pub type Mistake = (String, &'static str);

/// Notes one property of a member: its key and its value.
pub type MemberNote<'a> = &'a mut dyn FnMut(&str, &dyn Display);

/// A kind's own keys. Their doc comments are the editor's help.
pub trait KindKeys {
    /// The checked form, which `RuleKind` holds.
    type Checked
    where
        Self: Sized;

    /// Reports every mistake before it gives up, so that they all show at once.
    fn check(&self, checker: &mut Checker, rule: &mut Draft) -> Option<Self::Checked>
    where
        Self: Sized;

    /// The clusters that its keys name, each of which it gets a copy of.
    fn clusters(&self) -> Vec<&Name> {
        Vec::new()
    }

    /// How often the checked rule holds the names of all its groups.
    fn copies_of_groups(&self) -> usize {
        1
    }

    /// The groups that it covers, if a key of its own lists them.
    fn listed_groups(&self) -> Option<&[Name]> {
        None
    }

    /// Whether it needs no `set`. Such a kind settles by itself what it shares with other rules.
    fn has_own_setting(&self) -> bool {
        false
    }

    /// What it then writes on a kind of cluster.
    fn own_setting(&self, _kind: ClusterKind) -> Result<&'static str, Mistake> {
        Err(("`set` is missing".to_owned(), "add it"))
    }

    /// Whether it is a setting that only this kind can write.
    fn reserves(_setting: Setting) -> bool
    where
        Self: Sized,
    {
        false
    }

    /// Why it cannot write a setting, which the rule calls `name`.
    fn misfit(
        &self,
        _setting: Setting,
        _name: &str,
        _accept_surplus: Option<bool>,
    ) -> Option<Mistake> {
        None
    }

    /// What is wrong with two such rules on one cluster, if anything is.
    fn rivalry(&self, _cluster: &str) -> Option<Mistake> {
        None
    }

    /// Whether no rule of this kind follows usage.
    fn is_constant(&self) -> bool {
        false
    }

    /// Whether the policy spells out each group's value.
    fn lists_values(&self) -> bool {
        false
    }
}

/// A kind's checked form, by reference.
pub trait Terms<'a> {
    /// Writes all that decides its values, as the module `digest` describes.
    fn digest(&self, text: &mut DigestText);

    /// The usage that counts for a group. The engine fetches it.
    fn contributed(&self) -> Option<&'a Metering> {
        None
    }

    /// The usage that counts against a group. The engine fetches it.
    fn consumed(&self) -> Option<&'a Metering> {
        None
    }

    /// Usage that only helps to read the other. The engine fetches it.
    fn supporting(&self) -> Option<&'a Metering> {
        None
    }

    /// For a rule that weighs groups and ignores what they consume: how far back that is shown.
    fn watched_window(&self, _form: Form, _takes_tree_shares: bool) -> Option<Window> {
        Some(self.contributed().filter(|_| self.consumed().is_none())?.window)
    }

    /// What each member is due, if the policy declares that.
    fn declared_shares(&self, _form: Form) -> Option<&'a [fairsync_model::Decimal]> {
        None
    }

    /// Whether its values depend on what is observed of the cluster. Backtests leave it out.
    fn follows_cluster(&self) -> bool {
        false
    }

    /// Whether it makes use of the cluster's queue where that is observed, and does without.
    fn reads_demand(&self) -> bool {
        false
    }

    /// The property of the cloud's project that it reads.
    fn property(&self) -> Option<&'a str> {
        None
    }

    /// Notes its keys, so that a review lists a change of them.
    fn describe(&self, _members: &[Member], notes: &mut Notes) {
        notes.usage(self.contributed(), self.consumed());
    }

    /// Likewise, for what it says of the member at `index`.
    fn describe_member(&self, _index: usize, _form: Form, _note: MemberNote) {}

    /// Whether the values that it writes are numbers.
    fn writes_numbers(&self) -> bool {
        true
    }

    /// The key that gives its `decrease_after`.
    fn wait_key(&self) -> &'static str {
        "decrease_after"
    }
}
