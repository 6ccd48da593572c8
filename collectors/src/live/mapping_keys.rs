//! The keys of a collector's `meta` and `scores`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use fairsync_base::config::Checker;
use fairsync_model::{CORES, FieldMatch, MetaRule, ScoreRule};
use fairsync_yaml::{Name, Number, Path, Text};
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum MetaSpec {
    Field(Name),
    First(Vec<MetaRuleSpec>),
    One(MetaRuleSpec),
}

impl JsonSchema for MetaSpec {
    fn schema_name() -> Cow<'static, str> {
        "MetaSpec".into()
    }

    /// Each keyword binds only values of its own type, so one schema serves all three forms.
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let rule = generator.subschema_for::<MetaRuleSpec>();
        let mut all = json_schema!({
            "type": ["string", "number", "object", "array"],
            "items": rule,
            "x-expects": "a field's name, {field, regex, value, only_if}, or a list of those maps",
        });
        let mut schema = rule;
        schema.ensure_object().append(generator.subschema_for::<Name>().ensure_object());
        schema.ensure_object().append(all.ensure_object());
        schema
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields)]
pub struct MetaRuleSpec {
    /// The source's field that holds the value.
    field: Option<Name>,
    /// Takes from the field this regular expression's first group, or all that it matches.
    regex: Option<Text>,
    /// The value, where the field gives none.
    value: Option<Name>,
    /// Only for jobs that have such a field.
    only_if: Option<FieldMatchSpec>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["name"]))]
pub struct ScoreSpec {
    /// The score's name, such as HEPscore23.
    name: Option<Name>,
    /// The component that it belongs to. Default: Cores.
    component: Option<Name>,
    /// The source's field that holds it.
    field: Option<Name>,
    /// Takes from the field this regular expression's first group, or all that it matches.
    regex: Option<Text>,
    /// Its value, where there is no field.
    value: Option<Number>,
    /// Only on nodes whose names match this regular expression.
    nodes: Option<Text>,
    /// Only in this partition.
    partition: Option<Name>,
    /// Only for jobs that have such a field.
    only_if: Option<FieldMatchSpec>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(deny_unknown_fields, extend("required" = ["field", "regex"]))]
struct FieldMatchSpec {
    /// The source's field.
    field: Option<Name>,
    /// The regular expression to find in it.
    regex: Option<Text>,
}

/// The keys that only name a field, and the rules of the others.
pub fn meta(
    checker: &mut Checker,
    specs: &IndexMap<String, MetaSpec>,
    path: &Path,
) -> (BTreeMap<String, String>, Vec<MetaRule>) {
    let (mut fields, mut rules) = (BTreeMap::new(), Vec::new());
    for (key, spec) in specs {
        let path = path.at(key);
        match spec {
            MetaSpec::Field(name) => fields.extend([(key.clone(), name.0.clone())]),
            MetaSpec::One(one) => rules.push(one.check(checker, key, &path)),
            MetaSpec::First(all) => rules.extend(
                all.iter().enumerate().map(|(index, one)| one.check(checker, key, &path.at(index))),
            ),
        }
    }
    (fields, rules)
}

impl MetaRuleSpec {
    fn check(&self, checker: &mut Checker, key: &str, path: &Path) -> MetaRule {
        require_source(checker, "the meta value", path);
        MetaRule {
            key: key.to_owned(),
            field: text(&self.field),
            regex: pattern(checker, &self.regex, &path.at("regex")),
            value: text(&self.value),
            only_if: condition(checker, &self.only_if, path),
        }
    }
}

impl ScoreSpec {
    pub fn check(&self, checker: &mut Checker, path: &Path) -> Option<ScoreRule> {
        require_source(checker, "the score", path);
        let regex = pattern(checker, &self.regex, &path.at("regex"));
        let nodes = pattern(checker, &self.nodes, &path.at("nodes"));
        let only_if = condition(checker, &self.only_if, path);
        Some(ScoreRule {
            name: text(&self.name)?,
            component: text(&self.component).unwrap_or(CORES.to_owned()),
            field: text(&self.field),
            regex,
            value: self.value.map(|number| number.0.to_f64()),
            only_if,
            nodes,
            partition: text(&self.partition),
        })
    }
}

fn require_source(checker: &mut Checker, what: &str, path: &Path) {
    match ["field", "value", "regex"].map(|key| checker.document.mentions(&path.at(key))) {
        [false, false, _] => {
            checker.document.error(path, format!("{what} has no source"), "add `field` or `value`")
        }
        [false, _, true] => checker.document.error(
            &path.at("regex"),
            "there is no field to look for this in",
            "add `field`, or write `only_if: {field, regex}`",
        ),
        _ => {}
    }
}

fn condition(
    checker: &mut Checker,
    spec: &Option<FieldMatchSpec>,
    path: &Path,
) -> Option<FieldMatch> {
    let spec = spec.as_ref()?;
    let regex = pattern(checker, &spec.regex, &path.at("only_if").at("regex"))?;
    Some(FieldMatch { field: text(&spec.field)?, regex })
}

fn pattern(checker: &mut Checker, text: &Option<Text>, path: &Path) -> Option<String> {
    let text = &text.as_ref()?.0;
    checker.document.regex(path, text).map(|_| text.clone())
}

fn text(name: &Option<Name>) -> Option<String> {
    name.as_ref().map(|name| name.0.clone())
}
