//! Keeps literals as they were written while a file is edited as JSON.

use serde_json::Value;

use super::{Kind, Node};
use crate::model::JsonMap;

/// Literals whose spelling JSON would lose, such as `1.30`. Stand-ins take their place meanwhile.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Spellings(Vec<String>);

fn stand_in(index: usize) -> String {
    format!("skewer-literal-{index}-as-written")
}

impl Spellings {
    pub fn value_of(&mut self, node: &Node) -> Value {
        match &node.kind {
            Kind::Literal { value, spelling } if value.to_string() != *spelling => {
                self.0.push(spelling.clone());
                stand_in(self.0.len() - 1).into()
            }
            Kind::List(items) => items.iter().map(|item| self.value_of(item)).collect(),
            Kind::Map(entries) => {
                let mut map = JsonMap::new();
                for (key, value) in entries {
                    let key = match self.value_of(key) {
                        Value::String(text) => text,
                        other => other.to_string(),
                    };
                    map.insert(key, self.value_of(value));
                }
                map.into()
            }
            _ => node.to_json(),
        }
    }

    pub fn put_back(&self, text: String) -> String {
        self.0
            .iter()
            .enumerate()
            .fold(text, |text, (index, spelling)| {
                let stand_in = stand_in(index);
                text.replace(&format!("\"{stand_in}\""), spelling)
                    .replace(&stand_in, spelling)
            })
    }
}
