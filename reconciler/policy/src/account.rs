//! What a group says of its Slurm account.

use std::collections::{BTreeMap, BTreeSet};

use fairsync_model::accounts::field::{self, Fields};

use crate::notes::Notes;

/// In `users`, it stands for every member.
pub const EVERY_MEMBER: &str = "*";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccountTerms {
    pub description: Option<String>,
    /// Absent where they are left to others.
    pub members: Option<Members>,
    pub coordinators: BTreeSet<String>,
    /// QOS and limits.
    pub fields: Fields,
    /// By cluster, fields that win over those.
    pub fields_on: BTreeMap<String, Fields>,
    /// By name in lower case, or [`EVERY_MEMBER`].
    pub users: BTreeMap<String, MemberTerms>,
    /// The position of the group whose `subgroups_from` names the file that it is written in.
    pub delegated_by: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Members {
    Listed(BTreeSet<String>),
    OfUnixGroup(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MemberTerms {
    pub fields: Fields,
    pub is_default: Option<bool>,
}

impl AccountTerms {
    pub fn fields_for(&self, cluster: &str) -> Fields {
        let mut fields = self.fields.clone();
        fields.extend(self.fields_on.get(cluster).cloned().unwrap_or_default());
        fields.extend(self.description.clone().map(|text| (field::DESCRIPTION.to_owned(), text)));
        fields
    }

    /// A member's own terms win over those of every member.
    pub fn of_member(&self, user: &str) -> MemberTerms {
        let mut terms = self.users.get(EVERY_MEMBER).cloned().unwrap_or_default();
        if let Some(own) = self.users.get(user) {
            terms.fields.extend(own.fields.clone());
            terms.is_default = own.is_default.or(terms.is_default);
        }
        terms
    }

    pub(crate) fn describe(&self, notes: &mut Notes) {
        notes.maybe("description", self.description.as_ref());
        match &self.members {
            Some(Members::Listed(users)) => {
                notes.add("members", "listed");
                users
                    .iter()
                    .for_each(|user| notes.add(format!("membership of {user}"), "(listed)"));
            }
            Some(Members::OfUnixGroup(name)) => {
                notes.add("members", format!("of the Unix group {name}"))
            }
            None => {}
        }
        let coordinators = Vec::from_iter(self.coordinators.iter().map(String::as_str)).join(" + ");
        notes.maybe("coordinators", Some(coordinators).filter(|all| !all.is_empty()));
        self.fields.iter().for_each(|(field, value)| notes.add(field, value));
        for (cluster, fields) in &self.fields_on {
            fields
                .iter()
                .for_each(|(field, value)| notes.add(format!("{field} on {cluster}"), value));
        }
        for (user, terms) in &self.users {
            terms
                .fields
                .iter()
                .for_each(|(field, value)| notes.add(format!("{field} of {user}"), value));
            notes.maybe(format!("default account of {user}"), terms.is_default);
        }
    }
}
