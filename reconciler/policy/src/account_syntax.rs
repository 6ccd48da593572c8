//! A group's keys for its Slurm account, as they are written.

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use crate::document::{Name, Named, Number, OneOrMany, Text, WordOr};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AccountSpec {
    /// For an accounts rule: what the account is for. Slurm keeps it in lower case.
    pub description: Option<Text>,
    /// For an accounts rule: its users, as a list, or as {unix_group: NAME}, which the host resolves.
    pub members: Option<MembersSpec>,
    /// For an accounts rule: the users who may administer the account and those below it.
    pub coordinators: Option<Vec<Name>>,
    /// For an accounts rule: by member, or "*" for every member, what holds for that user here.
    #[schemars(with = "Named<UserSpec>")]
    pub users: IndexMap<String, UserSpec>,
    #[serde(flatten)]
    pub association: AssociationSpec,
    /// For an accounts rule: by cluster, QOS and limits that win over the account's own there.
    #[schemars(with = "Named<OnClusterSpec>")]
    pub account_on: IndexMap<String, OnClusterSpec>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AssociationSpec {
    /// The QOS that jobs may use. They must exist. Default: those of the account above.
    pub qos: Option<OneOrMany<Name>>,
    /// The QOS of a job that names none.
    pub default_qos: Option<Name>,
    /// Slurm's Grp and Max limits, such as {MaxJobs: 50, MaxWall: 2d, GrpTRES: {cpu: 400, mem: 2T}}.
    #[schemars(with = "Named<LimitSpec>")]
    pub limits: IndexMap<String, LimitSpec>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct OnClusterSpec {
    #[serde(flatten)]
    pub association: AssociationSpec,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct UserSpec {
    /// The user's share among the account's members: a whole number, or `parent`.
    #[schemars(extend("pattern" = "^parent$", "type" = ["number", "string"], "x-expects" = "a whole number, or `parent`", "x-often-called" = ["fairshare"]))]
    pub share: Option<WordOr<Number>>,
    /// Whether this is the user's default account.
    pub default: Option<bool>,
    #[serde(flatten)]
    pub association: AssociationSpec,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum MembersSpec {
    Listed(Vec<Name>),
    Resolved { unix_group: Option<Name> },
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum LimitSpec {
    Plain(Name),
    ByTres(IndexMap<String, Name>),
}

impl JsonSchema for MembersSpec {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "MembersSpec".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let name = generator.subschema_for::<Name>();
        schemars::json_schema!({
            "type": ["array", "object"], "items": name, "properties": {"unix_group": name},
            "required": ["unix_group"], "additionalProperties": false,
            "x-expects": "a list of users, or {unix_group: NAME}"
        })
    }
}

impl JsonSchema for LimitSpec {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "LimitSpec".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = generator.subschema_for::<Name>();
        schema.ensure_object().append(generator.subschema_for::<Named<Name>>().ensure_object());
        schema.insert("type".to_owned(), serde_json::json!(["string", "number", "object"]));
        schema
            .insert("x-expects".to_owned(), "a number, a time, or a map such as {cpu: 400}".into());
        schema
    }
}
