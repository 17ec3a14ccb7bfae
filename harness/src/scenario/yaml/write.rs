//! Values as text.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{FlowMap, FlowSeq, SingleQuoted};

use super::{Duplicates, Node, parse, parse_one};
use crate::scenario::source::Source;

/// A list or a map of scalars goes on one line if its JSON is no longer than this.
const MAX_FLOW_BYTES: usize = 160;

/// Text that kubectl and [`parse`] read as `value`: YAML, or JSON if the YAML would not read back
/// the same.
pub(crate) fn write(value: &Value) -> String {
    checked(serde_saphyr::to_string(value).ok(), value).unwrap_or_else(|| format!("{value:#}\n"))
}

/// Like [`write`], as a person would have it: `args: [apply, -f, a.yaml]`.
pub(crate) fn write_compact(value: &Value) -> String {
    let top = Compact {
        value,
        may_flow: false,
    };
    // A message on one line can be searched for.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: 1000 };
    let text = serde_saphyr::to_string_with_options(&top, options).ok();
    checked(text, value).unwrap_or_else(|| write(value))
}

fn checked(text: Option<String>, value: &Value) -> Option<String> {
    let node = parse_one(&Source::new("", text.as_deref()?)).ok()?;
    if node.to_json() != *value {
        return None;
    }
    text
}

/// The documents in `text`, if there are some and each is a map.
pub(crate) fn maps_in(text: &str) -> Option<Vec<Value>> {
    let nodes = parse(&Source::new("", text), Duplicates::LastWins).ok()?;
    let documents: Vec<Value> = nodes.iter().map(Node::to_json).collect();
    (!documents.is_empty() && documents.iter().all(Value::is_object)).then_some(documents)
}

/// The documents as text to take the place of `original`: JSON if that was.
pub(crate) fn write_like(original: &str, documents: &[Value]) -> String {
    let was_json = serde_json::from_str::<Value>(original).is_ok();
    match documents {
        [only] if was_json && original.trim_end().contains('\n') => format!("{only:#}\n"),
        [only] if was_json => only.to_string(),
        _ => Vec::from_iter(documents.iter().map(write)).join("---\n"),
    }
}

struct Compact<'a> {
    value: &'a Value,
    may_flow: bool,
}

fn fits_a_line(value: &Value) -> bool {
    let is_simple = |child: &Value| match child {
        Value::Array(_) | Value::Object(_) => false,
        Value::String(text) => !text.contains('\n'),
        _ => true,
    };
    let has_only_scalars = match value {
        Value::Array(items) => items.iter().all(is_simple),
        Value::Object(map) => map.values().all(is_simple),
        _ => false,
    };
    has_only_scalars && value.to_string().len() <= MAX_FLOW_BYTES
}

fn reads_better_in_single_quotes(text: &str) -> bool {
    text.contains('"') && text.chars().all(|c| (' '..='~').contains(&c) && c != '\'')
}

impl Serialize for Compact<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let flows = self.may_flow && fits_a_line(self.value);
        let in_place = Self {
            value: self.value,
            may_flow: false,
        };
        let child = |value| Compact {
            value,
            may_flow: true,
        };
        match self.value {
            Value::Array(_) if flows => FlowSeq(in_place).serialize(serializer),
            Value::Object(_) if flows => FlowMap(in_place).serialize(serializer),
            Value::String(text) if reads_better_in_single_quotes(text) => {
                SingleQuoted(text).serialize(serializer)
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(child)),
            Value::Object(map) => serializer.collect_map(map.iter().map(|(k, v)| (k, child(v)))),
            scalar => scalar.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_short_list_of_scalars_takes_one_line() {
        let step = json!({"kubectl": {"args": ["apply", "-f", "-"]}, "expect": {"exit": 1}});
        let text = write_compact(&json!({"steps": [step]}));
        let lines: Vec<&str> = text.lines().map(str::trim).collect();
        assert_eq!(lines.len(), 4, "{text}");
        assert!(lines[2].starts_with("args: [apply, "), "{text}");
        assert_eq!(lines[3], "expect: {exit: 1}");
    }

    #[test]
    fn a_patch_needs_no_backslashes() {
        let text = write_compact(&json!({"args": ["-p", r#"{"a":"b"}"#]}));
        assert_eq!(text, "args: [-p, '{\"a\":\"b\"}']\n");
    }

    #[test]
    fn json_stays_json() {
        let documents = [json!({"a": 1})];
        assert_eq!(write_like(r#"{"a":1,"b":2}"#, &documents), r#"{"a":1}"#);
        assert_eq!(write_like("{a: 1, b: 2}", &documents), "a: 1\n");
    }
}
