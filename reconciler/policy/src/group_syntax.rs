//! A group as it is written, with the matches and dated numbers that other sections have too.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::account_syntax::AccountSpec;
use crate::document::{Name, Named, Number, NumberOr, OneOrMany, Text, Timestamp, WordOr};
use crate::grant_syntax::GrantSpec;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("x-may-be-empty" = true))]
pub struct GroupSpec {
    /// Which records are the group's: all listed meta keys, any listed value. Default: `group_id` is its name or its dotted path.
    #[serde(rename = "match")]
    pub matches: Option<MatchSpec>,
    /// Another match on some clusters, by cluster name.
    #[schemars(with = "Named<MatchSpec>")]
    pub match_on: IndexMap<String, MatchSpec>,
    /// Its weight among its siblings: a number, numbers by date, or `parent` to let its subgroups compete with those. Default: 1, or beside a pledge 0.
    #[schemars(with = "Option<WordOr<DatedSchema>>", extend(
        "pattern" = "^parent$", "x-expects" = "a number, numbers by date, or `parent`",
        "x-hint" = "write a number in plain digits, a map such as {2027-04-01: 40}, or `parent` in lower case",
        "x-often-called" = ["weight", "fairshare"]
    ))]
    pub share: Option<WordOr<DatedSpec>>,
    /// What it is due before any share, as a rate in the rule's measure: a number, or numbers by date.
    #[schemars(with = "Option<DatedSchema>", extend("x-often-called" = ["quota"]))]
    pub pledge: Option<DatedSpec>,
    /// When it begins. Before, it is due nothing.
    #[schemars(extend("x-often-called" = ["start", "since"]))]
    pub from: Option<Timestamp>,
    /// The first moment after it has ended. From then on it is due nothing.
    #[schemars(extend("x-often-called" = ["end", "to", "expires"]))]
    pub until: Option<Timestamp>,
    /// The groups below it, by name.
    #[schemars(with = "Named<GroupSpec>", extend("x-often-called" = ["groups", "children"]))]
    pub subgroups: IndexMap<String, GroupSpec>,
    /// A file of this directory whose `groups` are its subgroups.
    pub subgroups_from: Option<Name>,
    /// For a grants rule: the hours that it is given, which cover its subgroups too.
    #[schemars(extend("x-often-called" = ["budget", "allocation", "allocations"]))]
    pub grants: Vec<GrantSpec>,
    #[serde(flatten, deserialize_with = "account_if_any")]
    #[schemars(with = "AccountSpec")]
    pub account: Option<Box<AccountSpec>>,
}

/// Most groups say nothing of an account, whose keys take as much room as all the others.
fn account_if_any<'de, D: Deserializer<'de>>(
    keys: D,
) -> Result<Option<Box<AccountSpec>>, D::Error> {
    let keys = serde_json::Map::deserialize(keys)?;
    (!keys.is_empty()).then(|| Box::deserialize(keys)).transpose().map_err(D::Error::custom)
}

/// A number, or by date the number that holds from then on.
pub type DatedSpec = NumberOr<IndexMap<String, Number>>;
pub type DatedSchema = NumberOr<Named<Number>>;

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(extend("minProperties" = 1))]
pub struct MatchSpec(
    #[schemars(with = "Named<ConditionSpec>")] pub IndexMap<String, ConditionSpec>,
);

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum ConditionSpec {
    Values(OneOrMany<Name>),
    Pattern { regex: Option<Text> },
}

impl JsonSchema for ConditionSpec {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "ConditionSpec".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let mut schema = generator.subschema_for::<OneOrMany<Name>>();
        for (keyword, value) in [
            ("type", serde_json::json!(["string", "number", "array", "object"])),
            ("properties", serde_json::json!({"regex": generator.subschema_for::<Text>()})),
            ("required", serde_json::json!(["regex"])),
            ("additionalProperties", false.into()),
            ("x-expects", "a value, a list of values or {regex: …}".into()),
        ] {
            schema.insert(keyword.to_owned(), value);
        }
        schema
    }
}
