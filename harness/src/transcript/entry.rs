//! The building blocks of a transcript.

use http::StatusCode;
use serde_json::Value;

use crate::model::JsonMap;

/// A part of a transcript. Its keys keep their order.
pub(crate) type Entry = JsonMap;

pub(super) trait Show {
    fn show(&mut self, key: &str, value: impl Into<Value>);

    /// Leaves out a list or a map that is empty.
    fn show_any(&mut self, key: &str, value: impl Into<Value>);
}

impl Show for Entry {
    fn show(&mut self, key: &str, value: impl Into<Value>) {
        self.insert(key.to_owned(), value.into());
    }

    fn show_any(&mut self, key: &str, value: impl Into<Value>) {
        match value.into() {
            Value::Array(items) if items.is_empty() => {}
            Value::Object(map) if map.is_empty() => {}
            value => self.show(key, value),
        }
    }
}

/// Lines, with each run of equal ones as one.
pub(super) fn counted(lines: &[String]) -> Vec<String> {
    let once = |run: &[String]| match run {
        [only] => only.clone(),
        _ => format!("{} ({} times)", run[0], run.len()),
    };
    lines.chunk_by(|a, b| a == b).map(once).collect()
}

/// What the server answered, for the end of a line.
pub(super) fn answer(code: Option<StatusCode>) -> String {
    code.map_or("no answer".to_owned(), |code| code.as_u16().to_string())
}

pub(super) fn plural(count: usize, noun: &str) -> String {
    if count == 1 {
        noun.to_owned()
    } else {
        format!("{noun}s")
    }
}
