//! The terms on which groups take turns on one cloud.

use std::fmt;

use fairsync_model::Decimal;

use crate::Metering;

#[derive(Clone, Debug, PartialEq)]
pub struct Softmax {
    pub order: Order,
    pub capacity: Capacity,
    pub headroom: Headroom,
    /// The least that headroom may leave a group.
    pub floor: Option<Decimal>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    /// The members' positions, from the first in precedence to the last.
    Listed(Vec<usize>),
    Contribution(Metering),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Capacity {
    Cores(Decimal),
    /// A property of the cloud's project, which its provider sets.
    Property {
        name: String,
        max: Option<Decimal>,
    },
}

/// The first group's idle cores, within these bounds. A fixed headroom has both the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Headroom {
    pub min: Decimal,
    pub max: Decimal,
}

impl Capacity {
    pub fn most(&self) -> Option<Decimal> {
        match self {
            Self::Cores(cores) => Some(*cores),
            Self::Property { max, .. } => *max,
        }
    }
}

impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cores(cores) => cores.fmt(f),
            Self::Property { name, max: None } => write!(f, "the property {name}"),
            Self::Property { name, max: Some(max) } => {
                write!(f, "the property {name}, at most {max}")
            }
        }
    }
}

impl fmt::Display for Headroom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.min == self.max {
            self.min.fmt(f)
        } else {
            write!(f, "{} to {} by demand", self.min, self.max)
        }
    }
}
