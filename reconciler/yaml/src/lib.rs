//! A YAML file read against a JSON Schema, with every problem placed.
//!
//! Reading goes on past a mistake: the faulty value is reported and left out, so that one run
//! shows everything that is wrong. Types read this way therefore hold `Option`s throughout.

mod allowance;
mod decode;
mod diagnostic;
mod document;
mod own_keys;
mod plain;
mod scalars;
mod schema;
mod tree;

pub use allowance::{Allowance, Resource};
pub use decode::decode;
pub use diagnostic::{Diagnostic, Place, Severity, did_you_mean};
pub use document::{Document, Path, Refusal};
pub use own_keys::{KeySet, Kinds, OwnKeys};
pub use plain::{read_plain, scalar};
pub use scalars::{
    Duration, Name, Named, Number, NumberOr, OnRemoveSchema, OneOrMany, Text, Timestamp, WordOr,
};
pub use schema::{Schema, schema_for};
pub use tree::LARGEST_FILE;
