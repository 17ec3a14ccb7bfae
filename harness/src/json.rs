//! Reading untyped objects, where a missing field and an empty one mean the same.

use serde_json::Value;

use crate::field_path::{FieldPath, Segment};

pub(crate) trait Json {
    fn text(&self) -> &str;

    fn items(&self) -> &[Value];

    /// The entry of `.status.conditions` with this type, or null.
    fn condition(&self, name: &str) -> &Value;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn condition(&self, name: &str) -> &Value {
        let conditions = self["status"]["conditions"].items();
        conditions
            .iter()
            .find(|condition| condition["type"] == name)
            .unwrap_or(&Value::Null)
    }
}

/// Where `actual` first lacks what `subset` has. Lists match whole, item by item.
pub(crate) fn first_difference(
    actual: &Value,
    subset: &Value,
    at: &FieldPath,
) -> Option<FieldPath> {
    match (actual, subset) {
        (Value::Object(actual), Value::Object(subset)) => {
            subset
                .iter()
                .find_map(|(key, wanted)| match actual.get(key) {
                    Some(value) => first_difference(value, wanted, &at.field(key)),
                    None => Some(at.field(key)),
                })
        }
        (Value::Array(actual), Value::Array(subset)) if actual.len() == subset.len() => {
            (actual.iter().zip(subset).enumerate()).find_map(|(index, (item, wanted))| {
                first_difference(item, wanted, &at.join(Segment::Index(index)))
            })
        }
        _ => (actual != subset).then(|| at.clone()),
    }
}
