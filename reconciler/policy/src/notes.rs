//! What one part of a policy says, in words that can be compared.

use std::fmt::Display;

use fairsync_model::{Time, day_or_stamp};
use indexmap::IndexMap;

use crate::{Metering, Window};

/// By name, such as "window", the value.
pub type Properties = IndexMap<String, String>;

#[derive(Default)]
pub struct Notes(pub Properties);

impl Notes {
    pub fn add(&mut self, name: impl Into<String>, value: impl Display) {
        self.0.insert(name.into(), value.to_string());
    }

    pub fn maybe(&mut self, name: impl Into<String>, value: Option<impl Display>) {
        if let Some(value) = value {
            self.add(name, value);
        }
    }

    /// Where a rule's usage is counted, and how far back.
    pub fn usage(&mut self, contributed: Option<&Metering>, consumed: Option<&Metering>) {
        self.maybe("contributed_on", contributed.map(clusters));
        self.maybe("consumed_on", consumed.map(clusters));
        match contributed.or(consumed).map(|metering| metering.window) {
            Some(Window::HalfLife(span)) => self.add("half_life", span),
            Some(Window::Period { every, start }) => {
                self.add("period", every);
                self.maybe("start", (start != Time::UNIX_EPOCH).then(|| day_or_stamp(start)));
            }
            window => self.maybe("window", window),
        }
    }
}

pub fn clusters(metering: &Metering) -> String {
    metering.sources.iter().map(|source| &*source.name).collect::<Vec<_>>().join(" + ")
}
