//! Which objects hardly anybody has. What only they show is a note.

use serde_json::Value;

use super::witness::Question;
use crate::{
    check::schema::{properties, schema_at},
    model::FieldPath,
};

const LONGEST_TEXT: usize = 250;
const MOST_MEMBERS: usize = 60;

pub(super) fn value(value: &Value, question: &Question<'_>) -> bool {
    let is_empty = value.as_object().is_some_and(|it| it.is_empty())
        || value.as_array().is_some_and(Vec::is_empty);
    is_extreme(value) || (is_empty && question.breaks.starts_with("min"))
}

fn is_extreme(value: &Value) -> bool {
    match value {
        Value::String(text) => text.is_empty() || text.len() > LONGEST_TEXT,
        Value::Number(number) => number
            .as_f64()
            .is_some_and(|it| it <= 0.0 || it > f64::from(i32::MAX)),
        Value::Array(items) => items.len() > MOST_MEMBERS || items.iter().any(is_extreme),
        Value::Object(fields) => fields.len() > MOST_MEMBERS || fields.values().any(is_extreme),
        Value::Null | Value::Bool(_) => false,
    }
}

/// An object without its `spec`, or with a part that lacks the only field it can have.
pub(super) fn without(schema: &Value, place: &FieldPath) -> bool {
    let Some((parent, _)) = place.split_last() else {
        return false;
    };
    match parent.segments().len() {
        0 => place.to_string() == ".spec",
        1 => false,
        _ => properties(schema_at(schema, &parent)).count() == 1,
    }
}

/// Two managers do not each write half of a reference or a selector.
pub(super) fn to_share(schema: &Value) -> bool {
    [
        "name",
        "matchLabels",
        "matchExpressions",
        "fieldPath",
        "resource",
        "nodeSelectorTerms",
    ]
    .iter()
    .any(|field| schema["properties"].get(field).is_some())
}
