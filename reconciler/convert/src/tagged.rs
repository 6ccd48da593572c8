//! YAML with tags such as `!MetaField`, which no file of fairsync's own may have.

use std::collections::HashMap;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

/// The key under which a map holds its tag.
pub const TAG: &str = "!";
const DEEPEST: usize = 32;
/// Bytes of values, with every alias expanded.
const LARGEST: usize = 1 << 20;

/// Every scalar stays text.
pub fn read(text: &str) -> Result<Value, String> {
    let events = Parser::new_from_str(text).map(|event| match event {
        Ok((event, span)) => Ok((event, span.start.line())),
        Err(error) => {
            Err(format!("line {} is not valid YAML: {}", error.marker().line(), error.info()))
        }
    });
    let mut reader = Reader { events: Box::new(events), anchors: HashMap::new(), size: 0 };
    while let Some((event, _)) = reader.events.next().transpose()? {
        if matches!(event, Event::DocumentStart { .. }) {
            return Ok(reader.value(0)?.unwrap_or_default());
        }
    }
    Ok(Value::Null)
}

struct Reader<'a> {
    events: Box<dyn Iterator<Item = Result<(Event<'a>, usize), String>> + 'a>,
    anchors: HashMap<usize, (Value, usize)>,
    size: usize,
}

impl Reader<'_> {
    /// The next value, or nothing at the end of a list or map.
    fn value(&mut self, depth: usize) -> Result<Option<Value>, String> {
        let Some((event, line)) = self.events.next().transpose()? else { return Ok(None) };
        if depth > DEEPEST || self.size > LARGEST {
            return Err(format!("by line {line} it is too deep or too large for a config"));
        }
        let (anchor, tag) = (event.anchor_id(), event.tag().map(ToString::to_string));
        let before = self.size;
        // An alias may nest what it names, so depth costs too.
        self.size += 1 + depth * depth;
        let value = match event {
            Event::Scalar { value, style, .. } => {
                self.size += value.len();
                let is_null = ["", "~", "null", "Null", "NULL"].contains(&&*value);
                match style {
                    ScalarStyle::Plain { .. } if is_null => Value::Null,
                    _ => value.into_owned().into(),
                }
            }
            Event::SequenceStart { .. } => std::iter::from_fn(|| self.value(depth + 1).transpose())
                .collect::<Result<_, _>>()?,
            Event::MappingStart { .. } => self.map(tag, line, depth + 1)?,
            Event::Alias { anchor_id, .. } => {
                let found = self.anchors.get(&anchor_id);
                let (value, size) =
                    found.ok_or(format!("the alias on line {line} is in itself"))?;
                self.size += size;
                value.clone()
            }
            _ => return Ok(None),
        };
        self.anchors.extend(anchor.map(|anchor| (anchor, (value.clone(), self.size - before))));
        Ok(Some(value))
    }

    fn map(&mut self, tag: Option<String>, line: usize, depth: usize) -> Result<Value, String> {
        let mut map = Map::from_iter(tag.map(|tag| (TAG.to_owned(), tag.into())));
        while let Some(key) = self.value(depth)? {
            let value = self.value(depth)?.unwrap_or_default();
            let key = key.as_str().filter(|key| *key != "<<" && !map.contains_key(*key));
            let key = key.ok_or(format!(
                "the map that starts on line {line} has a repeated key, `<<`, or a key that is no text; write each key out once"
            ))?;
            map.insert(key.to_owned(), value);
        }
        Ok(map.into())
    }
}
