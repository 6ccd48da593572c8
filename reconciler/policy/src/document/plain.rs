//! Another program's YAML file, which has no schema and may hold secrets.

use serde_json::Value;

use super::tree::{self, Content, Node};

/// Every scalar stays the text that was written. An error gives a place, and quotes nothing.
pub fn read_plain(text: &str) -> Result<Value, String> {
    let (root, problems) = tree::parse(text.trim_start_matches('\u{feff}'));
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
