//! YAML without a schema: another program's file, which may hold secrets, or a name to write.

use fairsync_model::ClusterKind;
use fairsync_model::text::without_mark;
use serde_json::Value;

use crate::tree::{self, Content, Node};

/// Every scalar stays the text that was written. An error gives a place, and quotes nothing.
pub fn read_plain(text: &str) -> Result<Value, String> {
    let (root, problems) = tree::parse(without_mark(text));
    match problems.iter().find(|problem| problem.is_error) {
        Some(problem) if problem.spot.line == 0 => Err("it is empty".to_owned()),
        Some(problem) => {
            let cause = if problem.other.is_some() { "a duplicate key" } else { "faulty YAML" };
            Err(format!("line {} has {cause}; {}", problem.spot.line, problem.hint))
        }
        None => Ok(root.map_or(Value::Null, |(root, _)| plain(&root))),
    }
}

fn plain(node: &Node) -> Value {
    match &node.content {
        Content::Null => Value::Null,
        Content::Scalar { text, .. } => text.as_str().into(),
        Content::List(items) => items.iter().map(plain).collect(),
        Content::Map(map) => map.iter().map(|(key, node)| (key, plain(node))).collect(),
    }
}

/// A name as YAML reads it back. Few need quotes.
pub fn scalar(name: &str) -> String {
    let is_plain =
        ClusterKind::Command.check_object(name).is_ok() && !name.eq_ignore_ascii_case("null");
    if is_plain { name.to_owned() } else { Value::from(name).to_string() }
}
