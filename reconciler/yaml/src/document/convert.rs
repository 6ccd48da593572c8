//! From the YAML tree to JSON. The schema, not the spelling, decides what a scalar is.

use serde_json::{Map, Number, Value};

use crate::schema::{allows, below, resolved};
use crate::tree::{Content, Node, Problem};

pub fn to_json(root: &Node, schema: &Value) -> (Value, Vec<Problem>) {
    let mut problems = Vec::new();
    (convert(root, schema, schema, &mut problems), problems)
}

fn convert(node: &Node, schema: &Value, whole: &Value, problems: &mut Vec<Problem>) -> Value {
    let schema = resolved(schema, whole);
    match &node.content {
        // `atlas:` with nothing after it reads as `atlas: {}` where that is a whole definition.
        Content::Null if schema["x-may-be-empty"] == true => Value::Object(Map::new()),
        Content::Null => Value::Null,
        Content::Scalar { text, quoted: false } if schema["x-text"] != true => {
            match text.to_ascii_lowercase().parse() {
                Ok(truth) if allows(schema, "boolean") => Value::Bool(truth),
                _ if allows(schema, "number") || allows(schema, "integer") => {
                    number(node, text, problems).map_or_else(|| text.clone().into(), Value::Number)
                }
                _ => text.clone().into(),
            }
        }
        Content::Scalar { text, .. } => text.clone().into(),
        Content::List(items) => {
            items.iter().map(|item| convert(item, &schema["items"], whole, problems)).collect()
        }
        Content::Map(entries) => entries
            .iter()
            .map(|(key, value)| (key.clone(), convert(value, below(schema, key), whole, problems)))
            .collect(),
    }
}

/// JSON's grammar has no `.nan`, `.inf` or `010`, each of which means trouble here.
fn number(node: &Node, text: &str, problems: &mut Vec<Problem>) -> Option<Number> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let number: Number =
        if text.starts_with('.') { format!("0{text}").parse() } else { text.parse() }.ok()?;
    let float = number.as_f64()?;
    if float.to_string().split_once('.').is_some_and(|(_, places)| places.len() > 6) {
        let message = format!("`{text}` is rounded to six decimal places");
        let problem = Problem::new(node.spot, message, "write it with at most six");
        problems.push(Problem { is_error: false, ..problem });
    }
    // `1.0` and `1e3` are whole numbers too.
    let whole = number.is_f64() && float.fract() == 0.0 && float.abs() < 1e15;
    Some(if whole { Number::from(float as i64) } else { number })
}
