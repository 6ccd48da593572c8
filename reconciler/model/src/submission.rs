//! Changes to a ledger's records as they travel, and what becomes of them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Record, Time};

/// What to do with a record whose id is stored with other content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnClash {
    /// Never change what is stored, and note the record as refused. This is AUDITOR's way.
    Refuse,
    /// Keep what is stored, unless the new record closes it, or agrees with it and tells more.
    Keep,
    /// Take the new record, unless it would reopen a closed one.
    Replace,
    /// Take the new record: it comes from a collector, and a job can start again.
    #[default]
    Overwrite,
}

/// What one of our collectors sends after a poll.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Delivery {
    pub records: Vec<Record>,
    pub on_clash: OnClash,
    pub heartbeat: Option<Heartbeat>,
    /// Jobs that could not be made into records.
    pub set_aside: Vec<Refused>,
}

/// A collector's word that it had read all of a source up to `time`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heartbeat {
    pub site_id: String,
    pub collector: String,
    pub time: Time,
}

/// Something that did not become a record, kept so that it is not lost in silence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refused {
    pub time: Time,
    pub from: String,
    pub record_id: Option<String>,
    pub reason: String,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Deliver(Delivery),
    Close { record_id: String, stop_time: Time },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Submission {
    pub change: Change,
    pub from: String,
    /// The only `site_id`s that the sender may write, if it is limited.
    pub sites: Option<BTreeSet<String>>,
    pub received: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub new: u64,
    pub repeated: u64,
    pub updated: u64,
    /// Their ids are stored with other content, which stays.
    pub clashes: u64,
    /// They, or the stored records with their ids, are not of the sender's sites.
    pub forbidden: u64,
    pub invalid: u64,
    /// There was no record to close.
    pub unknown: u64,
    /// The ledger is away. It is on disk, and will be stored later.
    pub spooled: bool,
}

impl Submission {
    pub fn new(change: Change, from: &str) -> Self {
        Self { change, from: from.to_owned(), sites: None, received: chrono::Utc::now() }
    }

    /// A limited sender's record must name a site, and none but its own.
    pub fn may_write(&self, record: &Record) -> bool {
        let named = record.meta.get(crate::SITE_ID).filter(|named| !named.is_empty());
        self.sites.as_ref().is_none_or(|own| {
            named.is_some_and(|named| named.iter().all(|site| own.contains(site)))
        })
    }

    /// The number of records, or 1 for none.
    pub fn size(&self) -> usize {
        match &self.change {
            Change::Deliver(delivery) => delivery.records.len().max(1),
            Change::Close { .. } => 1,
        }
    }
}
